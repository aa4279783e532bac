"""Fitting of a model, followed by a one-line summary on stderr."""

from time import perf_counter

import topicweave as tw
from topicweave.cli.options.common import drop_none_values
from topicweave.cli.output import print_status
from topicweave.cli.saved_models import Estimator
from topicweave.utils.messages import format_count
lazy from topicweave.models.mixins.link_suggestion import SuggestsLinks


def fit_text_model(model: Estimator, corpus: tw.Corpus, links: tw.Links | None, time: str | None = None) -> None:
    start, inputs = perf_counter(), format_count(len(corpus), "document")
    if links is not None and isinstance(model, SuggestsLinks):
        model.fit(corpus, links=links)
        inputs += f", {format_count(links.n_links, 'link')}"
    else:
        if links is not None:
            print_status(f"{type(model).__name__} does not use the links.")
        model.fit(corpus, **drop_none_values(times=time))
    if time is not None and isinstance(model, tw.DynamicCTM):
        labels = model.slices_["label"]
        inputs += f" in {format_count(len(labels), 'slice')} ({labels[0]} … {labels[-1]})"
    _print_fit_summary(model, inputs, "word", start)


def fit_image_model(model: Estimator, images: tw.Images | tw.Corpus, label_column: str | None) -> None:
    start = perf_counter()
    model.fit(images, label_column)
    inputs = format_count(len(model.ids_), "image")
    if isinstance(model, tw.SceneModel):
        _print_fit_summary(model, f"{inputs} in {len(model.classes_):,} classes", "visual word", start)
    else:
        _print_fit_summary(model, inputs, "word", start)


def _print_fit_summary(model: Estimator, inputs: str, word_noun: str, start: float) -> None:
    sweeps = "" if isinstance(model, tw.LSI) else f"{format_count(model.n_iter_, 'sweep')}, "
    print_status(
        f"Fitted {type(model).__name__} with {format_count(len(model.components_), 'topic')} to {inputs} and "
        f"{format_count(model.n_features_in_, word_noun)}: {sweeps}{perf_counter() - start:.1f} s."
    )
