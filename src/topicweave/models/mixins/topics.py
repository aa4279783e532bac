"""The table of topics, and user-defined topic names."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.models.core import CoreModel
from topicweave.models.persistence.schema import Topics
from topicweave.models.persistence.validators import is_valid_unicode
from topicweave.utils.array_types import Float64Array
from topicweave.utils.messages import InputError, format_count
from topicweave.utils.ranking import select_top_k
from topicweave.utils.validation import validate_integer

#: Topics by number or by name: one, several, or None for all.
type TopicSelection = int | str | Sequence[int | str] | None


class TopicTableMixin(CoreModel):
    """The methods that list and name topics."""

    @property
    def topic_names_(self) -> list[str | None]:
        """Each topic's name, or None for an unnamed topic."""
        return list(self._state[Topics].names or [None] * len(self.topic_shares_))

    def topics(self, top: int = 10, *, rank: str | None = None, weight: float | None = None) -> pl.DataFrame:
        """List each topic with its most important words.

        Parameters
        ----------
        top : int, default 10
            The number of words per topic.
        rank : {"probability", "relevance", "frex"}, default "probability"
            The order of the words. The last two favour words that are rare in other topics.
        weight : float, optional
            The weight of probability in the ranking. The default is 0.6 for "relevance" and 0.5 for "frex".

        Returns
        -------
        DataFrame
            ``topic, share, token_fraction, mean_proportion, words``, and ``name`` if any topic has one.
            ``token_fraction`` equals ``share`` and is the topic's fraction of all tokens, and ``mean_proportion``
            is its mean over the documents. LSI has neither.
        """
        words = self._format_topic_words(top, rank, weight)
        columns = {"topic": np.arange(len(words)), "share": self.topic_shares_, **self._get_prevalence_columns()}
        return self._insert_topic_names(pl.DataFrame({**columns, "words": words}))

    @abstractmethod
    def topic_word_scores(self, rank: str | None = None, weight: float | None = None) -> Float64Array:
        """Return the scores by which ``topics`` orders words, with shape (n_topics, n_words)."""

    def name_topics(self, names: Mapping[int, str | None] | Sequence[str | None]) -> Self:
        """Set the names of topics. Tables show them, ``save`` stores them, and a new fit discards them.

        Parameters
        ----------
        names : dict or list
            Names for some topics, as in ``{3: "Health"}``, or a list for all. None or "" removes a name.
        """
        old_names, n_topics = self.topic_names_, len(self.topic_shares_)
        if not isinstance(names, Mapping):
            if isinstance(names, str) or not isinstance(names, Iterable) or len(names := list(names)) != n_topics:
                raise InputError(
                    f"`names` must be a dict such as {{0: 'Health'}}, or a list of {format_count(n_topics, 'name')}."
                )
            names = dict(enumerate(names))
        for topic, name in names.items():
            if not isinstance(topic, Integral) or topic not in range(n_topics):
                raise InputError(f"There is no topic {topic!r}. The topics are numbered 0 to {n_topics - 1}.")
            if not isinstance(name, str | None):
                raise InputError(f"The name of topic {topic} must be text or None, not {type(name).__name__}.")
            if name and not is_valid_unicode(name):
                raise InputError(f"The name of topic {topic} is not valid Unicode.")
        new_names = [(names.get(topic, name) or "").strip() or None for topic, name in enumerate(old_names)]
        self._state.set_component(self._state[Topics].replace(names=new_names if any(new_names) else None))
        return self

    def _get_prevalence_columns(self) -> Mapping[str, Float64Array | pl.Series]:
        return {}

    def _format_topic_words(self, top: int, rank: str | None = None, weight: float | None = None) -> list[str]:
        scores = self.topic_word_scores(rank, weight)
        top_columns = select_top_k(scores, validate_integer("top", top, 1))
        return [", ".join(self._lookup_words(row[scores[k, row] > -np.inf])) for k, row in enumerate(top_columns)]

    def _format_topic_titles(self) -> list[str]:
        """Return each topic's number with its name, or else with its three most relevant words."""
        words = self._format_topic_words(3, "relevance")
        return [f"{topic}: {name or words[topic]}" for topic, name in enumerate(self.topic_names_)]

    def _insert_topic_names(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return ``table`` with a column ``name`` after ``topic``, if any topic has a name."""
        if not any(names := self.topic_names_):
            return table
        column = pl.Series("name", names, pl.String).gather(table["topic"])
        return table.clone().insert_column(table.get_column_index("topic") + 1, column)

    def _resolve_topic_indices(self, selection: TopicSelection) -> NDArray[np.intp]:
        """Return the selected indices, without duplicates. Digits are an index, and names are case-insensitive."""
        names = self.topic_names_
        if selection is None:
            return np.arange(len(names))
        keys = list(selection) if np.iterable(selection) and not isinstance(selection, str) else [selection]
        if not keys:
            raise InputError("`topic` must be one topic or several, not an empty list.")
        return np.array([*dict.fromkeys(index for key in keys for index in _match_topic(names, key))], np.intp)


def _match_topic(names: list[str | None], key: object) -> list[int]:
    topic = int(key) if isinstance(key, str) and key.strip().isdecimal() else key
    if isinstance(topic, str):
        matches = [k for k, name in enumerate(names) if name and name.casefold() == topic.strip().casefold()]
    else:
        matches = [int(topic)] if isinstance(topic, Integral) and topic in range(len(names)) else []
    if not matches or isinstance(topic, bool):
        hint = " To look up a word, use `find_topics`." if isinstance(topic, str) else ""
        raise InputError(f"`topic` must be a number from 0 to {len(names) - 1} or a topic's name, not {key!r}.{hint}")
    return matches
