"""The fitted state of the scene model. Axis C is the classes, and axis P the values of a patch descriptor."""

from dataclasses import dataclass

import numpy as np

from topicweave.images.feature_versions import DECISION_RULES, PATCH_DESCRIPTOR_SIZE
from topicweave.models.persistence import validators
from topicweave.models.persistence.fields import Record, StateComponent, stored
from topicweave.utils.array_types import Float32Array, Float64Array

_MIN_PRIOR = 1e-300


def _validate_class_names(value: object, _: validators.AxisSizes) -> list[object]:
    names = validators.check_type(value, list)
    is_homogeneous = set(map(type, names)) in ({str}, {int}, {float}, {bool})
    validators.check_condition(is_homogeneous and np.array(names).dtype != object, "is not a list of one scalar type")
    validators.check_condition(validators.is_valid_unicode("".join(map(str, names))), "is not valid Unicode")
    return names


@dataclass(frozen=True)
class ClassRecord(Record):
    """The class labels in sorted order, and the decision rule."""

    names: list[str | float] = stored("names", _validate_class_names)
    decision: str = stored("decision", validators.require_choice(DECISION_RULES))


@dataclass(frozen=True, eq=False)
class SceneParameters(StateComponent):
    """The classes with their Dirichlet priors, and the codebook of a fit on image files."""

    classes: ClassRecord = stored("classes", ClassRecord.from_json)
    class_sizes: Float64Array = stored("classes/sizes", validators.require_array("C", 1))
    priors: Float64Array = stored("classes/priors", validators.require_array("CK", _MIN_PRIOR))
    discriminative_priors: Float64Array | None = stored(
        "classes/deciding_priors", validators.require_array("CK", _MIN_PRIOR), optional=True
    )
    codebook: Float32Array | None = stored("codebook", validators.require_array("VP", -2, 2), optional=True)

    def _get_axis_size(self, axis: str) -> int:
        if axis in "CP":
            return len(self.classes.names) if axis == "C" else PATCH_DESCRIPTOR_SIZE
        return super()._get_axis_size(axis)
