"""Removal of absolute paths from a fitted state."""

from dataclasses import replace

import polars as pl

from topicweave.io import absolute_paths
from topicweave.models.persistence.fields import StateComponent
from topicweave.models.persistence.state import FittedState
from topicweave.models.persistence.training_data import TrainingCorpus
from topicweave.models.persistence.training_links import TrainingLinks


def remove_absolute_paths(state: FittedState) -> FittedState:
    """Return ``state`` without absolute paths in ids, metadata, labels or warnings. Texts are unchanged.

    If there is no such path, the result is ``state`` itself, with its cache.
    """
    corpus = state[TrainingCorpus]
    changes: dict[str, object] = {}
    if (result := _make_column_relative(corpus.ids, may_be_prose=False)) is not None:
        digests = {*(corpus.id_prefix_digests or []), *map(absolute_paths.compute_prefix_digest, result[1])}
        changes |= {"id_table": result[0].to_frame(), "id_prefix_digests": sorted(digests)}
    if columns := _make_columns_relative(corpus.metadata, may_be_prose=True):
        changes["metadata_table"] = corpus.metadata.with_columns(columns)
    if (warnings := [*map(absolute_paths.strip_directories, corpus.reading.warnings)]) != corpus.reading.warnings:
        changes["reading"] = replace(corpus.reading, warnings=warnings)
    components: list[StateComponent] = [corpus.replace(**changes)] if changes else []
    if (links := state.get(TrainingLinks)) is not None:
        warnings = [*map(absolute_paths.strip_directories, links.warnings)]
        if links.labels is not None and (columns := _make_columns_relative(links.labels, may_be_prose=False)):
            components.append(links.replace(warnings=warnings, labels=links.labels.with_columns(columns)))
        elif warnings != links.warnings:
            components.append(links.replace(warnings=warnings))
    return state.replace(*components) if components else state


def _make_columns_relative(table: pl.DataFrame, *, may_be_prose: bool) -> list[pl.Series]:
    """Return the columns that have absolute paths, with relative ones."""
    results = (_make_column_relative(column, may_be_prose=may_be_prose) for column in table)
    return [result[0] for result in results if result is not None]


def _make_column_relative(column: pl.Series, *, may_be_prose: bool) -> tuple[pl.Series, list[str]] | None:
    """Return the column with relative paths and the removed prefixes, or None if it has no absolute path."""
    is_list = column.dtype == pl.List
    values = column.explode(empty_as_null=True) if is_list else column
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return None
    values = values.cast(pl.String)
    starts_with_path = values.str.contains(f"^{absolute_paths.PATH_START_PATTERN}")
    if not starts_with_path.any():
        return None
    candidates = values.drop_nulls().unique(maintain_order=True)
    if may_be_prose and 2 * starts_with_path.sum() <= values.count():
        # Outside a column of paths, a cell such as "/usr/bin/make fails on a/b" is a sentence.
        candidates = candidates.filter(candidates.str.contains(r"^\S+$|\.\w{2,5}$"))
    replacements, prefixes = absolute_paths.make_paths_relative(candidates)
    if not replacements:
        return None
    if is_list:
        return column.list.eval(pl.element().cast(pl.String).replace(replacements)), prefixes
    return values.replace(replacements), prefixes
