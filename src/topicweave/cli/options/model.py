"""Options that select a model and set its parameters."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import topicweave as tw
from topicweave.cli.option_names import get_option_name
from topicweave.cli.options.common import EXECUTION_HEADING, MODEL_HEADING, ThreadsOption, drop_none_values, make_option
from topicweave.cli.saved_models import Estimator
from topicweave.models.registry import IMAGE_MODELS, MODELS, TEXT_MODELS
from topicweave.utils.messages import InputError

_MODEL_HELP = (
    f"{', '.join(TEXT_MODELS)}. For images, with fit only: {', '.join(IMAGE_MODELS)}.  "
    "[default: recommender with links, otherwise lda]"
)
# The fields that are not passed to the topic model's set_params under their own names.
_SPECIAL_FIELDS = ("model", "ignore", "word_prior", "seed", "threads")


@dataclass(frozen=True)
class ModelOptions:
    """The model's name and parameters. None selects the estimator's default."""

    HEADING = MODEL_HEADING

    model: Annotated[str | None, make_option("NAME", _MODEL_HELP)] = None
    method: Annotated[
        str | None, make_option("NAME", "cvb0 (default), variational, gibbs or ep. For ctm: tangent or mean_field.")
    ] = None
    link: Annotated[str | None, make_option("NAME", "For rtm: exponential (default) or sigmoid link function.")] = None
    link_term: Annotated[
        str | None, make_option("NAME", "For rtm: balanced (default), published or published-in-turn.")
    ] = None
    weighting: Annotated[str | None, make_option("NAME", "For lsi: tf-idf (default), log-entropy or none.")] = None
    slices: Annotated[str | None, make_option("UNIT", "For dynamic-ctm: year, month, '5 years', or a count.")] = None
    word_prior: Annotated[float | None, make_option("X", "The topic-word prior.  [default: learned]")] = None
    max_iter: Annotated[int | None, make_option("N", "The maximum number of sweeps over the corpus.")] = None
    tol: Annotated[float | None, make_option("X", "Stop when the relative change per sweep is below X.")] = None
    ignore: Annotated[
        list[str] | None, make_option("GROUP", "For recommender: a feature group to omit, such as direction.")
    ] = None
    burn_in: Annotated[int | None, make_option("N", "The number of Gibbs sweeps before averaging starts.")] = None
    init: Annotated[str | None, make_option("NAME", "The initialization: scouted (default) or random.")] = None
    tempering: Annotated[
        float | None, make_option("X", "For plsi and the caption models: the tempering exponent.  [default: learned]")
    ] = None
    batch_size: Annotated[int | None, make_option("N", "Fit on minibatches of N documents.", EXECUTION_HEADING)] = None
    checkpoint: Annotated[
        Path | None, make_option("FILE", "For fit: save progress to this file, and resume from it.", EXECUTION_HEADING)
    ] = None
    scheduler: Annotated[str | None, make_option("ADDRESS", "Fit on this Dask cluster.", EXECUTION_HEADING)] = None
    seed: Annotated[int, make_option("N", "The random seed.", EXECUTION_HEADING)] = 0
    threads: ThreadsOption = None

    @property
    def is_image_model(self) -> bool:
        return (self.model or "").lower() in IMAGE_MODELS

    def check_time_option(self, time: str | None, *, is_model_only: bool) -> None:
        """Check ``--time`` against ``--model``. ``is_model_only`` means that the command has no other use for it."""
        is_dynamic = (self.model or "").lower() == "dynamic-ctm"
        if is_dynamic and time is None:
            raise InputError("--model dynamic-ctm needs the column of the documents' times: --time NAME.")
        if time is not None and is_model_only and not is_dynamic:
            raise InputError("--time needs --model dynamic-ctm.")

    def build_estimator(self, has_links: bool, **parameters: object) -> Estimator:
        """Return the unfitted estimator, with these options and the ``parameters`` that are not None."""
        name = (self.model or ("recommender" if has_links else "lda")).lower()
        if name not in MODELS:
            raise InputError(f"--model must be one of {', '.join(MODELS)}, not {self.model!r}.")
        topic_model_name = "rtm" if name == "recommender" else name
        if topic_model_name == "rtm" and not has_links:
            raise InputError(f"--model {name} needs links. Give --links or --labels, or use --model lda.")
        estimator = MODELS[topic_model_name].load_class()(random_state=self.seed, n_jobs=self.threads)
        options = {field: value for field, value in vars(self).items() if field not in _SPECIAL_FIELDS}
        explicit = drop_none_values(**options, topic_word_prior=self.word_prior, **parameters)
        if unsupported := sorted(explicit.keys() - estimator.get_params().keys()):
            raise InputError(f"{get_option_name(unsupported[0])} does not apply to --model {name}.")
        estimator.set_params(**explicit)
        if name == "recommender":
            return tw.LinkRecommender(estimator, ignore=self.ignore or (), n_jobs=self.threads)
        if self.ignore:
            raise InputError(f"--ignore does not apply to --model {name}.")
        return estimator
