"""Construction of a report: argument validation, and assembly of the data of all views."""

import copy
from collections.abc import Sequence

import numpy as np

from topicweave.io.files import PathLike
from topicweave.models.base import TextModel, TopicModel
from topicweave.models.mixins.image_model import ImageModel
from topicweave.models.persistence.count_summaries import MIN_SOURCE_DOCUMENTS
from topicweave.models.persistence.paths import remove_absolute_paths
from topicweave.models.persistence.training_data import TrainingTexts
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.messages import InputError, capture_warnings, format_count, report_progress
from topicweave.utils.validation import validate_integer
from topicweave.visualization.layout import ComplexCoordinates
from topicweave.visualization.report.columns import select_columns
from topicweave.visualization.report.context import ReportContext
from topicweave.visualization.report.disclosure import check_source_count, has_min_linked_sources
from topicweave.visualization.report.formatting import JsonObject, round_for_json
from topicweave.visualization.report.page import Report, render_page, validate_report_path
from topicweave.visualization.report.sampling import compute_default_sample_size, sample_page_rows
from topicweave.visualization.report.views.correlations import build_graph_view
from topicweave.visualization.report.views.documents import build_document_entries
from topicweave.visualization.report.views.groups import build_group_views
from topicweave.visualization.report.views.network import build_network_view, select_page_links, summarize_links
from topicweave.visualization.report.views.provenance import build_provenance_tables, collect_input_warnings
from topicweave.visualization.report.views.suggestions import build_suggestion_table
from topicweave.visualization.report.views.topics import build_topic_entries, compute_topic_positions, serialize_circles
from topicweave.visualization.report.views.trends import build_time_view

TYPICAL_DOCUMENTS_PER_TOPIC, MAX_REPORT_TOPICS = 5, 1000


def build_report(
    model: TextModel,
    path: PathLike | None,
    *,
    texts: bool,
    documents: int | None,
    by: str | Sequence[str],
    title: str | None,
    title_column: str | None,
    keep: str | Sequence[str] | None,
) -> Report:
    """Build the report of ``model``. :meth:`topicweave.LDA.report` documents the parameters."""
    if isinstance(model, ImageModel):
        name = type(model).__name__
        raise InputError(f"A report needs a model of texts, and {name} is a model of images. Use topics or annotate.")
    if (n_topics := len(model.topic_shares_)) > MAX_REPORT_TOPICS:
        raise InputError(f"A report shows at most {MAX_REPORT_TOPICS:,} topics, not {n_topics:,}. Use topics instead.")
    if path is not None:
        validate_report_path(path)
    context = _create_context(model, bool(texts), keep, by, title_column)
    size = compute_default_sample_size(context) if documents is None else validate_integer("documents", documents, 1)
    sample_size = min(size, len(model.ids_)) if context.includes_content else 0
    # Warnings here would concern the report's internal queries, such as those on empty documents.
    with capture_warnings(), limit_blas_threads():
        groups = build_group_views(context, is_requested=bool(by))
        columns = context.columns._replace(groups=list(groups)).names
        data = _collect_page_data(context, sample_size) | {"groups": list(groups.values())}
        provenance, warnings = build_provenance_tables(context, columns), collect_input_warnings(context)
    report_progress("Writing the report")
    summary = _build_summary(context, sample_size)
    html = render_page(data, title=title or "Topic report", summary=summary, provenance=provenance, warnings=warnings)
    report = Report(html, context.includes_content and TrainingTexts in model._state, columns)
    if path is not None:
        report.save(path)
    return report


def _create_context(
    model: TextModel, texts: bool, keep: str | Sequence[str] | None, by: str | Sequence[str], title_column: str | None
) -> ReportContext:
    model = copy.copy(model)
    state = model._state = remove_absolute_paths(model._state)
    # If the model was saved without its texts, the report must not reconstruct them from the counts.
    has_lost_texts = model._corpus.vectorizer_json is not None and TrainingTexts not in state
    includes_content = texts and model._corpus.redaction is None and not has_lost_texts
    if not includes_content:
        if keep or title_column is not None:
            raise InputError(
                "`keep` and `title_column` show values of individual documents, but a report without texts contains "
                "only aggregates. Use `by` to compare groups."
            )
        check_source_count(model)
    keep, by = [keep] if isinstance(keep, str) else keep, [by] if isinstance(by, str) else by
    columns = select_columns(model, keep, by, title_column, has_documents=includes_content)
    return ReportContext(model, includes_content, columns)


