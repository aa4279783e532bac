"""Annotators' verdicts on document pairs, which override the links of a network."""

import numpy as np
import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.ids import UNKNOWN_ROW, IdIndex
from topicweave.graph.labels.links import LabelLinks
from topicweave.graph.links import EdgeLinks, Links
from topicweave.io.label_store import is_label_store
from topicweave.readers.labels.annotations import read_label_store
from topicweave.readers.links import build_id_index, handle_unknown_ids
from topicweave.readers.tables.reader import read_table
from topicweave.utils.input_types import TableSource
from topicweave.utils.messages import InputError, WarningMessage, format_count, format_name_list, log_warning

_VERDICT_COLUMNS = "source", "target", "verdict"
_VERDICT_SPELLINGS = {word: word.removesuffix("ed") for word in ("accept", "accepted", "reject", "rejected")}


def apply_verdicts(
    links: Links | None, source: TableSource, corpus: Corpus, *, drop_unknown: bool = False, encoding: str | None = None
) -> Links:
    """Link the accepted pairs of documents and unlink the rejected ones, by majority vote on each pair.

    Parameters
    ----------
    links : Links or None
        A network over ``corpus``. If None, the accepted pairs are the only links.
    source : path or data frame
        A label store, whose labels are ignored, or a table with one row per vote and the columns ``source``,
        ``target`` and ``verdict`` ("accept" or "reject").
    corpus : Corpus
        The documents that the ids refer to.
    drop_unknown : bool, default False
        Whether to drop verdicts on documents that are not in the corpus, with a warning, instead of raising an error.
    encoding : str, optional
        The text encoding. By default it is detected.

    Returns
    -------
    Links
        A new network. A pair with tied votes is unchanged.

    Raises
    ------
    InputError
        If ``links`` belongs to other documents, a verdict is invalid, or an id is not in the corpus.
    """
    index = build_id_index(corpus)
    if links is not None and not isinstance(links, Links):
        raise InputError(f"`links` must be a Links object, as from read_links, not a {type(links).__name__}.")
    if links is not None and (len(links) != len(corpus) or links.ids not in (None, corpus.ids)):
        raise InputError("The links were read for other documents. Select the same rows of corpus and links.")
    if is_label_store(source):
        annotations = read_label_store(source, corpus)
        warnings, votes = annotations.check_unmatched_documents(drop_unknown), annotations.build_vote_table()
    else:
        votes, warnings = _read_votes(source, index, drop_unknown, encoding)
    if votes.is_empty():
        warnings.append(log_warning("There are no verdicts, so the links are unchanged.", "no_verdicts"))
    return apply_link_overrides(links, votes, corpus, warnings)


def apply_link_overrides(
    links: Links | None, votes: pl.DataFrame, corpus: Corpus, new_warnings: list[WarningMessage]
) -> Links:
    """Apply the majority of ``votes``, which has the corpus rows ``source`` and ``target`` and a ``verdict``."""
    if links is None:
        links = Links.from_edges([], [], len(corpus))
    margin = pl.when(pl.col("verdict") == "accept").then(1).otherwise(-1).sum()
    endpoints = "source", "target"
    pairs = votes.group_by(source=pl.min_horizontal(endpoints), target=pl.max_horizontal(endpoints))
    tally = pairs.agg(margin=margin).sort(endpoints)
    verdicts = tally.filter(pl.col("margin") != 0).select("source", "target", accepted=pl.col("margin") > 0)
    warnings = [*links.notices, *new_warnings]
    if tally.height:
        n_accepted, n_tied = int(verdicts["accepted"].sum()), tally.height - verdicts.height
        ties = f" The votes on {format_count(n_tied, 'pair')} are tied, and change nothing." if n_tied else ""
        counts = f"{format_count(n_accepted, 'pair')} and reject {verdicts.height - n_accepted:,}"
        warnings.append(log_warning(f"The verdicts accept {counts}.{ties}", "verdicts_applied"))
    if isinstance(links, LabelLinks):
        verdicts = pl.concat([links.verdicts, verdicts]).unique(["source", "target"], keep="last")
        return LabelLinks(links.labels, len(links), links.min_annotators, corpus.ids, warnings, verdicts)
    assert isinstance(links, EdgeLinks)
    sides = verdicts.filter(accepted=True), verdicts.filter(accepted=False)
    accepted, rejected = (Links.from_edges(side["source"], side["target"], len(links)) for side in sides)
    accept_votes = votes.filter(verdict="accept")
    voted_directions = Links.from_edges(accept_votes["source"], accept_votes["target"], len(links)).directed
    # An existing link keeps its direction, and a new one has each direction in which it was accepted.
    retained, added = links.directed > rejected.gather, voted_directions.multiply(accepted.gather > links.gather)
    rejected_pairs = (links.rejected_pairs + rejected.gather.astype(bool)) > accepted.gather
    return EdgeLinks((retained + added).tocsr(), corpus.ids, warnings, rejected_pairs)


def _read_votes(
    source: TableSource, index: IdIndex, drop_unknown: bool, encoding: str | None
) -> tuple[pl.DataFrame, list[WarningMessage]]:
    table = read_table(source, encoding=encoding, expected=_VERDICT_COLUMNS)
    *id_columns, cells = (table.get_text_column(table.resolve_column(name)) for name in _VERDICT_COLUMNS)
    verdicts = cells.str.to_lowercase().replace_strict(_VERDICT_SPELLINGS, default=None, return_dtype=pl.String)
    if (invalid_rows := (cells.is_not_null() & verdicts.is_null()).arg_true()).len():
        value = format_name_list([cells[invalid_rows[0]]])
        raise InputError(f"{table.format_location(invalid_rows[0])}: a verdict is accept or reject, not {value}.")
    sources, targets = map(index.find_rows, id_columns)
    warnings, is_known = list(table.warnings), (sources != UNKNOWN_ROW) & (targets != UNKNOWN_ROW)
    if not is_known.all():
        row = int(np.argmin(is_known))
        id = id_columns[0 if sources[row] == UNKNOWN_ROW else 1][row]
        warnings.append(handle_unknown_ids(table, index, "verdict", row, id, is_known, drop_unknown))
    votes = pl.DataFrame({"source": sources, "target": targets, "verdict": verdicts})
    return votes.filter(is_known & (sources != targets)).drop_nulls(), warnings
