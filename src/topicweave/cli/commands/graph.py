"""The ``graph`` command."""

from typing import Annotated

from typer import Option

import topicweave as tw
from topicweave.cli.options.common import ModelFileArgument, OutputOption, PlotOption, make_option
from topicweave.cli.output import emit_table, print_status, validate_output_path, validate_plot_path
from topicweave.cli.saved_models import load_topic_model
from topicweave.utils.messages import InputError


def show_topic_graph(
    model: ModelFileArgument,
    *,
    penalty: Annotated[float | None, make_option("X", "From 0 to 1. A higher penalty keeps fewer pairs.")] = None,
    all_pairs: Annotated[bool, Option("--all-pairs", help="List the correlation of every pair of topics.")] = False,
    at: Annotated[str | None, make_option("TIME", "For dynamic-ctm: use the correlations at this time.")] = None,
    plot: PlotOption = None,
    out: OutputOption = None,
) -> None:
    """List correlated topics: topic, other, correlation, partial_correlation."""
    if all_pairs and penalty is not None and plot is None:
        raise InputError("--penalty does not apply to --all-pairs.")
    validate_output_path(out, [model])
    validate_plot_path(plot, [model])
    estimator = load_topic_model(model, tw.CTM, "correlations", "ctm")
    if at is not None:
        if not isinstance(estimator, tw.DynamicCTM):
            raise InputError("--at needs a model that was fitted with --model dynamic-ctm.")
        estimator = estimator.at(at)
    table = estimator.correlations() if all_pairs else estimator.topic_graph(penalty)
    if table.is_empty():
        print_status("No two topics are more correlated than chance. A lower --penalty keeps weaker correlations.")
    if plot is not None:
        estimator.plot_graph(plot, penalty)
    emit_table(table, out)
