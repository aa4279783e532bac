"""The fitted state of the relational topic model."""

from dataclasses import dataclass

from topicweave.inference.link_functions import LINK_FUNCTIONS
from topicweave.models.persistence.fields import Record, StateComponent, stored
from topicweave.models.persistence.validators import require_array, require_choice, require_integer, require_number
from topicweave.utils.array_types import Float64Array

STORED_LINK_TERMS = "balanced", "published", "published-in-turn"


@dataclass(frozen=True)
class LinkFunctionRecord(Record):
    name: str = stored("name", require_choice(LINK_FUNCTIONS))
    link_term: str = stored("term", require_choice(STORED_LINK_TERMS))
    intercept: float = stored("intercept", require_number())
    strength: float = stored("strength", require_number(0))
    n_links: int = stored("n_links", require_integer())
    rho: float | None = stored("rho", require_number(), optional=True)


@dataclass(frozen=True, eq=False)
class LinkParameters(StateComponent):
    coefficients: Float64Array = stored("link_coefficients", require_array("K"))
    function: LinkFunctionRecord = stored("link_function", LinkFunctionRecord.from_json)
