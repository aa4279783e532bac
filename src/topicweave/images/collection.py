"""A collection of image files, with their ids, captions and metadata."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.indexing import resolve_row_indices
from topicweave.utils.extras import require_extra
from topicweave.utils.input_types import RowSelector
from topicweave.utils.messages import InputError, format_count, format_name_list, report_progress

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png")


class Mapper(Protocol):
    """An order-preserving ``map`` over paths, which may use several threads."""

    def __call__[Result](self, function: Callable[[Path], Result], paths: Sequence[Path], /) -> Iterator[Result]: ...


class Images:
    """A collection of image files, as returned by :func:`topicweave.read_images`. ``images[rows]`` selects a subset.

    Attributes
    ----------
    paths : list of Path
        The absolute path of each file.
    ids : list of str
        The unique id of each image.
    metadata : polars.DataFrame
        The other columns of the table, with one row per image.
    texts, stored_texts : polars.Series
        The captions. An image without a caption has an empty text.
    captions : Corpus
        The captions as a corpus, with the ids and the metadata.
    file_column : str or None
        The table column that listed the files.
    """

    def __init__(self, paths: Sequence[Path], captions: Corpus, file_column: str | None = None) -> None:
        require_extra("images", "Reading images")
        self.paths, self.captions, self.file_column = list(paths), captions, file_column

    @property
    def ids(self) -> list[str]:
        return self.captions.ids

    @property
    def metadata(self) -> pl.DataFrame:
        return self.captions.metadata

    @property
    def texts(self) -> pl.Series | None:
        return self.captions.texts

    stored_texts = texts

    @property
    def shape(self) -> tuple[int]:
        """The tuple ``(n_images,)``, which lets scikit-learn split the collection."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, key: RowSelector) -> Images:
        rows = resolve_row_indices(key, len(self))
        return Images([self.paths[row] for row in rows], self.captions[rows], self.file_column)

    def __repr__(self) -> str:
        return f"<Images: {format_count(len(self), 'file')}>"

    def tried[Result](
        self, function: Callable[[Path], Result], mapper: Mapper, task: str
    ) -> Iterator[Result | InputError]:
        """Apply a function to each file, and yield an error for each unreadable file instead of raising it.

        Parameters
        ----------
        function : callable
            Takes the path of a file.
        mapper : callable
            An order-preserving ``map``, such as that of a thread pool.
        task : str
            The label of the progress report.

        Yields
        ------
        object or InputError
            The function's result, or the ``InputError`` that it raised.
        """

        def try_function(path: Path) -> Result | InputError:
            try:
                return function(path)
            except InputError as error:
                return error.with_traceback(None)

        for n_done, result in enumerate(mapper(try_function, self.paths), 1):
            report_progress(task, n_done, len(self))
            yield result

    def each[Result](self, function: Callable[[Path], Result], mapper: Mapper, task: str) -> list[Result]:
        """Apply a function to each file, and return the list of results. The parameters are those of ``tried``.

        Raises
        ------
        InputError
            If any file is unreadable. The message lists all such files.
        """
        results = list(self.tried(function, mapper, task))
        if errors := {row: result for row, result in enumerate(results) if isinstance(result, InputError)}:
            first_row, *other_rows = errors
            other_ids = format_name_list([self.ids[row] for row in other_rows])
            others = f" Also unreadable: {other_ids}." if other_rows else ""
            raise InputError(f"{errors[first_row]}{others} Read the images with `skip_unreadable=True` to skip them.")
        return [result for result in results if not isinstance(result, InputError)]


def has_image_suffix(value: object) -> bool:
    """Return whether ``value`` is a string or path that ends in one of ``IMAGE_SUFFIXES``, ignoring case."""
    return isinstance(value, str | os.PathLike) and os.fspath(value).lower().endswith(IMAGE_SUFFIXES)
