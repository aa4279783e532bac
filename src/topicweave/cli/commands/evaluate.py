"""The ``evaluate`` command."""

from typing import Annotated

import topicweave as tw
from topicweave.cli.options.common import TOPIC_COUNT_HELP, AlphaOption, RhoOption, make_option
from topicweave.cli.options.cross_validation import CrossValidationOptions
from topicweave.cli.options.inputs import ReaderOptions, TokenizerOptions
from topicweave.cli.options.links import LinkOptions
from topicweave.cli.options.model import ModelOptions
from topicweave.utils.progress import progress_bars


def evaluate_model(
    *,
    topics: Annotated[int | None, make_option("K", TOPIC_COUNT_HELP)] = None,
    network: LinkOptions,
    validation: CrossValidationOptions,
    reader: ReaderOptions,
    tokenizer: TokenizerOptions,
    model_options: ModelOptions,
    alpha: AlphaOption = None,
    rho: RhoOption = None,
) -> None:
    """Cross-validate a model and compare it with baselines."""
    with progress_bars():
        arguments = validation.build_arguments(network, reader, tokenizer, model_options)
        has_links = arguments["links"] is not None
        model = model_options.build_estimator(has_links, n_components=topics, doc_topic_prior=alpha, rho=rho)
        result = tw.evaluate(model=model, **arguments)
    validation.emit_result(result)
