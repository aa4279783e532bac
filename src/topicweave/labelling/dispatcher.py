"""The API's route tables, and the worker thread that processes requests in batches.

A batch needs one commit and one classifier refit, so latency grows slowly with the number of annotators.
"""

import io
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

from topicweave.graph.links import Links
from topicweave.io.tables.output import write_csv
from topicweave.labelling.catalog import DocumentCatalog, JsonObject
from topicweave.labelling.read_handlers import ReadHandlers
from topicweave.labelling.request_validation import InvalidRequestError, RequestFields
from topicweave.labelling.write_handlers import DeferredResponse, WriteHandlers, resolve_known_spelling
from topicweave.readers.labels.annotations import CorpusAnnotations
from topicweave.utils.blas import limit_blas_threads

#: The handler of each ``POST /api/NAME``, by NAME.
READ_ROUTES = {
    "next": ReadHandlers.get_next_document,
    "document": ReadHandlers.get_document,
    "overview": ReadHandlers.get_overview,
    "documents": ReadHandlers.list_documents,
    "labels": ReadHandlers.list_labels,
    "pair": ReadHandlers.get_next_pair,
}
WRITE_ROUTES = {
    "label": WriteHandlers.add_label,
    "unlabel": WriteHandlers.remove_label,
    "skip": WriteHandlers.skip_document,
    "judge": WriteHandlers.record_verdict,
    "rename": WriteHandlers.rename_label,
    "merge": WriteHandlers.merge_labels,
    "undo": WriteHandlers.undo_last_action,
}


class _Job(NamedTuple):
    """``start`` performs any writes, and returns a function that builds the result after the commit."""

    start: Callable[[], Callable[[], object]]
    is_write: bool
    future: Future[Any]


class RequestDispatcher:
    """Serializes all access to the store. ``links`` is the network to review, and ``overlap`` the number of
    annotators who receive each document or pair.
    """

    def __init__(
        self, catalog: DocumentCatalog, annotations: CorpusAnnotations, links: Links | None = None, overlap: int = 1
    ) -> None:
        self._annotations, self._reader = annotations, ReadHandlers(catalog, annotations, links, overlap)
        self._writer = WriteHandlers(catalog, annotations, self._reader)
        if links is not None:
            self._reader.review_queue.start_round()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._process_batches, daemon=True)
        self._thread.start()

    def submit_request(self, route: str, body: object) -> Future[JsonObject]:
        """Queue a request with the parsed JSON ``body``. Its writes are committed before the future completes."""
        self._jobs.put(job := _Job(partial(self._dispatch_request, route, body), route in WRITE_ROUTES, Future()))
        return job.future

    def submit_export(self, table_name: str) -> Future[bytes]:
        """Queue a CSV export of "labels" or "verdicts"."""

        def encode_csv() -> bytes:
            write_csv(self._annotations.export_table(table_name), stream := io.BytesIO())
            return stream.getvalue()

        self._jobs.put(job := _Job(lambda: encode_csv, False, Future()))
        return job.future

    def close(self) -> None:
        """Finish the queued jobs and stop the worker thread."""
        self._jobs.put(None)
        self._thread.join()
        self._reader.review_queue.close()

    def _dispatch_request(self, route: str, body: object) -> DeferredResponse:
        fields = RequestFields(body)
        annotator = resolve_known_spelling(fields.get_name("annotator"), self._annotations.state.history)
        self._reader.record_activity(annotator)
        if route in WRITE_ROUTES:
            build_response = WRITE_ROUTES[route](self._writer, annotator, fields)
        else:
            build_response = partial(READ_ROUTES[route], self._reader, annotator, fields)
        return lambda: build_response() | {"progress": self._reader.get_progress(annotator)}

    def _process_batches(self) -> None:
        batch: list[_Job | None] = []
        with limit_blas_threads():
            while None not in batch:
                batch = [self._jobs.get()]
                batch += [self._jobs.get() for _ in range(self._jobs.qsize())]
                jobs = [job for job in batch if job and job.future.set_running_or_notify_cancel()]
                started = self._start_jobs([job for job in jobs if job.is_write], is_write=True)
                started += self._start_jobs([job for job in jobs if not job.is_write], is_write=False)
                for job, build_result in started:
                    try:
                        job.future.set_result(build_result())
                    except Exception as error:
                        job.future.set_exception(error)

    def _start_jobs(self, jobs: list[_Job], is_write: bool) -> list[tuple[_Job, Callable[[], object]]]:
        """Start ``jobs``, in one transaction if they write, and return the successful ones with their builders.

        An invalid request fails alone. Any other error rolls the transaction back and fails all ``jobs``.
        """
        if not jobs:
            return []
        started = []
        try:
            with self._annotations.store.open_transaction() if is_write else nullcontext():
                self._annotations.sync_from_store()
                for job in jobs:
                    try:
                        started.append((job, job.start()))
                    except InvalidRequestError as error:
                        job.future.set_exception(error)
        except Exception as error:
            self._annotations.reset_state()
            for job in jobs:
                if not job.future.done():
                    job.future.set_exception(error)
            return []
        return started
