"""The model of a report, with the limits on what the report may disclose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from topicweave.graph.links import Links
from topicweave.models.base import TextModel
from topicweave.models.mixins.link_suggestion import SuggestsLinks
from topicweave.utils.array_types import Float64Array
from topicweave.visualization.report.columns import ColumnSelection
from topicweave.visualization.report.disclosure import compute_word_mask


@dataclass(frozen=True)
class ReportContext:
    """The input of every view. If ``includes_content`` is False, the page may contain only aggregates."""

    model: TextModel
    includes_content: bool
    columns: ColumnSelection

    @cached_property
    def links(self) -> Links | None:
        """The training links, or None if there are none."""
        return self.model.links_ if isinstance(self.model, SuggestsLinks) and self.model.links_.n_links else None

    @cached_property
    def word_mask(self) -> NDArray[np.bool_]:
        """Shape (topics, words): True where the page may list the word under the topic."""
        if not self.includes_content:
            return compute_word_mask(self.model)
        return np.broadcast_to(self.model._corpus.word_totals > 0, self.model.components_.shape)

    def compute_proportions(self, rows: NDArray[np.intp]) -> Float64Array:
        """Return topic proportions of shape (rows, topics). For LSI, they are squared cosines that keep their sign."""
        unit_vectors = self.model._to_unit_vectors(self.model.document_topics_[rows])
        return unit_vectors * np.abs(unit_vectors)
