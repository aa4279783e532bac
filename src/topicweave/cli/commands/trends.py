"""The ``trends`` command."""

from typing import Annotated

from typer import Option
lazy import polars as pl

import topicweave as tw
from topicweave.cli.options import common
from topicweave.cli.output import emit_table, is_terminal_output, validate_output_path, validate_plot_path
from topicweave.cli.saved_models import load_topic_model
from topicweave.utils.messages import InputError


def show_trends(
    model: common.ModelFileArgument,
    *,
    topic: common.TopicOption = None,
    words: Annotated[bool, Option("--words", help="Output the top words of each time slice instead.")] = False,
    correlations: Annotated[bool, Option("--correlations", help="Output the topic correlations instead.")] = False,
    typical: Annotated[bool, Option("--typical", help="Output the typical documents of each slice instead.")] = False,
    top: Annotated[
        int | None, common.make_option("N", "Words (10) or typical documents (1) per slice, or words in the plot (25).")
    ] = None,
    keep: common.KeepOption = None,
    level: common.LevelOption = None,
    cluster: common.ClusterOption = None,
    plot: common.PlotOption = None,
    out: common.OutputOption = None,
) -> None:
    """List topic proportions over time: slice, label, time, topic, share, low, high."""
    if words + correlations + typical > 1:
        raise InputError("Give only one of --words, --correlations and --typical.")
    view = "words" if words else "correlations" if correlations else "typical" if typical else "trends"
    if top is not None and not (words or typical):
        raise InputError("--top needs --words or --typical.")
    if keep and not typical:
        raise InputError("--keep needs --typical.")
    if (level is not None or cluster is not None) and view != "trends":
        raise InputError(f"{'--cluster' if level is None else '--level'} applies to the shares, and not to --{view}.")
    if typical and plot is not None:
        raise InputError("--plot does not apply to --typical.")
    if words and plot is not None and len(topic or ()) != 1:
        raise InputError("A plot of --words needs one topic: --topic K.")
    validate_output_path(out, [model])
    validate_plot_path(plot, [model])
    estimator = load_topic_model(model, tw.DynamicCTM, "trends", "dynamic-ctm --time NAME")
    options = common.drop_none_values(
        top=top, level=level, cluster=cluster, keep=common.split_comma_lists(keep) or None
    )
    table = getattr(estimator, "trends" if view == "trends" else f"{view}_over_time")(topic or None, **options)
    if plot is not None:
        getattr(estimator, f"plot_{view}")(plot, topic=topic[0] if words and topic else topic or None, **options)
    if is_terminal_output(out):
        table = _join_words_per_slice(table) if words else table.drop("slice", "time")
    emit_table(table, out)


def _join_words_per_slice(words: pl.DataFrame) -> pl.DataFrame:
    rows = words.group_by("topic", "label", maintain_order=True).agg(words=pl.col("word").str.join(", "))
    return rows.sort("topic", maintain_order=True)
