"""Resolution of a per-document parameter that is either a metadata column name or a sequence."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from topicweave.corpus.corpus import Corpus
from topicweave.io.tables.cells import build_column
from topicweave.io.tables.table import Table
from topicweave.text.segmentation import is_missing
from topicweave.utils.messages import InputError


def resolve_document_values(corpus: Corpus, source: str | ArrayLike, parameter: str) -> pl.Series:
    """Return the metadata column named ``source``, or ``source`` as a Series. Errors name ``parameter``."""
    if isinstance(source, str):
        table = Table(corpus.metadata, "The metadata of the documents")
        return table.frame[table.resolve_column(source, f"`{parameter}`")]
    # Without dtype=object, NumPy would convert the numbers of a mixed list to strings.
    values = np.array(source, object) if isinstance(source, list | tuple) else np.asarray(source)
    if values.shape != (len(corpus),):
        raise InputError(f"`{parameter}` must name a column, or have one value for each document ({len(corpus):,}).")
    if isinstance(source, pl.Series):
        return source.alias(parameter)
    if values.dtype.kind == "M":
        return pl.Series(parameter, values.astype("datetime64[us]"))
    return build_column(parameter, [None if is_missing(value) else value for value in values.tolist()])
