"""Each sampled document's suggested links or, for a model without links, its most similar documents."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.models.mixins.link_suggestion import SuggestsLinks
from topicweave.recommender.estimator import LinkRecommender
from topicweave.visualization.report.context import ReportContext

SUGGESTIONS_PER_DOCUMENT = 5


def build_suggestion_table(context: ReportContext, rows: NDArray[np.intp]) -> pl.DataFrame:
    """Return ``document`` and ``suggestion`` as corpus rows, ``score``, and the explanations ``words`` and ``via``."""
    model, row_by_id = context.model, context.model._corpus.row_by_id
    ids = model._corpus.ids.gather(rows).to_list()
    if context.links is None or not isinstance(model, SuggestsLinks):
        table = model.similar(documents=ids, top=SUGGESTIONS_PER_DOCUMENT).rename({"similar": "suggestion"})
    elif isinstance(model, LinkRecommender):
        table = model.missing_links(ids, SUGGESTIONS_PER_DOCUMENT, reasons=True)
    else:
        table = model.missing_links(ids, SUGGESTIONS_PER_DOCUMENT)
    return table.select(
        *(pl.Series(name, [row_by_id[key] for key in table[name]], pl.Int64) for name in ("document", "suggestion")),
        "score",
        *(name if name in table.columns else pl.lit("").alias(name) for name in ("words", "via")),
    )
