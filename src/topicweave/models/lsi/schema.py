"""The fitted state of latent semantic indexing."""

from dataclasses import dataclass

from topicweave.models.lsi.model import WEIGHTINGS
from topicweave.models.persistence.fields import Record, StateComponent, stored
from topicweave.models.persistence.validators import MAX_MAGNITUDE, require_array, require_choice, require_integer
from topicweave.utils.array_types import Float32Array, Float64Array


@dataclass(frozen=True)
class DecompositionRecord(Record):
    weighting: str = stored("weighting", require_choice(WEIGHTINGS))
    seed: int = stored("seed", require_integer())


@dataclass(frozen=True, eq=False)
class Decomposition(StateComponent):
    """A truncated SVD of the weighted counts."""

    loadings: Float32Array | Float64Array = stored("loadings", require_array("KV", -2, 2))
    coordinates: Float32Array = stored("coordinates", require_array("DK"))
    singular_values: Float64Array = stored("singular_values", require_array("K", 0))
    word_weights: Float64Array = stored("word_weights", require_array("V", 1 / MAX_MAGNITUDE))
    settings: DecompositionRecord = stored("decomposition", DecompositionRecord.from_json)
