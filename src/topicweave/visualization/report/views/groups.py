"""The data of the groups view: mean topic proportions by the values of metadata columns."""

import polars as pl

from topicweave.models.persistence.count_summaries import MIN_SOURCE_DOCUMENTS
from topicweave.utils.messages import InputError
from topicweave.visualization.report.columns import MAX_VALUE_LENGTH
from topicweave.visualization.report.context import ReportContext
from topicweave.visualization.report.formatting import JsonObject, round_for_json, truncate_cells

MAX_GROUPS = 250
#: The columns of ``topics_by`` and ``trends`` that hold an estimate and its interval, by their key on the page.
ESTIMATE_COLUMNS = {"means": "share", "low": "low", "high": "high"}


def build_group_views(context: ReportContext, *, is_requested: bool) -> dict[str, JsonObject]:
    """Return a view for each selected column that has a group to show.

    If ``is_requested``, the user named the columns, and one without such a group raises ``InputError``.
    """
    views, min_sources = {}, 0 if context.includes_content else MIN_SOURCE_DOCUMENTS
    for name in context.columns.groups:
        view = _build_group_view(context.model.topics_by(name), len(context.model.topic_shares_), min_sources)
        if view["values"]:
            views[name] = view
        elif is_requested:
            raise InputError(
                f"A report without texts shows only groups of at least {min_sources} source documents, and no "
                f"value of {name!r} has that many. Choose another column for `by`."
            )
    return views


def _build_group_view(table: pl.DataFrame, n_topics: int, min_sources: int) -> JsonObject:
    """Convert the table of ``topics_by``. The estimates have shape (groups, topics)."""
    groups = table.gather_every(n_topics)
    mask = groups["documents"].rank("ordinal", descending=True).to_numpy() <= MAX_GROUPS
    mask &= groups["clusters"].to_numpy() >= min_sources
    estimates = {key: table[name].to_numpy().reshape(-1, n_topics) for key, name in ESTIMATE_COLUMNS.items()}
    return {
        "column": table.columns[0],
        "values": truncate_cells(groups.to_series().filter(mask), MAX_VALUE_LENGTH),
        "sizes": groups["documents"].filter(mask).to_list(),
        "omitted_count": int((~mask).sum()),
        **{key: round_for_json(values[mask]) for key, values in estimates.items()},
    }
