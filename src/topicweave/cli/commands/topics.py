"""The ``topics`` command."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option
lazy import polars as pl
lazy from filelock import FileLock

import topicweave as tw
from topicweave.cli.options import common
from topicweave.cli.output import emit_table, print_status, validate_output_path
from topicweave.cli.saved_models import Estimator
from topicweave.utils.messages import InputError
lazy from topicweave.io.atomic import check_writable
lazy from topicweave.readers.tables.reader import read_table


@dataclass(frozen=True)
class TopicViewOptions:
    """The options that select which table ``topics`` prints."""

    topic: common.TopicOption = None
    find: Annotated[str | None, common.make_option("WORDS", "List the topics most likely to generate these words.")] = (
        None
    )
    top: Annotated[
        int | None, common.make_option("N", "Words (10) or typical documents (5) per topic, or topics for --find (5).")
    ] = None
    rank: Annotated[str | None, common.make_option("NAME", "Order the words by probability, relevance or frex.")] = None
    weight: Annotated[
        float | None, common.make_option("X", "The weight of probability: 0.6 in relevance, 0.5 in frex.")
    ] = None
    coherence: Annotated[bool, Option("--coherence", help="Add coherence measures for each topic.")] = False
    typical: Annotated[bool, Option("--typical", help="List each topic's most typical documents.")] = False
    keep: common.KeepOption = None
    by: Annotated[
        list[str] | None,
        common.make_option("NAME", "Compare topic proportions by this column, or by 'labels'. Repeatable."),
    ] = None
    level: common.LevelOption = None
    cluster: common.ClusterOption = None
    separator: Annotated[
        str | None, common.make_option("TEXT", "The separator of several values in a cell of --by.")
    ] = None

    def build_table(self, model: Estimator) -> pl.DataFrame:
        topics = model._resolve_topic_indices(self.topic or None)
        table = self._build_unfiltered_table(model)
        return table.filter(table["topic"].is_in(topics.tolist()))

    def _build_unfiltered_table(self, model: Estimator) -> pl.DataFrame:
        if self.find is not None:
            common.reject_explicit_options(self, "--find", allowed=("find", "top"))
            return model.find_topics(self.find, **common.drop_none_values(top=self.top))
        if self.coherence:
            return tw.coherence(model, **self._select_arguments("coherence", "top"))
        if self.by:
            return model.topics_by(self.by, **self._select_arguments("by", "level", "cluster", "separator"))
        if self.typical:
            arguments = self._select_arguments("typical", "top", "keep")
            arguments["keep"] = common.split_comma_lists(self.keep)
            return model.typical_documents(**arguments)
        return model.topics(**self._select_arguments("", "top", "rank", "weight"))

    def _select_arguments(self, view: str, *names: str) -> dict[str, Any]:
        """Return those of the options ``names`` that were set, and reject options that ``--view`` does not use."""
        subject = f"--{view}" if view else "the table of words, without --by or --typical"
        common.reject_explicit_options(self, subject, allowed=("topic", view, *names))
        return {name: value for name, value in common.get_explicit_options(self).items() if name in names}


def show_topics(
    model: common.ModelFileArgument,
    *,
    view: TopicViewOptions,
    name: Annotated[
        list[str] | None, common.make_option("K=NAME", "Name a topic, as in 3=Health, and save the model. Repeatable.")
    ] = None,
    names: Annotated[
        Path | None, common.make_option("FILE", "Name topics from a table of topic, name, and save.")
    ] = None,
    out: common.OutputOption = None,
) -> None:
    """List a model's topics: topic, share, token_fraction, mean_proportion, words.

    Options find the topics of a word, list typical documents, compare groups of documents, or name the topics.
    """
    validate_output_path(out, [model, names])
    names_by_topic = _merge_names(_read_topic_names(names) + [_parse_topic_name(entry) for entry in name or []])
    # The model is read inside the lock, so that it includes names saved by a concurrent command.
    with _lock_model(model) if names_by_topic else nullcontext():
        estimator = tw.load(model).name_topics(names_by_topic)
        table = view.build_table(estimator)
        if names_by_topic:
            estimator.save(model)
            print_status(f"Saved the names in {model}.")
    emit_table(table, out)


@contextmanager
def _lock_model(path: Path) -> Iterator[None]:
    """Hold an inter-process lock on a file beside the model, as saving replaces the model's own inode."""
    check_writable(path)
    resolved_path = path.resolve()
    lock_path = resolved_path.with_name(f".{resolved_path.name}.lock")
    with FileLock(lock_path):
        try:
            yield
        finally:
            # This is safe only before the release: a waiter that then locks the unlinked inode retries.
            lock_path.unlink(missing_ok=True)


def _merge_names(entries: list[tuple[str, str]]) -> dict[int | str, str]:
    names_by_topic: dict[int | str, str] = {}
    for key, name in entries:
        topic = int(key) if key.isdecimal() else key
        if (previous := names_by_topic.setdefault(topic, name.strip())) != name.strip():
            raise InputError(f"Topic {topic} is given two names, {previous!r} and {name!r}. Give one.")
    return names_by_topic


def _parse_topic_name(entry: str) -> tuple[str, str]:
    topic, separator, name = entry.partition("=")
    if not separator:
        raise InputError(f"--name takes a topic's number and its name, as in 3=Health, not {entry!r}.")
    return topic.strip(), name


def _read_topic_names(path: Path | None) -> list[tuple[str, str]]:
    if path is None:
        return []

    table = read_table(path, expected=("topic", "name"))
    topics, names = (table.get_text_column(table.resolve_column(column)).fill_null("") for column in ("topic", "name"))
    # The report writes a blank row for every topic that was not named in that browser session.
    return [(topic, name) for topic, name in zip(topics, names, strict=True) if name.strip()]
