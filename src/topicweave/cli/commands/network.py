"""The ``network`` command."""

from pathlib import Path
from typing import Annotated

from typer import Option
lazy import polars as pl

import topicweave as tw
from topicweave.cli.options import common
from topicweave.cli.options.inputs import ReaderOptions, TokenizerOptions
from topicweave.cli.options.links import LinkOptions, read_corpus_and_links
from topicweave.cli.output import emit_table, print_status, validate_output_path
from topicweave.utils.messages import InputError, format_count, report_progress
from topicweave.utils.progress import progress_bars
lazy from topicweave.corpus.metadata.selection import select_metadata_columns
lazy from topicweave.graph.export import build_edge_table, is_graphml


def export_network(
    docs: common.DocumentsArgument,
    *,
    out: Annotated[
        Path | None, common.make_option("FILE", "A .graphml, .csv, .tsv, .jsonl, .parquet or .xlsx file.")
    ] = None,
    summary: Annotated[bool, Option("--summary", help="Output only the summary statistics, as a table.")] = False,
    propose_synonyms: Annotated[
        bool, Option("--propose-synonyms", help="Output a table of labels to merge, to edit and pass to --synonyms.")
    ] = False,
    keep: common.KeepOption = None,
    network: LinkOptions,
    reader: ReaderOptions,
    tokenizer: TokenizerOptions,
) -> None:
    """Summarise a network and list its links: source, target, annotators."""
    if summary + propose_synonyms + bool(keep) > 1:
        raise InputError("Give only one of --summary, --propose-synonyms and --keep.")
    is_graph = out is not None and is_graphml(out) and not (summary or propose_synonyms)
    validate_output_path(out, [docs, *common.collect_option_paths(network, reader, tokenizer)], table=not is_graph)
    with progress_bars():
        corpus, links = read_corpus_and_links(docs, reader, tokenizer, network)
        if links is None:
            raise InputError("A network needs --labels, --label-column, --links, --links-column or --verdicts.")
        report_progress("Comparing labels" if propose_synonyms else "Summarising")
        proposals = tw.propose_synonyms(links, corpus) if propose_synonyms else None
        statistics = {} if propose_synonyms else tw.network_summary(links, corpus)
    if proposals is not None:
        emit_table(proposals, out)
        count = format_count(proposals.height, "synonym")
        print_status(f"Proposed {count}. Delete the rows that you reject, and pass the table to --synonyms.")
        return
    if summary:
        values = [None if value is None else _format_statistic(value, "") for value in statistics.values()]
        emit_table(pl.DataFrame({"measure": list(statistics), "value": values}), out)
        return
    columns = common.split_comma_lists(keep)
    metadata = select_metadata_columns(corpus.metadata, corpus.texts, columns, []) if columns else None
    for name, value in statistics.items():
        if value is not None:
            print_status(f"{name.replace('_', ' '):<20} {_format_statistic(value, ',')}")
    if out is None:
        emit_table(build_edge_table(links, metadata))
    else:
        with progress_bars():
            tw.write_network(links, out, metadata=metadata)


def _format_statistic(value: object, thousands_separator: str) -> str:
    if isinstance(value, float):
        return f"{value:{thousands_separator}.1f}" if abs(value) >= 100 else f"{value:.4g}"
    return f"{value:{thousands_separator}}" if isinstance(value, int) else str(value)