def _collect_page_data(context: ReportContext, sample_size: int) -> JsonObject:
    model, links = context.model, context.links
    report_progress("Describing topics")
    topic_entries, (topic_positions, radii) = build_topic_entries(context), compute_topic_positions(context)
    data: JsonObject = {
        "is_probabilistic": isinstance(model, TopicModel),
        "includes_content": context.includes_content,
        "topics": topic_entries,
        "topic_circles": serialize_circles(topic_positions, radii),
        "document_count": len(model.ids_),
        "sample_size": sample_size,
        "graph": build_graph_view(model._topic_model),
        "time": build_time_view(context),
        "objective": round_for_json(model.objective_, 6) if isinstance(model, TopicModel) else [],
    }
    if context.includes_content:
        return data | _collect_document_data(context, sample_size, topic_entries, topic_positions)
    network = summarize_links(model, links) if links is not None and has_min_linked_sources(model, links) else None
    return data | {"documents": [], "network": network, "min_source_count": MIN_SOURCE_DOCUMENTS}


def _collect_document_data(
    context: ReportContext, sample_size: int, topic_entries: list[JsonObject], topic_positions: ComplexCoordinates
) -> JsonObject:
    """Return the data about individual documents, and add ``typical_documents`` to ``topic_entries``.

    The page lists the sampled documents first, followed by those that they refer to. It identifies a document by
    its index in that list.
    """
    model, links, n_documents = context.model, context.links, len(context.model.ids_)
    typical = model.typical_documents(TYPICAL_DOCUMENTS_PER_TOPIC).sort("rank", "topic")
    typical_rows = np.array([model._corpus.row_by_id[document_id] for document_id in typical["document"]], np.intp)

    rows = sample_page_rows(n_documents, sample_size, typical_rows, links)
    pairs, is_thinned = (np.empty((0, 2), np.intp), False) if links is None else select_page_links(links, rows)
    suggestions = build_suggestion_table(context, rows)
    referenced_rows = np.setdiff1d(np.concatenate([typical_rows, pairs.ravel(), suggestions["suggestion"]]), rows)
    page_rows, index_by_row = np.append(rows, referenced_rows), np.empty(n_documents, np.intp)
    index_by_row[page_rows] = np.arange(len(page_rows))

    report_progress("Colouring documents")
    documents, columns = build_document_entries(context, rows, referenced_rows)
    for topic, entry in enumerate(topic_entries):
        entry["typical_documents"] = index_by_row[typical_rows[typical["topic"].to_numpy() == topic]].tolist()
    for row, row_suggestions in suggestions.rows_by_key("document").items():
        documents[index_by_row[row]]["suggestions"] = [
            {"document": int(index_by_row[target]), "score": float(f"{score:.2g}"), "words": words, "via": via}
            for target, score, words, via in row_suggestions
        ]
    network = None
    if links is not None:
        network = build_network_view(context, page_rows, len(rows), index_by_row[pairs], topic_positions)
        network["is_thinned"] = is_thinned
    return {"documents": documents, "columns": columns, "network": network}


def _build_summary(context: ReportContext, sample_size: int) -> list[str]:
    """Return the items of the line below the page's title."""
    model, links, n_documents = context.model, context.links, len(context.model.ids_)
    sample_note = f" ({sample_size:,} sampled here)" if 0 < sample_size < n_documents else ""
    return [
        type(model).__name__,
        format_count(len(model.topic_shares_), "topic"),
        format_count(n_documents, "document") + sample_note,
        *([] if links is None else [format_count(links.n_links, "link")]),
        format_count(model.n_features_in_, "word"),
    ]
