"""Options for reading links and labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

import topicweave as tw
from topicweave.cli.option_names import get_option_name
from topicweave.cli.options.common import get_explicit_options, make_option
from topicweave.cli.options.inputs import ReaderOptions, TokenizerOptions
from topicweave.utils.messages import InputError, report_progress
lazy from topicweave import Corpus, Links
lazy from topicweave.io.label_store import is_label_store

_LINK_SOURCES = ("links", "links_column", "labels", "label_column")
# Each option of a key requires one of the options of its value.
_OPTION_DEPENDENCIES = {
    ("source_column", "target_column"): ("links",),
    ("links_sheet",): ("links", "labels"),
    ("min_annotators", "synonyms", "ignore_label", "label_separator"): ("labels", "label_column"),
}


@dataclass(frozen=True)
class LinkOptions:
    """The source of the network: an edge list, a column of references, or shared labels."""

    HEADING = "Links and labels"

    links: Annotated[Path | None, make_option("FILE", "An edge list, with two document ids per row.")] = None
    links_column: Annotated[str | None, make_option("NAME", "A column that lists each document's references.")] = None
    source_column: Annotated[str | None, make_option("NAME", "The column of source ids in --links.")] = None
    target_column: Annotated[str | None, make_option("NAME", "The column of target ids in --links.")] = None
    links_sheet: Annotated[str | None, make_option("NAME", "The worksheet that contains the links or labels.")] = None
    labels: Annotated[
        Path | None, make_option("FILE", "Link by shared labels, from a store or a table: document, annotator, label.")
    ] = None
    label_column: Annotated[list[str] | None, make_option("NAME", "Link by this label column. Repeatable.")] = None
    min_annotators: Annotated[
        int | None, make_option("N", "Link two documents only if N annotators each gave both the same label.")
    ] = None
    synonyms: Annotated[Path | None, make_option("FILE", "A table of labels to merge: label, same_as.")] = None
    ignore_label: Annotated[list[str] | None, make_option("LABEL", "A label to ignore. Repeatable.")] = None
    label_separator: Annotated[str | None, make_option("TEXT", "The separator of labels in a cell, or none.")] = None
    verdicts: Annotated[
        Path | None, make_option("FILE", "A label store or table whose accepted and rejected pairs override the links.")
    ] = None
    drop_unknown: Annotated[bool, Option("--drop-unknown", help="Drop links and labels that have unknown ids.")] = False

    def __post_init__(self) -> None:
        explicit = get_explicit_options(self).keys()
        if len(sources := [get_option_name(name) for name in _LINK_SOURCES if name in explicit]) > 1:
            hint = " --verdicts applies a label store's verdicts to links." if self.labels else ""
            raise InputError(f"Give {sources[0]} or {sources[1]}, not both.{hint}")
        for options, required in _OPTION_DEPENDENCIES.items():
            if (dependent := sorted(explicit & options)) and explicit.isdisjoint(required):
                alternatives = " or ".join(map(get_option_name, required))
                raise InputError(f"{get_option_name(dependent[0])} needs {alternatives}.")

    def read_links(self, corpus: Corpus, encoding: str | None) -> Links | None:
        report_progress("Reading links")
        links = self._read_network(corpus, encoding)
        if self.verdicts is None:
            return links
        return tw.apply_verdicts(links, self.verdicts, corpus, drop_unknown=self.drop_unknown, encoding=encoding)

    def _read_network(self, corpus: Corpus, encoding: str | None) -> Links | None:
        if label_source := self.labels or self.label_column:
            return tw.Links.from_labels(
                label_source,
                corpus,
                min_annotators=self.min_annotators,
                synonyms=self.synonyms,
                ignore=self.ignore_label or (),
                separator=self.label_separator,
                drop_unknown=self.drop_unknown,
                encoding=encoding,
                sheet=self.links_sheet,
            )
        if self.links_column is not None:
            return tw.links_from_column(corpus, self.links_column)
        if self.links is None:
            return None
        return tw.read_links(
            self.links,
            corpus,
            source_column=self.source_column,
            target_column=self.target_column,
            drop_unknown=self.drop_unknown,
            encoding=encoding,
            sheet=self.links_sheet,
        )


def read_corpus_and_links(
    docs: list[Path], reader: ReaderOptions, tokenizer: TokenizerOptions, network: LinkOptions
) -> tuple[Corpus, Links | None]:
    """Read the training documents, and their links if ``network`` names a source."""
    # A label store matches documents by their text, so it also works with paragraphs.
    matches_by_id = network.links or network.links_column or (network.labels and not is_label_store(network.labels))
    if reader.paragraphs and matches_by_id:
        raise InputError("--paragraphs creates new ids, which links and labels cannot refer to. Use --label-column.")
    link_columns = network.label_column or ([network.links_column] if network.links_column else [])
    corpus = reader.read_corpus(docs, not_text=link_columns, **tokenizer.get_overrides(reader.encoding))
    return corpus, network.read_links(corpus, reader.encoding)
