"""The state component that holds a model's training links."""

from dataclasses import dataclass
from typing import Self

import polars as pl
from scipy import sparse

from topicweave.graph.labels.links import LABEL_SCHEMA, LabelLinks, is_valid_verdict_table
from topicweave.graph.links import EdgeLinks, Links
from topicweave.models.persistence import validators
from topicweave.models.persistence.fields import Record, StateComponent, stored


def _validate_link_matrix(value: object, axis_sizes: validators.AxisSizes) -> sparse.csr_array:
    matrix = validators.check_type(value, sparse.csr_array)
    validators.check_shape(matrix.shape, "DD", axis_sizes)
    validators.check_condition(matrix.dtype == bool, f"has dtype {matrix.dtype}, expected bool")
    validators.check_condition(matrix.data.all() and not matrix.diagonal().any(), "has explicit zeros or self-links")
    return matrix


def _validate_labels(value: object, axis_sizes: validators.AxisSizes) -> pl.DataFrame:
    labels, max_row = validators.require_table(None, LABEL_SCHEMA)(value, axis_sizes), axis_sizes("D") - 1
    validators.check_condition(labels["row"].is_between(0, max_row).all(), f"has a row index outside [0, {max_row}]")
    return labels


def _validate_verdicts(value: object, axis_sizes: validators.AxisSizes) -> pl.DataFrame:
    verdicts = validators.check_type(value, pl.DataFrame)
    validators.check_condition(
        is_valid_verdict_table(verdicts, axis_sizes("D")), "is not a table of verdicts on document pairs"
    )
    return verdicts


@dataclass(frozen=True)
class LabelRule(Record):
    min_annotators: int | None = stored(
        "min_annotators", validators.accept_none(validators.require_integer(1, 2**31 - 1))
    )


@dataclass(frozen=True, eq=False)
class TrainingLinks(StateComponent):
    """An adjacency matrix with its rejected pairs, or labels with their rule and verdicts."""

    warnings: list[str] = stored("link_notices", validators.require_strings())
    adjacency: sparse.csr_array | None = stored("links", _validate_link_matrix, optional=True)
    rejected_pairs: sparse.csr_array | None = stored("rejected_pairs", _validate_link_matrix, optional=True)
    labels: pl.DataFrame | None = stored("labels", _validate_labels, optional=True)
    label_rule: LabelRule | None = stored("label_rule", LabelRule.from_json, optional=True)
    verdicts: pl.DataFrame | None = stored("verdicts", _validate_verdicts, optional=True)

    @classmethod
    def from_links(cls, links: Links) -> Self:
        warnings = list(links.notices)
        if isinstance(links, LabelLinks):
            verdicts = links.verdicts if links.verdicts.height else None
            return cls(warnings, labels=links.labels, label_rule=LabelRule(links.min_annotators), verdicts=verdicts)
        assert isinstance(links, EdgeLinks)
        rejected_pairs = links.rejected_pairs
        # The caller may modify its Links after the fit.
        return cls(warnings, links.directed.copy(), rejected_pairs if rejected_pairs.nnz else None)

    def to_links(self, ids: list[str]) -> Links:
        if self.labels is None:
            adjacency = self.validate_field("adjacency", validators.require_type(sparse.csr_array))
            return EdgeLinks(adjacency, ids, self.warnings, self.rejected_pairs)
        rule = self.validate_field("label_rule", validators.require_type(LabelRule))
        return LabelLinks(self.labels, len(ids), rule.min_annotators, ids, self.warnings, self.verdicts)
