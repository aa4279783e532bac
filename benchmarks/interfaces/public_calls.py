"""A typical call of each command, public function and public method, on the files in the working directory.

Per-document calls get ``new.csv``, which grows with the corpus. Calls that compare documents with the whole corpus get
``queries.csv``, which does not. The work of every call is therefore linear in the corpus size.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

import topicweave as tw
from benchmarks.interfaces.synthetic_inputs import N_QUERIES
from topicweave.cli import main
from topicweave.models import registry

type Calls = Iterator[tuple[str, Callable[[], object]]]

#: The ``--model`` value of each estimator class.
TEXT_MODELS = {entry.stored_name: name for name, entry in registry.TEXT_MODELS.items()}
IMAGE_MODELS = {entry.stored_name: name for name, entry in registry.IMAGE_MODELS.items()}
OTHER_METHODS = {"LDA": ["variational", "gibbs", "ep"], "RTM": ["variational", "gibbs"], "CTM": ["mean_field"]}
DATA = "Data"
NETWORK_DEPENDENT_CALLS = {"fetch_congress"}

LINKED_INPUT_ARGUMENTS = "documents.csv --links links.csv"
#: The commands that read a fitted model, and the method that each requires.
MODEL_COMMANDS = {
    "topics model.tw": "topics",
    "transform model.tw new.csv": "transform",
    "similar model.tw queries.csv": "similar",
    "suggest model.tw queries.csv": "suggest",
    "sample model.tw": "sample",
    "graph model.tw": "topic_graph",
    "trends model.tw": "trends",
    "annotate model.tw new.csv": "annotate",
    "report model.tw --out report.html": "report",
}
NETWORK = f"network {LINKED_INPUT_ARGUMENTS} --out network.csv"
EVALUATE = f"evaluate {LINKED_INPUT_ARGUMENTS} --folds 2"
TUNE = f"tune {LINKED_INPUT_ARGUMENTS} --folds 2 --topics 5,10"
DEMO = "demo"


class Inputs(NamedTuple):
    """The training, new and query documents, as corpora or images, and the links of the training documents."""

    documents: Any
    new: Any
    queries: Any
    links: Any


def iter_calls(subject: str) -> Calls:
    """Yield (name, call) pairs. Make each call before requesting the next, which may depend on its result."""
    return _iter_data_calls() if subject == DATA else _iter_model_calls(subject)


def list_public_names() -> set[tuple[str, str]]:
    """Return the (subject, call) pairs that must be timed. The subject is a model's class name, or ``DATA``."""
    names = {(DATA, f"topicweave {name}") for name in main.COMMANDS}
    members = [(name, getattr(module, name)) for module in (tw, tw.datasets) for name in module.__all__]
    for name, member in members:
        if inspect.isfunction(member) and name not in NETWORK_DEPENDENT_CALLS:
            names.add((DATA, name))
        elif inspect.isclass(member):
            is_model = hasattr(member, "get_params")
            names |= {
                (name, method) if is_model else (DATA, f"{name}.{method}") for method in _list_public_methods(member)
            }
    return names


def build_fit_command(subject: str) -> str:
    source = LINKED_INPUT_ARGUMENTS if has_fit_parameter(getattr(tw, subject), "links") else "documents.csv"
    time = " --time date" if has_fit_parameter(getattr(tw, subject), "times") else ""
    return f"fit {source} --model {(TEXT_MODELS | IMAGE_MODELS)[subject]}{time} --out model.tw"


def get_command_name(command: str) -> str:
    return f"topicweave {command.split()[0]}"


def _list_public_methods(public_class: type) -> list[str]:
    """List the public methods that topicweave defines, without those inherited from scikit-learn."""
    routines = inspect.getmembers(public_class, inspect.isroutine)
    names = [name for name, routine in routines if (getattr(routine, "__module__", "") or "").startswith(tw.__name__)]
    return [name for name in names if not name.startswith("_")]


