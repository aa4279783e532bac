"""The header of a model file, which names the estimator and its parameters, and ``load``."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from topicweave.io.files import PathLike
from topicweave.models.persistence.fields import ModelFile
from topicweave.models.persistence.state import FittedState
from topicweave.models.registry import MODELS, get_stored_name
from topicweave.utils.messages import InputError, format_name_list

#: The parameters that determine where a fit runs. They do not change the model, so its file omits them.
EXECUTION_PARAMETERS = ("checkpoint", "scheduler")


def load(path: PathLike) -> Any:
    """Open a model file that ``save`` wrote. Sections are read on first use, and no code in the file is run.

    Parameters
    ----------
    path : path
        The model file.

    Returns
    -------
    estimator
        The fitted model, of the class that was saved.

    Raises
    ------
    InputError
        If the file is unreadable, is not a model, or needs a later version of topicweave.
    """
    file = ModelFile(path)
    if "checkpoint" in file.header:
        raise InputError(f"{path} is a checkpoint and not a model. Run its fit again, and load the saved model.")
    if not isinstance(file.header.get("sizes"), dict):
        raise InputError(f"Invalid model file {path}: the header has no entry 'sizes'.")
    model = deserialize_estimator(file.header, f"model file {path}")
    model._state = FittedState(file=file)
    return model


def serialize_estimator(model: BaseEstimator, seed: int) -> dict[str, Any]:
    """Return the class name and parameters of ``model`` as JSON, with ``seed`` in place of a random generator."""

    def to_json_value(value: object) -> object:
        if isinstance(value, np.random.RandomState | np.random.Generator):
            return seed
        value = sorted(value) if isinstance(value, set | frozenset) else value
        return serialize_estimator(value, seed) if isinstance(value, BaseEstimator) else np.asarray(value).tolist()

    items = model.get_params(deep=False).items()
    parameters = {name: to_json_value(value) for name, value in items if name not in EXECUTION_PARAMETERS}
    return {"model": get_stored_name(type(model)), "parameters": parameters}


def deserialize_estimator(description: object, source: str) -> Any:
    """Invert ``serialize_estimator``, and return an unfitted estimator. Errors name ``source``."""
    match description:
        case {"model": str(name), "parameters": dict(parameters)}:
            model_class = next((entry.load_class() for entry in MODELS.values() if entry.stored_name == name), None)
            if model_class is None or not parameters.keys() <= model_class().get_params().keys():
                raise InputError(
                    f"The {source} holds a {format_name_list([name])} whose class or parameters this version does "
                    "not support. Upgrade topicweave."
                )
            nested = {k: deserialize_estimator(v, source) for k, v in parameters.items() if isinstance(v, dict)}
            return model_class(**parameters | nested)
    raise InputError(f"Invalid {source}: the header has no valid entries 'model' and 'parameters'.")
