"""Helpers that run the labelling app on synthetic documents."""

import re
import threading
from contextlib import closing, contextmanager

import httpx
import numpy as np
import polars as pl

from topicweave.io.label_store import LabelStore
from topicweave.labelling.dispatcher import RequestDispatcher
from topicweave.labelling.server import ServerAccessConfig, create_listening_socket, make_server
from topicweave.readers.labels.annotations import CorpusAnnotations

THEMES = {
    "health": "clinic nurse doctor patient vaccine hospital medicine surgery therapy pharmacy",
    "trade": "tariff import export steel customs quota shipping duty cargo embargo",
    "nature": "forest river wolf eagle wetland habitat mountain salmon meadow glacier",
    "schools": "teacher pupil classroom tuition college library exam lesson diploma campus",
}


def make_document_table(n_documents=96):
    """Return a table with the columns id, title, text and theme. Row i has theme i % 4."""
    rng, names = np.random.default_rng(0), list(THEMES)
    vocabulary = " ".join(THEMES.values()).split()
    rows = []
    for row in range(n_documents):
        theme = names[row % len(names)]
        words = [*rng.choice(THEMES[theme].split(), 12), *rng.choice(vocabulary, 2)]
        rows.append((f"d{row}", f"Paper {row}", " ".join(words), theme))
    return pl.DataFrame(rows, ["id", "title", "text", "theme"], orient="row")


def read_server_url(process):
    """Return the URL that a ``topicweave label`` subprocess prints."""
    return next(filter(None, (re.search(r"http://127\.0\.0\.1\S+", line) for line in process.stderr)))[0]


@contextmanager
def open_annotations(path, corpus):
    with closing(LabelStore(path, create=True)) as store:
        annotations = CorpusAnnotations(store, corpus)
        annotations.sync_from_store()
        yield annotations


def write_store(path, corpus, labels=(), verdicts=()):
    """Write ``labels`` as (row, annotator, label) and ``verdicts`` as (row, row, annotator, action type)."""
    with open_annotations(path, corpus) as annotations, annotations.store.open_transaction():
        for row, annotator, label in labels:
            annotations.store.add_action(annotator, "label", annotations.ensure_document_key(row), label)
        for source, target, annotator, action_type in verdicts:
            annotations.store.add_action(
                annotator, action_type, annotations.ensure_document_key(source), annotations.ensure_document_key(target)
            )
    return path


@contextmanager
def open_dispatcher(catalog, path, **options):
    with (
        open_annotations(path, catalog.corpus) as annotations,
        closing(RequestDispatcher(catalog, annotations, **options)) as dispatcher,
    ):
        yield dispatcher


@contextmanager
def run_server(dispatcher, access_config=None):
    """Serve on loopback and yield the URL with its token. ``access_config`` replaces loopback's access settings."""
    with create_listening_socket("127.0.0.1", 0) as listener:
        loopback_config = ServerAccessConfig.from_socket_address(listener.getsockname(), None)
        server = make_server(dispatcher, access_config or loopback_config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield loopback_config.url.replace(loopback_config.token, (access_config or loopback_config).token)
        finally:
            server.should_exit = True
            thread.join(60)


def make_http_client(address, **options):
    """Return a client that sends the token in ``address``, if there is one."""
    base_url, _, token = address.partition("?token=")
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=base_url, headers=headers, trust_env=False, verify=False, timeout=60, **options)
