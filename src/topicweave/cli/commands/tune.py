"""The ``tune`` command."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import topicweave as tw
from topicweave.cli.options.common import collect_option_paths, drop_none_values, make_option, split_comma_lists
from topicweave.cli.options.cross_validation import CrossValidationOptions
from topicweave.cli.options.inputs import ReaderOptions, TokenizerOptions
from topicweave.cli.options.links import LinkOptions
from topicweave.cli.options.model import ModelOptions
from topicweave.cli.output import print_status, validate_plot_path
from topicweave.utils.messages import InputError
from topicweave.utils.progress import progress_bars

DEFAULT_TOPICS = "5,10,20,40,80"
_CONSTANTS = {"none": None, "true": True, "false": False}


def tune_model(
    *,
    topics: Annotated[
        str | None, make_option("LIST", f"Numbers of topics to try.  [default: {DEFAULT_TOPICS}]")
    ] = None,
    alpha: Annotated[str | None, make_option("LIST", "Document-topic priors to try.")] = None,
    alpha0: Annotated[str | None, make_option("LIST", "Document-topic priors to try, as sums: K times alpha.")] = None,
    rho: Annotated[str | None, make_option("LIST", "Weights of the non-links to try.")] = None,
    grid: Annotated[
        list[str] | None, make_option("NAME=LIST", "Another parameter, such as link=exponential,sigmoid. Repeatable.")
    ] = None,
    by: Annotated[
        list[str] | None, make_option("LIST", "The measures to optimize.  [default: link_rank, or perplexity,npmi]")
    ] = None,
    plot: Annotated[
        Path | None, make_option("FILE", "The .png, .svg or .pdf file of curves.  [default: ./<DOCS>-tuning.png]")
    ] = None,
    network: LinkOptions,
    validation: CrossValidationOptions,
    reader: ReaderOptions,
    tokenizer: TokenizerOptions,
    model_options: ModelOptions,
) -> None:
    """Choose the number of topics and other parameters by cross-validation.

    It evaluates the model that fit would save with the same options, and plots each measure against the parameters.
    """
    parameter_grid = _parse_grid(drop_none_values(n_components=topics, alpha=alpha, alpha0=alpha0, rho=rho), grid or [])
    plot = plot or Path(f"{validation.docs[0].resolve().name.partition('.')[0]}-tuning.png")
    with progress_bars():
        validate_plot_path(plot, collect_option_paths(validation, network, reader, tokenizer))
        arguments = validation.build_arguments(network, reader, tokenizer, model_options)
        model = model_options.build_estimator(arguments["links"] is not None)
        result = tw.tune(model=model, grid=parameter_grid, by=split_comma_lists(by), **arguments)
    validation.emit_result(result)
    result.plot(plot)
    print_status(f"Drew the curves in {plot}")
    print_status(result.advice)


def _parse_grid(lists: dict[str, str], grid_entries: list[str]) -> dict[str, list[object]]:
    """Merge the comma-separated ``lists`` of the dedicated options with the ``NAME=LIST`` entries of ``--grid``."""
    for entry in grid_entries:
        name, separator, values = entry.partition("=")
        if not separator:
            raise InputError(f"--grid takes a name and values, as in link=exponential,sigmoid, not {entry!r}.")
        if (name := name.strip().replace("-", "_")) in lists:
            raise InputError(f"--grid {name} is given more than once, or also by its own option. Give one list.")
        lists[name] = values
    # The order of the keys is the order of the result's columns.
    ordered = {"n_components": DEFAULT_TOPICS} | {name: "" for name in ("alpha", "alpha0", "rho") if name in lists}
    return {name: [*map(_parse_grid_value, split_comma_lists([text]))] for name, text in (ordered | lists).items()}


def _parse_grid_value(text: str) -> object:
    """Parse an integer, a float, a Boolean or None. Return any other ``text`` unchanged."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return _CONSTANTS.get(text.lower(), text)
