"""The ``report`` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from topicweave.cli.options.common import (
    ModelFileArgument,
    ThreadsOption,
    TitleColumnOption,
    make_option,
    split_comma_lists,
)
from topicweave.cli.output import print_status, validate_output_path
from topicweave.cli.saved_models import load_model
from topicweave.utils.progress import progress_bars
lazy from topicweave.visualization.report.builder import build_report


def write_report(
    model: ModelFileArgument,
    *,
    out: Annotated[Path, make_option("PAGE", "The .html file to write.")],
    no_texts: Annotated[bool, Option("--no-texts", help="Include only aggregates over 5 or more documents.")] = False,
    documents: Annotated[int | None, make_option("N", "The maximum document count.  [default: up to 3,000]")] = None,
    by: Annotated[
        list[str] | None, make_option("COLUMNS", "Compare topics by these columns.  [default: those with few values]")
    ] = None,
    keep: Annotated[
        list[str] | None,
        make_option("COLUMNS", "Show this metadata of each document.  [default: title and categories]"),
    ] = None,
    title: Annotated[str | None, make_option("TEXT", "The page's heading.  [default: the model's file name]")] = None,
    title_column: TitleColumnOption = None,
    threads: ThreadsOption = None,
) -> None:
    """Write a self-contained HTML page for exploring a model."""
    validate_output_path(out, [model], table=False)
    with progress_bars():
        report = build_report(
            load_model(model, threads),
            out,
            texts=not no_texts,
            documents=documents,
            by=split_comma_lists(by),
            title=title or model.stem,
            title_column=title_column,
            keep=None if keep is None else split_comma_lists(keep),
        )
    text_note = ", with texts in it (--no-texts leaves them out)" if report.has_texts else ""
    print_status(f"Wrote {out}{text_note}. {'' if report.columns else 'It holds no metadata. '}Open it in a browser.")
