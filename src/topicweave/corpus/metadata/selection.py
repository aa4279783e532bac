"""Selection of the metadata columns that ``keep`` adds to a result table."""

from collections.abc import Sequence

import polars as pl

from topicweave.io.tables.table import Table


def select_metadata_columns(
    metadata: pl.DataFrame, texts: pl.Series | None, keep: str | Sequence[str], reserved_names: Sequence[str]
) -> pl.DataFrame:
    """Return the columns named in ``keep``. A name that is in ``reserved_names`` gets the suffix ``_kept``."""
    if texts is not None and "text" not in metadata.columns:
        metadata = pl.DataFrame([*metadata.get_columns(), texts.alias("text")])
    table = Table(metadata, "The metadata of the documents")
    names = dict.fromkeys(table.resolve_column(name, "`keep`") for name in ([keep] if isinstance(keep, str) else keep))
    return pl.DataFrame([metadata[name].alias(f"{name}_kept" if name in reserved_names else name) for name in names])
