"""The stored sections of the link recommender, and their conversion to and from its components."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.models.persistence.fields import Record, SectionGroup, StateComponent, stored
from topicweave.models.persistence.schema import RECOMMENDER_SECTION
from topicweave.models.persistence.validators import (
    add_constraint,
    require_array,
    require_entries,
    require_strings,
    require_type,
)
from topicweave.recommender.calibration import N_QUERY_FEATURES, N_SLOPES, Calibration
from topicweave.recommender.features.extractor import TermWeightings
from topicweave.recommender.features.table import FEATURE_GROUPS, FEATURE_INDEX, N_TEXT_FEATURES
from topicweave.recommender.imputation import Imputation
from topicweave.recommender.ranker import Ranker
from topicweave.recommender.training import RecommenderModel, ScoringHead
from topicweave.search.inverted_index import TermWeighting
from topicweave.utils.array_types import Float32Array, Int32Array

#: The columns of the ranker's weights in a file that does not list its features. Never edit this.
UNLISTED_FEATURES = """
    cosine rare_words linking_words similar_documents topic_affinity topic_link_rate neighbourhood_rare_words
    neighbourhood_linking_words neighbourhood_topics linked_to_similar one_step four_steps linked_to_linking
    two_steps_linking near_likely degree isolated neighbours_degree length ordinariness times_cited
    citations_made cited_by_similar cites_similar common_neighbours two_steps_known four_steps_known known_words
    known_topics
