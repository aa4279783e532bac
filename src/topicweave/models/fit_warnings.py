"""Warnings that several estimators emit."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from topicweave.engine.loop import FitResult
from topicweave.measures.topic_diversity import find_duplicate_topics, find_empty_topics
from topicweave.utils.array_types import Float64Array
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.messages import format_count, format_name_list, log_warning


def warn_missing_content(
    ids: Sequence[str], is_empty: NDArray[np.bool_], noun: str, condition: str, consequence: str
) -> None:
    """Log ``2 {noun}s with {condition}: 'a', 'b'. {consequence}`` for the ``ids`` where ``is_empty`` is true."""
    if len(rows := np.flatnonzero(is_empty)):
        id_list = format_name_list([ids[row] for row in rows.tolist()])
        log_warning(f"{format_count(len(rows), noun)} with {condition}: {id_list}. {consequence}", "empty_documents")


def warn_if_not_converged[Parameters](result: FitResult[Parameters], tol: float) -> None:
    if tol > 0 and not result.converged:
        sweeps = format_count(len(result.objectives), "sweep")
        log_warning(f"The fit had not converged after {sweeps}. Raise `max_iter`.", "not_converged")


def warn_redundant_topics(topic_words: Float64Array, token_counts: Float64Array) -> None:
    """Warn about duplicate and empty topics, given the (K, V) word probabilities and each topic's token count."""
    empty_topics = find_empty_topics(token_counts)
    # Empty topics all equal the prior, and would be listed twice.
    used_topics = np.delete(np.arange(len(token_counts)), empty_topics)
    with limit_blas_threads():
        groups = [used_topics[rows] for rows in find_duplicate_topics(topic_words[used_topics])]
    findings = []
    if groups:
        group_list = "; ".join(map(_format_topic_numbers, groups))
        findings.append(f"Duplicate topics, with nearly the same word probabilities: {group_list}.")
    if len(empty_topics):
        findings.append(f"Empty topics, with less than one token: {_format_topic_numbers(empty_topics)}.")
    if findings:
        distinct_count = len(used_topics) - sum(len(group) - 1 for group in groups)
        log_warning(
            f"{' '.join(findings)} The model has {format_count(distinct_count, 'distinct topic')} of "
            f"{len(token_counts):,}. Lower `n_components`, or add documents.",
            "redundant_topics",
        )


def _format_topic_numbers(topics: NDArray[np.intp]) -> str:
    """Format ascending topic numbers with ranges, as in "1, 4-19"."""
    runs = np.split(topics, np.flatnonzero(np.diff(topics) > 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
