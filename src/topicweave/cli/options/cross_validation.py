"""The options and the output that ``evaluate`` and ``tune`` share."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option
lazy import polars as pl

import topicweave as tw
from topicweave.cli import output
from topicweave.cli.options.common import (
    DocumentsArgument,
    OutputOption,
    collect_option_paths,
    make_option,
    split_comma_lists,
)
from topicweave.cli.options.inputs import ReaderOptions, TokenizerOptions
from topicweave.cli.options.links import LinkOptions, read_corpus_and_links
from topicweave.cli.options.model import ModelOptions
from topicweave.utils.messages import InputError, format_count
lazy from topicweave.model_selection.results import Evaluation


@dataclass(frozen=True)
class CrossValidationOptions:
    """The documents, how to split them into folds, and what to measure."""

    docs: DocumentsArgument
    folds: Annotated[int, make_option("N", "The number of folds.")] = 10
    cluster: Annotated[str | None, make_option("NAME", "Keep documents that share this column in one fold.")] = None
    plain_folds: Annotated[bool, Option("--plain-folds", help="Allow identical texts in different folds.")] = False
    time: Annotated[str | None, make_option("NAME", "A time column. Train on earlier documents, test on later.")] = None
    random_folds: Annotated[bool, Option("--random-folds", help="Split at random, even with --time.")] = False
    gold: Annotated[str | None, make_option("NAME", "A column of true classes, for purity and nmi.")] = None
    measures: Annotated[list[str] | None, make_option("LIST", "Measures, such as link_rank,recall,npmi, or all.")] = (
        None
    )
    reference: Annotated[Path | None, make_option("FILE", "An external reference corpus for coherence.")] = None
    top: Annotated[int, make_option("N", "The number of links for recall, and of words for coherence.")] = 10
    all_queries: Annotated[bool, Option("--all-queries", help="Rank links for all of a fold, not a sample.")] = False
    per_fold: Annotated[bool, Option("--per-fold", help="Output each fold's values instead of the mean.")] = False
    out: OutputOption = None

    def build_arguments(
        self, network: LinkOptions, reader: ReaderOptions, tokenizer: TokenizerOptions, model: ModelOptions
    ) -> dict[str, Any]:
        """Read the input, and return the keyword arguments that ``tw.evaluate`` and ``tw.tune`` share."""
        output.validate_output_path(
            self.out, [self.docs, self.reference, *collect_option_paths(network, reader, tokenizer)]
        )
        model.check_time_option(self.time, is_model_only=False)
        if model.is_image_model:
            raise InputError(f"--model {model.model} works only with fit. Cross-validate it with scikit-learn.")
        corpus, links = read_corpus_and_links(self.docs, reader, tokenizer, network)
        reference = self.reference and tw.read_corpus(
            self.reference, prefer_text=corpus.text_columns, encoding=reader.encoding
        )
        options = {name: value for name, value in vars(self).items() if name not in ("docs", "per_fold", "out")}
        options |= {"measures": split_comma_lists(self.measures), "random_state": model.seed, "n_jobs": model.threads}
        return options | {"corpus": corpus, "links": links, "reference": reference}

    def emit_result(self, result: Evaluation) -> None:
        if self.per_fold or not output.is_terminal_output(self.out):
            output.emit_table(result.folds if self.per_fold else result.summary, self.out)
        else:
            _print_wide_tables(result)
        if result.links_within_class is not None:
            output.print_status(f"{result.links_within_class:.1%} of the links join two documents of one gold class.")


def _print_wide_tables(result: Evaluation) -> None:
    """Print a row for each model and a column for each measure, split into tables that fit the terminal."""
    table = result.wide(spread=True).with_columns(pl.col(result.keys).cast(pl.String).str.strip_suffix(".0"))
    table = table.rename({"n_components": "K"}, strict=False)
    keys = table.columns[: len(result.keys)]
    widths = {column.name: max(len(column.name), *(len(cell or "") for cell in column), 6) + 2 for column in table}
    available_width = shutil.get_terminal_size().columns - output.RESERVED_WIDTH - sum(widths[key] for key in keys)
    column_groups: list[list[str]] = [[]]
    for name in table.columns[len(keys) :]:
        if column_groups[-1] and sum(widths[column] for column in [*column_groups[-1], name]) > available_width:
            column_groups.append([])
        column_groups[-1].append(name)
    for names in column_groups:
        output.print_formatted_table(table.select(*keys, *names).filter(pl.any_horizontal(pl.col(names).is_not_null())))
        print()
    output.print_status(f"Mean ± standard deviation over {format_count(result.folds['fold'].n_unique(), 'fold')}.")