""".split()  # noqa: SIM905

_FLOAT32 = ("float32",)
_validate_weights = require_array(None, 0, dtypes=_FLOAT32)
_validate_coefficients = require_array(None, -1e9, 1e9, _FLOAT32)
_validate_topic_model = add_constraint(
    require_entries({"model": require_type(str)}), lambda entries: entries["model"] != "LinkRecommender", "is recursive"
)


@dataclass(frozen=True)
class RecommenderRecord(Record):
    #: The unfitted topic model, from ``serialize_estimator``.
    topic_model: dict[str, object] = stored("topic_model", _validate_topic_model)
    ignored_groups: list[str] = stored(
        "ignored", add_constraint(require_strings(), set(FEATURE_GROUPS).issuperset, "has an unknown feature group")
    )
    uses_random_walks: bool = stored("walks", require_type(bool))
    is_text_head_learned: bool = stored("learned", require_type(bool))
    is_known_links_head_learned: bool = stored("learned_known", require_type(bool))
    feature_names: list[str] | None = stored("features", require_strings(), optional=True)


@dataclass(frozen=True, eq=False)
class StoredWeighting(SectionGroup):
    term_weights: Float32Array = stored("words", _validate_weights)
    inverse_norms: Float32Array = stored("inverse_lengths", _validate_weights)
    inverse_neighbourhood_norms: Float32Array = stored("inverse_neighbourhoods", _validate_weights)

    @classmethod
    def from_weighting(cls, weighting: TermWeighting) -> Self:
        return cls(weighting.term_weights, weighting.inverse_norms, weighting.inverse_neighbourhood_norms)

    def to_weighting(self, n_documents: int, n_words: int) -> TermWeighting:
        return TermWeighting(
            _load_array(self, "term_weights", n_words),
            _load_array(self, "inverse_norms", n_documents),
            _load_array(self, "inverse_neighbourhood_norms", n_documents),
        )


@dataclass(frozen=True, eq=False)
class StoredHead(SectionGroup):
    """A ranker and its calibration."""

    weights: Float32Array = stored("ranker/weights", _validate_coefficients)
    biases: Float32Array = stored("ranker/biases", _validate_coefficients)
    output_weights: Float32Array = stored("ranker/outputs", _validate_coefficients)
    slopes: Float32Array = stored("calibration/slopes", _validate_coefficients)
    query_weights: Float32Array = stored("calibration/weights", _validate_coefficients)
    query_feature_bounds: Float32Array = stored("calibration/bounds", _validate_coefficients)
    intercept: Float32Array = stored("calibration/intercept", _validate_coefficients)

    @classmethod
    def from_head(cls, head: ScoringHead) -> Self:
        return cls(**vars(head.ranker), **vars(head.calibration))

    def to_head(self, indices: list[int], n_features: int) -> ScoringHead:
        """Build a head of ``n_features`` features. ``indices`` is the feature index of each stored weight column."""
        n_hidden = self.biases.size
        weights = np.zeros((n_hidden + 1, n_features), np.float32)
        weights[:, indices] = _load_array(self, "weights", n_hidden + 1, len(indices))
        ranker = Ranker(weights, _load_array(self, "biases", n_hidden), _load_array(self, "output_weights", n_hidden))
        calibration = Calibration(
            slopes=_load_array(self, "slopes", N_SLOPES),
            query_weights=_load_array(self, "query_weights", N_QUERY_FEATURES),
            query_feature_bounds=_load_array(self, "query_feature_bounds", 2, N_QUERY_FEATURES),
            intercept=_load_array(self, "intercept", 1),
        )
        return ScoringHead(ranker, calibration)


@dataclass(frozen=True, eq=False)
class RecommenderParameters(StateComponent):
    """The scoring heads, and the term weightings of the training documents."""

    settings: RecommenderRecord = stored(RECOMMENDER_SECTION, RecommenderRecord.from_json)
    text_head: StoredHead = stored("recommender/text/", StoredHead)
    known_links_head: StoredHead = stored("recommender/known/", StoredHead)
    idf_weighting: StoredWeighting = stored("recommender/rare/", StoredWeighting)
    link_weighting: StoredWeighting = stored("recommender/linking/", StoredWeighting)

    @classmethod
    def from_model(cls, settings: RecommenderRecord, model: RecommenderModel, weightings: TermWeightings) -> Self:
        text_head, known_links_head = map(StoredHead.from_head, (model.text_head, model.known_links_head))
        return cls(settings, text_head, known_links_head, *map(StoredWeighting.from_weighting, weightings))

    def to_model(self) -> RecommenderModel:
        """Build the heads. Weight columns are matched to features by name, and an unlisted feature has weight 0."""
        names = UNLISTED_FEATURES if self.settings.feature_names is None else self.settings.feature_names
        indices = [FEATURE_INDEX[name] for name in names if name in FEATURE_INDEX]
        text_indices = [index for index in indices if index < N_TEXT_FEATURES]
        if len(set(indices)) < len(names) or indices[: len(text_indices)] != text_indices:
            raise self.make_error("settings", "lists an unknown, repeated or misplaced feature")
        text_head = self.text_head.to_head(text_indices, N_TEXT_FEATURES)
        return RecommenderModel(text_head, self.known_links_head.to_head(indices, len(FEATURE_INDEX)))


@dataclass(frozen=True, eq=False)
class ImputationParameters(StateComponent):
    """The imputation for a network with unobserved documents, and the term weightings of the observed ones."""

    memberships: sparse.csr_array = stored("imputation/memberships", require_type(sparse.csr_array))
    group_indices: Int32Array = stored("imputation/group_indices", require_array(None, 0, dtypes=("int32",)))
    idf_weighting: StoredWeighting = stored("recommender/observed_rare/", StoredWeighting)
    link_weighting: StoredWeighting = stored("recommender/observed_linking/", StoredWeighting)

    @classmethod
    def from_imputation(cls, imputation: Imputation, weightings: TermWeightings) -> Self:
        return cls(imputation.memberships, imputation.group_indices, *map(StoredWeighting.from_weighting, weightings))

    def to_imputation(self, is_observed: NDArray[np.bool_]) -> Imputation:
        n_observed, (n_rows, n_groups) = int(np.count_nonzero(is_observed)), self.memberships.shape
        if n_rows != (n_unobserved := len(is_observed) - n_observed) or n_groups > n_observed:
            problem = f"has shape {(n_rows, n_groups)}, expected ({n_unobserved}, at most {n_observed})"
            raise self.make_error("memberships", problem)
        if not ((self.memberships.data >= 0) & (self.memberships.data <= 1)).all():
            raise self.make_error("memberships", "has a value outside [0, 1]")
        self.validate_field("group_indices", require_array((n_observed,), 0, n_groups - 1, ("int32",)))
        return Imputation(is_observed, self.group_indices, self.memberships)


def load_weightings(state: RecommenderParameters | ImputationParameters, *shape: int) -> TermWeightings:
    """Build the term weightings of ``state`` for counts of ``shape`` (n_documents, n_words)."""
    return TermWeightings(state.idf_weighting.to_weighting(*shape), state.link_weighting.to_weighting(*shape))


def _load_array(group: SectionGroup, attribute: str, *shape: int) -> Float32Array:
    """Return a contiguous array after checking its shape, because kernels do not check bounds."""
    return np.ascontiguousarray(group.validate_field(attribute, require_array(shape)), np.float32)
