"""The state components that hold fitted topics. A model family's other components are in its own ``schema.py``."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from topicweave.engine.loop import FitResult
from topicweave.images.feature_versions import MAX_REGIONS, PATCH_FEATURE_VERSION, REGION_FEATURE_VERSION
from topicweave.models.persistence import validators
from topicweave.models.persistence.fields import Record, StateComponent, stored
from topicweave.utils.array_types import Float32Array, Float64Array

STORED_FIT_METHODS = "cvb0", "variational", "gibbs", "ep", "tangent", "mean_field", "tempered"
#: The section that marks the file of a link recommender.
RECOMMENDER_SECTION = "recommender"

_validate_document_prior = validators.add_constraint(
    validators.require_array("K", 0), lambda prior: prior.max() >= 1e-20, "is all zero"
)
_validate_prevalence = validators.add_constraint(
    validators.require_table("K"),
    lambda table: table.schema == {"token_fraction": pl.Float64, "mean_proportion": pl.Float64},
    "does not have the float columns 'token_fraction' and 'mean_proportion'",
)


@dataclass(frozen=True, eq=False)
class Topics(StateComponent):
    """The data about topics that every model has."""

    #: Each topic's fraction of the tokens or regions, or for LSI of the variance.
    shares: Float64Array = stored("topic_shares", validators.require_array("K", 0, 2))
    names: list[str | None] | None = stored(
        "topic_names", validators.require_strings("K", allow_none=True), optional=True
    )


@dataclass(frozen=True)
class FitRecord(Record):
    method: str = stored("method", validators.require_choice(STORED_FIT_METHODS))
    seed: int = stored("seed", validators.require_integer())
    n_sweeps: int = stored("sweeps", validators.require_integer())
    converged: bool = stored("converged", validators.require_type(bool))
    word_prior: float = stored("word_prior", validators.require_number(0))
    #: The exponent of PLSI's E-step.
    tempering: float | None = stored("tempering", validators.require_number(0.1, 1), optional=True)


@dataclass(frozen=True, eq=False)
class FitHistory(StateComponent):
    """The settings and the course of an iterative fit."""

    objective: Float64Array = stored("objective", validators.require_array(None, -np.inf, np.inf))
    summary: FitRecord = stored("fit", FitRecord.from_json)

    @classmethod
    def from_result[Parameters](
        cls, result: FitResult[Parameters], method: str, seed: int, word_prior: float, tempering: float | None = None
    ) -> Self:
        summary = FitRecord(method, seed, len(result.objectives), result.converged, word_prior, tempering)
        return cls(np.array(result.objectives), summary)


@dataclass(frozen=True, eq=False)
class TopicDistributions(StateComponent):
    """The parameters that every probabilistic model has."""

    topic_words: Float64Array = stored("topic_words", validators.require_distributions("KV"))
    #: The Dirichlet's alpha, or under another prior the expected topic proportions.
    document_prior: Float64Array = stored("document_prior", _validate_document_prior)


@dataclass(frozen=True, eq=False)
class TopicAssignments(StateComponent):
    #: The mean of each document's token assignments (z-bar), which excludes the prior.
    means: Float32Array = stored("topic_means", validators.require_array("DK", 0, 2))


@dataclass(frozen=True, eq=False)
class SlicePrevalence(StateComponent):
    """The prevalence of each topic in one time slice, for the static model of that slice."""

    table: pl.DataFrame = stored("prevalence", _validate_prevalence)


@dataclass(frozen=True)
class ImageFeatureRecord(Record):
    version: str = stored("features", validators.require_choice((REGION_FEATURE_VERSION, PATCH_FEATURE_VERSION)))
    #: The number of regions per image, or of visual words.
    size: int = stored("size", validators.require_integer(1))
    file_column: str | None = stored("file_column", validators.accept_none(validators.require_type(str)))


@dataclass(frozen=True, eq=False)
class ImageFiles(StateComponent):
    """The feature extraction of a model that was fitted on image files."""

    features: ImageFeatureRecord = stored(
        "image_files",
        validators.add_constraint(
            ImageFeatureRecord.from_json,
            lambda record: record.version == PATCH_FEATURE_VERSION or record.size <= MAX_REGIONS,
            f"has more than {MAX_REGIONS} regions per image",
        ),
    )
