"""Building a label network from a label table, metadata columns or a label store."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.ids import UNKNOWN_ROW, IdIndex
from topicweave.graph.labels.links import LabelLinks
from topicweave.graph.links import Links
from topicweave.io.label_store import is_label_store
from topicweave.io.tables.cells import format_cell
from topicweave.readers.labels.annotations import read_label_store
from topicweave.readers.labels.cells import split_label_cells
from topicweave.readers.labels.layout import LabelTableLayout, detect_label_layout
from topicweave.readers.labels.synonyms import merge_synonyms
from topicweave.readers.labels.verdicts import apply_link_overrides
from topicweave.readers.links import build_id_index, check_row_numbering, handle_unknown_ids
from topicweave.text.label_normalization import merge_spellings, normalize_spelling
from topicweave.utils.messages import InputError, WarningMessage, format_count, format_name_list, log_warning
from topicweave.utils.validation import validate_integer

_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "skip", "skipped"}


def read_labels(
    source: object,
    corpus: Corpus,
    min_annotators: int | None,
    synonyms: object,
    ignore: str | Iterable[str],
    separator: str | None,
    drop_unknown: bool,
    encoding: str | None,
    sheet: str | None,
) -> Links:
    """Implement :meth:`Links.from_labels`, which documents the parameters."""
    if min_annotators is not None:
        min_annotators = validate_integer("min_annotators", min_annotators, 1)
    index = build_id_index(corpus)
    votes = None
    if is_label_store(source) and source not in corpus.metadata.columns:
        if separator not in (None, "none") or sheet is not None:
            raise InputError("A label store has no cells or sheets. Omit `from_labels(separator)` and `sheet`.")
        annotations = read_label_store(source, corpus)
        warnings = annotations.check_unmatched_documents(drop_unknown)
        labels, votes = annotations.build_label_table().drop("time"), annotations.build_vote_table()
        if labels.is_empty() and votes.is_empty():
            raise InputError(f"{source} has no labels or verdicts yet. Add some with topicweave label.")
    else:
        layout = detect_label_layout(source, corpus, index, encoding, sheet)
        labels, warnings = _read_table_labels(layout, index, separator, drop_unknown)
    ignored_labels = ignore if np.iterable(ignore) and not isinstance(ignore, str) else [ignore]
    labels, label_warnings = _clean_labels(labels, synonyms, ignored_labels, encoding)
    n_annotators = labels["annotator"].n_unique()
    if min_annotators is not None and min_annotators > n_annotators:
        raise InputError(
            f"`min_annotators` is {min_annotators}, and the labels come from "
            f"{format_count(n_annotators, 'annotator')}. Lower it, or add an annotator column."
        )
    links: Links = LabelLinks(labels, len(corpus), min_annotators, corpus.ids)
    if votes is not None:
        links = apply_link_overrides(links if labels.height else None, votes, corpus, [])
    links.notices = (*warnings, *label_warnings, *links.notices, *_warn_degenerate_network(links))
    return links


def _read_table_labels(
    layout: LabelTableLayout, index: IdIndex, separator: str | None, drop_unknown: bool
) -> tuple[pl.DataFrame, list[WarningMessage]]:
    """Return the columns ``row``, ``annotator`` and ``label``, with the labels' original spellings."""
    table = layout.table
    cells, warnings = split_label_cells(table.frame, layout.label_columns, separator)
    cells = cells.filter(pl.col("label").str.contains(r"[^\s\p{Cf}\p{Cc}]"))
    if cells.is_empty():
        raise InputError(f"{table.name} has no label in {format_name_list(layout.label_columns)}. Fill in some cells.")
    warnings, entries = [*table.warnings, *warnings], cells["entry"]
    rows, annotators = entries, cells["column"]
    if layout.document_column is not None:
        ids = table.get_text_column(layout.document_column)
        warnings += check_row_numbering(index, ids, "label")
        rows = pl.Series(index.find_rows(ids)).gather(entries)
        if not (is_known := (rows != UNKNOWN_ROW).to_numpy()).all():
            entry = entries.filter(~is_known).sort()[0]
            warnings.append(handle_unknown_ids(table, index, "label", entry, ids[entry], is_known, drop_unknown))
    if layout.annotator_column is not None:
        annotators = table.get_text_column(layout.annotator_column).gather(entries)
        if (anonymous_entries := entries.filter(annotators.is_null())).len():
            message = (
                f"{table.name} has {format_count(len(anonymous_entries), 'label')} without an annotator, first on "
                f"{table.format_row_number(anonymous_entries.sort()[0])}. They count as one annotator's."
            )
            warnings.append(log_warning(message, "missing_annotator"))
        annotators, merge_warnings = merge_spellings(annotators.fill_null(""), "annotator")
        warnings += merge_warnings
    labels = pl.DataFrame({"row": rows.cast(pl.Int32), "annotator": annotators, "label": cells["label"]})
    return labels.filter(pl.col("row") != UNKNOWN_ROW), warnings


def _clean_labels(
    labels: pl.DataFrame, synonyms: object, ignore: Iterable[object], encoding: str | None
) -> tuple[pl.DataFrame, list[WarningMessage]]:
    """Merge spellings and synonyms, then drop the ignored labels and duplicate rows."""
    original, warnings = merge_spellings(labels["label"], "label")
    merged, synonym_warnings = (original, []) if synonyms is None else merge_synonyms(original, synonyms, encoding)
    warnings += synonym_warnings
    label_by_key = {normalize_spelling(label): label for label in pl.concat([original, merged]).unique()}
    ignored = []
    for name in ignore:
        if (key := normalize_spelling(format_cell(name) or "")) not in label_by_key:
            examples = format_name_list(original.value_counts(sort=True)["label"].head(5).to_list())
            raise InputError(f"`from_labels(ignore)` names {name!r}, which is not a label. Labels include {examples}.")
        ignored.append(label_by_key[key])
    labels = labels.with_columns(label=merged).filter(~(original.is_in(ignored) | merged.is_in(ignored))).unique()
    if names := [label for label in labels["label"].unique().sort() if normalize_spelling(label) in _PLACEHOLDERS]:
        message = f"Took {format_name_list(names)} as a label. If it means none, drop it with `from_labels(ignore)`."
        warnings.append(log_warning(message, "placeholder_label"))
    return labels, warnings


def _warn_degenerate_network(links: Links) -> list[WarningMessage]:
    """Warn if the labels give no links, or if one label gives more than half of them."""
    if not isinstance(links, LabelLinks):
        return []
    if not links.n_links and not links.verdicts.height:
        condition = f" from {format_count(links.min_annotators, 'annotator')}" if links.min_annotators else ""
        message = f"No two documents have the same label{condition}, so there are no links."
        return [log_warning(message, "no_label_links")]
    label, fraction = links.leading_label or ("", 0)
    if fraction <= 0.5:
        return []
    message = (
        f"The label {label!r} alone makes {fraction:.1%} of the {format_count(links.n_links, 'link')}, so they say "
        f"little about the other labels. Drop it with `from_labels(ignore)`."
    )
    return [log_warning(message, "dominant_label")]
