"""Getting and setting the parameters of any estimator, including those of the estimators nested in it."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator, clone

from topicweave.corpus.corpus import Corpus
from topicweave.models.base import TextModel
from topicweave.models.lda.estimator import LDA
from topicweave.models.rtm.estimator import RTM
from topicweave.models.topic_count import resolve_topic_count
from topicweave.utils.messages import InputError
from topicweave.utils.validation import MAX_PRIOR, MIN_PRIOR, validate_integer, validate_number

ALPHA_ALIASES = ("alpha", "alpha0")


def clone_with_seed(model: BaseEstimator, seed: int) -> BaseEstimator:
    """Clone ``model``, and fill each unset ``random_state`` with the outermost set one, or else with ``seed``."""
    if isinstance(model, type) or not hasattr(model, "get_params"):
        raise InputError(f"`model` must be an estimator, such as RTM(n_components=20), not {model!r}.")
    model = clone(model)
    if model.get_params().get("topic_model", ...) is None:
        model.set_params(topic_model=RTM())  # Nested parameters can only be set on an explicit topic model.
    unseeded_keys = [key for key in _find_parameter_keys(model, "random_state") if model.get_params()[key] is None]
    model_seed = get_nested_parameter(model, "random_state")
    return model.set_params(**dict.fromkeys(unseeded_keys, seed if model_seed is None else model_seed))


def clone_single_threaded(model: BaseEstimator) -> BaseEstimator:
    return clone(model).set_params(**dict.fromkeys(_find_parameter_keys(model, "n_jobs"), 1))


def clone_with_parameters(model: BaseEstimator, values: Mapping[str, object]) -> BaseEstimator:
    """Clone ``model`` and set ``values`` at any depth. ``alpha`` is ``doc_topic_prior``, and ``alpha0`` is its sum."""
    model = clone(model)
    # alpha0 is set last, because it depends on n_components.
    for name, value in sorted(values.items(), key=lambda item: item[0] == "alpha0"):
        keys = _find_parameter_keys(model, name)
        if not keys and name in ALPHA_ALIASES:
            keys = _find_parameter_keys(model, "doc_topic_prior")
            if keys and name == "alpha0":
                total = validate_number(name, value, MIN_PRIOR, MAX_PRIOR)
                value = total / validate_integer("n_components", get_nested_parameter(model, "n_components"), 1)
        if not keys:
            valid_names = ", ".join(sorted({key.rpartition("__")[2] for key in model.get_params()}))
            raise InputError(f"{type(model).__name__} has no parameter {name!r}. Its parameters are {valid_names}.")
        model.set_params(**dict.fromkeys(keys, value))
    return model


def apply_default_topic_count(model: BaseEstimator, corpus: Corpus) -> BaseEstimator:
    """Fill an unset ``n_components`` with the default for all of ``corpus``. A fold's default could be smaller."""
    text_models = [value for value in (model, *model.get_params().values()) if isinstance(value, TextModel)]
    if not text_models or get_nested_parameter(model, "n_components") is not None:
        return model
    return clone_with_parameters(model, {"n_components": resolve_topic_count(text_models[-1], corpus.counts)})


def get_nested_parameter(model: BaseEstimator, name: str) -> Any:
    """Return the outermost value of the parameter ``name`` that is not None, or else None."""
    values = (model.get_params()[key] for key in _find_parameter_keys(model, name))
    return next((value for value in values if value is not None), None)


def build_lda_baseline(model: BaseEstimator, seed: int) -> LDA:
    """Return a single-threaded LDA with default parameters and the ``n_components`` of ``model``."""
    return clone_single_threaded(clone_with_seed(LDA(get_nested_parameter(model, "n_components")), seed))


def _find_parameter_keys(model: BaseEstimator, name: str) -> list[str]:
    """Return the ``set_params`` keys of the parameter ``name`` at every depth, outermost first."""
    return sorted((key for key in model.get_params() if key == name or key.endswith(f"__{name}")), key=len)
