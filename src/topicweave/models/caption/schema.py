"""The fitted state of the caption models. Axis F is the region features, and axis A the whitened features."""

from dataclasses import dataclass

from topicweave.models.persistence.fields import Record, StateComponent, stored
from topicweave.models.persistence.validators import require_array, require_integer, require_number
from topicweave.utils.array_types import Float64Array

_FEATURE_RANGE = -1e300, 1e300


@dataclass(frozen=True)
class RegionRecord(Record):
    """The tempering exponent, and the sizes of the axes F and A."""

    tempering: float = stored("tempering", require_number(0.01, 1))
    n_features: int = stored("features", require_integer(1))
    n_axes: int = stored("axes", require_integer())


@dataclass(frozen=True, eq=False)
class RegionParameters(StateComponent):
    """The whitening transform, and each topic's Gaussian in the whitened space."""

    settings: RegionRecord = stored("regions", RegionRecord.from_json)
    centre: Float64Array = stored("regions/centre", require_array("F", *_FEATURE_RANGE))
    projection: Float64Array = stored("regions/projection", require_array("FA", *_FEATURE_RANGE))
    basis: Float64Array = stored("regions/basis", require_array("AF", *_FEATURE_RANGE))
    means: Float64Array = stored("regions/means", require_array("KA", -1e6, 1e6))
    variances: Float64Array = stored("regions/variances", require_array("KA", 1e-12, 1e12))

    def _get_axis_size(self, axis: str) -> int:
        if axis in "FA":
            return self.settings.n_features if axis == "F" else self.settings.n_axes
        return super()._get_axis_size(axis)
