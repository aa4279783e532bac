"""Parsing the times of new documents in the format of the training documents."""

import polars as pl

from topicweave.corpus.metadata.times import TimeArray, TimeFormat, parse_times, parse_times_with_format
from topicweave.io.tables.table import Table
from topicweave.models.persistence.training_data import TrainingCorpus
from topicweave.utils.messages import InputError


def parse_training_times(corpus: TrainingCorpus, column: str, parameter: str) -> tuple[TimeArray, TimeFormat]:
    """Return the times in a metadata column and their format. Errors name ``parameter``. Results are cached."""
    name = Table(corpus.metadata, "The training documents' metadata").resolve_column(column, f"`{parameter}`")
    return corpus._get_or_compute(
        (parse_training_times, name), lambda: parse_times_with_format(corpus.metadata[name], corpus.ids.to_list())
    )


def parse_earlier_times(
    corpus: TrainingCorpus, column: str, new_metadata: pl.DataFrame, new_ids: list[str]
) -> tuple[TimeArray, TimeArray]:
    """Return the times in ``column`` of the new documents and of the training documents, in one format."""
    training_times, time_format = parse_training_times(corpus, column, "earlier")
    if not new_ids:
        return training_times[:0], training_times
    if not new_metadata.width:
        raise InputError(f"`earlier` needs the new documents as a table with the column {column!r}.")
    new_column = new_metadata[Table(new_metadata, "The new documents' metadata").resolve_column(column, "`earlier`")]
    return parse_times(new_column, new_ids, time_format), training_times