def _make_command_call(command: str) -> tuple[str, Callable[[], None]]:
    def run_command() -> None:
        if status := main.run_command_line(command.split()):
            raise tw.InputError(f"exit status {status}")

    return get_command_name(command), run_command


def _read_inputs(subject: str) -> Inputs:
    files = "documents.csv", "new.csv", "queries.csv"
    if subject in IMAGE_MODELS:
        documents, new, queries = map(tw.read_images, files)
        return Inputs(documents, new, queries, None)
    corpus, new_texts, query_texts = map(tw.read_corpus, files)
    corpus.counts  # noqa: B018  # Tokenization is timed separately.
    return Inputs(corpus, new_texts, query_texts, tw.read_links("links.csv", corpus))


def _iter_model_calls(subject: str) -> Calls:
    model = getattr(tw, subject)(random_state=0)
    documents, new, queries, links = _read_inputs(subject)
    fit_arguments = {"links": links, "times": "date"}
    fit_parameters = {name: value for name, value in fit_arguments.items() if has_fit_parameter(model, name)}
    yield "fit", partial(model.fit, documents, **fit_parameters)
    yield "fit_transform", partial(clone(model).fit_transform, documents, **fit_parameters)
    for method in OTHER_METHODS.get(subject, ()):
        yield f"fit, {method}", partial(clone(model).set_params(method=method).fit, documents, **fit_parameters)

    known_links = [[document_id] for document_id in model.ids_[:N_QUERIES]]
    arguments: dict[str, tuple[object, ...]] = {
        **dict.fromkeys(["topics", "topic_word_scores", "typical_documents", "sample"], ()),
        **dict.fromkeys(["get_feature_names_out", "pyldavis_arguments", "correlations", "topic_graph"], ()),
        **dict.fromkeys(["trends", "words_over_time", "correlations_over_time", "typical_over_time"], ()),
        **dict.fromkeys(["transform", "perplexity", "table_perplexity", "word_topics"], (new,)),
        **dict.fromkeys(["further_words", "predict", "predict_proba", "annotate", "name_regions"], (new,)),
        **dict.fromkeys(["main_topics"], (new,)),
        **dict.fromkeys(["similar", "link_scores", "suggest"], (queries,)),
        **dict.fromkeys(["predict_words", "word_scores"], (known_links,)),
        **dict.fromkeys(["plot_graph", "plot_trends", "plot_correlations"], ("plot.png",)),
        "score": (new, new.metadata["label"]) if subject == "SceneModel" else (new,),
        "topics_by": ("label" if subject in IMAGE_MODELS else "theme",),
        "missing_links": (model.ids_[:N_QUERIES],),
        "find_topics": (documents.texts[0],),
        "search": (documents.texts[0],),
        "contact_sheet": (queries, "sheet.png"),
        "at": ("2015-06-01",),
        "report": ("report.html",),
        "save": ("model.tw",),
        "name_topics": ({0: "First"},),
        "partial_fit": (new,),
    }
    for name, values in arguments.items():
        if hasattr(model, name):
            yield name, partial(getattr(model, name), *values)
    if hasattr(model, "plot_words"):
        yield "plot_words", partial(model.plot_words, "plot.png", topic=0)
    if hasattr(model, "suggest_labels"):
        labels = tw.Links.from_labels("labels.csv", documents)
        yield "fit, on labels", partial(model.fit, documents, links=labels)
        yield "suggest_labels", partial(model.suggest_labels, queries)
        yield "missing_labels", partial(model.missing_labels, model.ids_[:N_QUERIES])
    if subject in IMAGE_MODELS:
        yield "read_images", partial(tw.read_images, "documents.csv")
        yield "Images.each", partial(documents.each, Path.read_bytes, map, "Reading")
        yield "Images.tried", lambda: list(documents.tried(Path.read_bytes, map, "Reading"))
    yield "load", partial(tw.load, "model.tw")
    yield "coherence", partial(tw.coherence, tw.load("model.tw"))

    yield _make_command_call(build_fit_command(subject))
    yield from (_make_command_call(command) for command, method in MODEL_COMMANDS.items() if hasattr(model, method))
    if subject in TEXT_MODELS:
        time = " --time date" if "times" in fit_parameters else ""
        yield _make_command_call(f"{EVALUATE} --model {TEXT_MODELS[subject]}{time}")


