"""Loading of a model file for a command."""

from pathlib import Path

import topicweave as tw
from topicweave.utils.messages import InputError, report_progress
lazy from topicweave.models.base import TopicModel

type Estimator = TopicModel | tw.LSI


def load_model(path: Path, threads: int | None) -> Estimator:
    report_progress("Loading the model")
    return tw.load(path).set_params(n_jobs=threads)


def load_topic_model[Model](path: Path, model_class: type[Model], result_name: str, model_option: str) -> Model:
    """Load a ``model_class``, which may be a recommender's topic model. The other arguments are for the error."""
    model = tw.load(path)._topic_model
    if not isinstance(model, model_class):
        raise InputError(
            f"The model in {path} is {type(model).__name__}, which has no {result_name}. "
            f"Fit with --model {model_option}."
        )
    return model