def _iter_data_calls() -> Calls:
    yield "read_corpus", partial(tw.read_corpus, "documents.csv")
    corpus, new, _, links = _read_inputs(DATA)
    texts, counts, vocabulary, n_documents = corpus.texts.to_list(), corpus.counts, corpus.vocabulary, len(corpus)
    yield "Corpus.from_texts", lambda: tw.Corpus.from_texts(texts).counts
    yield "Corpus.from_counts", partial(tw.Corpus.from_counts, counts, vocabulary=vocabulary)
    yield "Corpus.from_lists", partial(tw.Corpus.from_lists, [text.split() for text in texts])
    yield "Corpus.counts_for", partial(new.counts_for, vocabulary, corpus.vectorizer)
    yield "Corpus.streamed_counts_for", partial(new.streamed_counts_for, vocabulary, corpus.vectorizer)
    yield "Tokenizer.fit", partial(tw.Tokenizer(stem=True, phrases=True).fit, corpus.texts)
    yield "Tokenizer.learn", partial(tw.Tokenizer().learn, lambda: [corpus.texts], n_documents, list)
    yield "split_paragraphs", partial(tw.split_paragraphs, corpus)
    yield "write_table", partial(tw.write_table, corpus.metadata, "table.csv")

    yield "DiskCounts.write", partial(tw.DiskCounts.write, [counts], "counts")
    yield "DiskCounts.temporary", partial(tw.DiskCounts.temporary, [counts])
    yield "DiskCounts.open", partial(tw.DiskCounts.open, "counts")
    on_disk = tw.DiskCounts.open("counts")
    yield "DiskCounts.blocks", lambda: list(on_disk.blocks())
    yield "DiskCounts.rows", partial(on_disk.rows, 0, n_documents)
    yield "DiskCounts.is_intact", on_disk.is_intact

    yield "read_links", partial(tw.read_links, "links.csv", corpus)
    yield "links_from_column", partial(tw.links_from_column, corpus, "cites")
    yield "Links.from_edges", partial(tw.Links.from_edges, *links.directed.nonzero(), n_documents)
    yield "Links.from_matrix", partial(tw.Links.from_matrix, links.directed)
    yield "Links.from_labels", partial(tw.Links.from_labels, "labels.csv", corpus)
    labels, values = tw.Links.from_labels("labels.csv", corpus), np.ones((n_documents, 20), np.float32)
    yield "Links.neighbour_sums", partial(labels.neighbour_sums, values)
    yield "Links.pool", partial(labels.pool, values)
    yield "Links.between", partial(labels.between, np.arange(N_QUERIES), np.arange(n_documents))
    yield "Links.components", labels.components
    yield "Links.edge_blocks", lambda: list(links.edge_blocks())
    yield "apply_verdicts", partial(tw.apply_verdicts, labels, "verdicts.csv", corpus)
    yield "propose_synonyms", partial(tw.propose_synonyms, labels, corpus)
    yield "network_summary", partial(tw.network_summary, labels, corpus)
    yield "write_network", partial(tw.write_network, links, "network.graphml")
    yield _make_command_call(NETWORK)

    yield "make_planted_network", partial(tw.datasets.make_planted_network, n_documents, random_state=0)
    planted = tw.datasets.make_planted_network(n_documents, random_state=0)
    yield "PlantedNetwork.topic_errors", partial(planted.topic_errors, planted.topics)
    yield "progress_bars", tw.progress_bars()(lambda: None)
    yield "evaluate", partial(tw.evaluate, corpus, links, tw.RTM(random_state=0), folds=2)
    yield "tune", partial(tw.tune, corpus, links, grid={"n_components": [5, 10]}, folds=2)
    yield _make_command_call(TUNE)
