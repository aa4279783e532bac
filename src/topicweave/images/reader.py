"""Reading a list of images, with their captions, from a directory, a table or a list of paths."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.corpus.data_frames import has_text_column, is_eager_frame
from topicweave.images.collection import IMAGE_SUFFIXES, Images, has_image_suffix
from topicweave.io.file_access import record_input
from topicweave.io.files import PathLike, read_file, warn_guessed_encodings
from topicweave.io.tables.table import Table, is_data_frame, is_pandas
from topicweave.readers.formats.text_directory import list_visible_files, make_no_files_error, warn_skipped_files
from topicweave.readers.options import reject_inapplicable_options
from topicweave.readers.tables.columns import (
    KNOWN_COLUMN_NAMES,
    choose_id_column,
    find_columns_by_priority,
    join_text_columns,
    read_unique_ids,
)
from topicweave.readers.tables.reader import read_table
from topicweave.text.tokenizer import Tokenizer
from topicweave.utils.input_types import TableSource
from topicweave.utils.messages import InputError, format_count, format_name_list, log_warning
lazy from topicweave.images.pixels import read_pixels

#: Image files in any form that ``read_images`` takes, or precomputed features or counts.
type ImagesLike = Images | TableSource | DocumentsLike

FILE_COLUMN_NAMES = "file", "file name", "filename", "path", "file path", "image", "image name", "image path", "photo"
# In order of priority: any name of the first group is preferred to those of the second.
CAPTION_NAMES = (("caption", "captions", "text"), ("keywords", "tags", "words", "annotation", "description"))
_HEADER_NAMES = *FILE_COLUMN_NAMES, *CAPTION_NAMES[0], *CAPTION_NAMES[1], *KNOWN_COLUMN_NAMES
DIRECTORY_COLUMN = "folder"
# Frequent caption words are prediction targets, so no word is dropped for its document frequency.
CAPTION_TOKENIZER = Tokenizer(max_df=1.0)
_PROBE_IMAGE_SIDE = 16  # A thumbnail suffices to check that a file decodes.


def read_images(
    source: TableSource,
    *,
    file_column: str | None = None,
    image_folder: PathLike | None = None,
    text: str | Sequence[str] | None = None,
    id: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_unreadable: bool = False,
    prefer_file: str | None = None,
    **tokenizer_settings: Any,
) -> Images:
    """List JPEG and PNG files, with their captions and metadata. Pixels are decoded only when a model needs them.

    Parameters
    ----------
    source : path, data frame or list of paths
        A directory, an image file, or a table with a column of file paths. In a directory, ``a.txt`` is the caption of
        ``a.jpg``, and the metadata column ``folder`` holds each image's subdirectory.
    file_column, text, id : str, optional
        The table's columns of file paths, captions and ids. They are detected by default, and ids default to the paths.
    image_folder : path, optional
        The directory that the table's paths are relative to. The default is the directory of the table's file, or the
        working directory for a data frame.
    encoding, sheet : str, optional
        The text encoding and the worksheet of the table's file. They are detected by default.
    skip_unreadable : bool
        Decode every file now, and skip those that are missing, corrupt or too large.
    prefer_file : str, optional
        The column of file paths to use if the table has it, such as the one that a model was fitted on.
    **tokenizer_settings
        Parameters of :class:`Tokenizer` for the captions.

    Returns
    -------
    Images
        The files, with their ids, captions and metadata.

    Raises
    ------
    InputError
        If the source lists no image files, a column is missing or ambiguous, or a parameter does not apply to it.
    """
    tokenizer = replace(CAPTION_TOKENIZER, **tokenizer_settings)
    if isinstance(source, str | os.PathLike):
        source = Path(source).expanduser()
        if has_image_suffix(source) and not source.is_dir():
            source = [source]
    elif isinstance(source, Iterable) and not is_data_frame(source) and not isinstance(source, Mapping):
        source = list(source)
    table_options = {"file_column": file_column, "image_folder": image_folder, "text": text or None, "id": id}
    if isinstance(source, list) and not (source and isinstance(source[0], Mapping)):
        reject_inapplicable_options("images without a table", **table_options)
        images = _read_image_paths(source, tokenizer)
    elif isinstance(source, Path) and source.is_dir():
        reject_inapplicable_options("images without a table", **table_options)
        images = _read_image_directory(source, encoding, tokenizer)
    else:
        text_columns = [text] if isinstance(text, str) else list(text or ())
        requested_columns = [name for name in (file_column, prefer_file, id, *text_columns) if name]
        table = read_table(source, encoding=encoding, sheet=sheet, expected=[*_HEADER_NAMES, *requested_columns])
        base_directory = Path(image_folder or (source.parent if isinstance(source, Path) else "")).expanduser()
        file_column = _choose_file_column(table, file_column, prefer_file)
        images = _read_image_table(table, base_directory, file_column, text_columns, id, tokenizer)
    for path in images.paths:  # Record them now, because they are opened only during the fit.
        record_input(path)
    return _drop_unreadable_images(images) if skip_unreadable else images


def resolve_image_input(X: ImagesLike, prefer_file: str | None = None) -> Images | DocumentsLike:
    """Return ``X`` as ``Images`` if it refers to image files, and otherwise as the features or counts that it is."""
    X = list(X) if isinstance(X, Iterator) else X
    if is_data_frame(X):
        has_file_column = is_eager_frame(X) and has_text_column(X) and _find_file_columns(read_table(X))
        return read_images(X, prefer_file=prefer_file) if has_file_column else X
    if isinstance(X, str | os.PathLike):
        return read_images(X, prefer_file=prefer_file)
    is_column = isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "OU"
    items: Any = X if is_column or isinstance(X, list | tuple | pl.Series) or is_pandas(X, "Series") else [X]
    if any(hasattr(item, "getpixel") for item in items):  # NumPy would convert a grey PIL image to features.
        raise InputError("Expected the paths of the image files, but got opened PIL images.")
    return read_images(items) if any(isinstance(item, os.PathLike) or has_image_suffix(item) for item in items) else X


def _read_image_paths(paths: Sequence[Any], tokenizer: Tokenizer) -> Images:
    """Build ``Images`` without captions. A repeated path gets the id ``path#2``, ``path#3`` and so on."""
    for row, path in enumerate(paths):
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Image {row} must be the path of a file, not a {type(path).__name__}.")
    names = [_escape_file_name(os.fspath(path)) for path in paths]
    ids, occurrences = [], Counter[str]()
    for name in names:
        occurrences[name] += 1
        ids.append(name if occurrences[name] == 1 else f"{name}#{occurrences[name]}")
    captions = Corpus.from_texts([""] * len(paths), ids=ids, tokenizer=tokenizer)
    return Images([Path(path).expanduser().absolute() for path in paths], captions)


def _read_image_directory(directory: Path, encoding: str | None, tokenizer: Tokenizer) -> Images:
    """List the images under ``directory``. The caption of ``a.jpg`` is in ``a.txt`` or ``a.jpg.txt``."""
    visible_paths = list_visible_files(directory)
    image_paths = list(filter(has_image_suffix, visible_paths))
    if not image_paths:
        raise make_no_files_error(directory, visible_paths, "images", IMAGE_SUFFIXES)
    text_paths = {path.with_suffix(""): path for path in visible_paths if path.suffix.lower() == ".txt"}
    sidecars = {
        path: name for path in image_paths if (name := text_paths.get(path.with_suffix("")) or text_paths.get(path))
    }
    files = {path: read_file(directory / name, encoding) for path, name in sidecars.items()}
    warnings = warn_guessed_encodings(*files.values())
    warnings += warn_skipped_files(directory, visible_paths, [*image_paths, *sidecars.values()])
    parents = [_escape_file_name(path.parent.as_posix()) if path.parent.parts else None for path in image_paths]
    captions = Corpus.from_texts(
        [files[path].text.strip() if path in files else "" for path in image_paths],
        ids=[_escape_file_name(path.as_posix()) for path in image_paths],
        metadata={DIRECTORY_COLUMN: parents} if any(parents) else None,
        tokenizer=tokenizer,
        notices=warnings,
    )
    return Images([(directory / path).absolute() for path in image_paths], captions)


def _read_image_table(
    table: Table,
    base_directory: Path,
    file_column: str,
    requested_texts: list[str],
    id: str | None,
    tokenizer: Tokenizer,
) -> Images:
    """List the images of a table. Without an id column, rows with the same file are merged into one image."""
    names = table.get_text_column(file_column).str.replace_all("\\", "/", literal=True)
    if names.has_nulls():
        location = table.format_location(names.is_null().arg_true()[0])
        raise InputError(f"{location}: {file_column!r} is empty, expected a path.")
    text_columns = _choose_caption_columns(table, requested_texts)
    captions = join_text_columns(table, text_columns)
    id_column = choose_id_column(table, id, None, text_columns)
    metadata, warnings = table.to_typed_frame(exclude=[id_column, *text_columns]), list(table.warnings)
    ids = read_unique_ids(table, id_column) if id_column else None
    if ids is None and not (is_first := names.is_first_distinct()).all():
        # Data sets with several captions per image have one row per caption.
        rows = pl.DataFrame({"file": names, "text": captions})
        captions = rows.group_by("file", maintain_order=True).agg(pl.col("text").str.join("\n"))["text"]
        names, metadata = names.filter(is_first), metadata.filter(is_first)
        summary = f"The {format_count(len(table), 'row')} of {table.name} list {format_count(len(names), 'file')}."
        effect = "Each image has the captions of all its rows, and the other columns of its first row."
        warnings.append(log_warning(f"{summary} {effect}", "merged_image_rows"))
    corpus = Corpus.from_texts(
        captions,
        ids=ids or names,
        metadata=metadata,
        tokenizer=tokenizer,
        text_columns=text_columns,
        id_column=id_column,
        notices=warnings,
    )
    # Path.expanduser would raise for a file named ~a.jpg.
    paths = [(base_directory / os.path.expanduser(name)).absolute() for name in names]  # noqa: PTH111
    if not any(map(os.path.exists, paths)):
        raise InputError(
            f"{table.format_location(0)}: there is no file {paths[0]}, nor any other that {file_column!r} names. "
            "Set `image_folder` to the directory that contains them."
        )
    return Images(paths, corpus, file_column)


def _choose_file_column(table: Table, requested: str | None, preferred: str | None) -> str:
    if not len(table):
        raise InputError(f"Found no images in {table.name}. {table.describe_columns()}")
    if requested or (preferred and table.find_columns(preferred)):
        return table.resolve_column(requested or preferred or "", "`file_column`")
    candidates = _find_file_columns(table)
    candidates = [name for name in candidates if name in table.find_columns(*FILE_COLUMN_NAMES)] or candidates
    if len(candidates) > 1:
        raise InputError(
            f"The files of {table.name} could be in {format_name_list(candidates)}. Name one with `file_column`."
        )
    if not candidates:
        raise InputError(
            f"Found no column of JPEG or PNG files in {table.name}. {table.describe_columns()} "
            f"Name one with `file_column`."
        )
    if has_image_suffix(candidates[0]):
        raise InputError(f"{table.name} starts with the file {candidates[0]!r}. Add a header row such as file,caption.")
    return candidates[0]


def _find_file_columns(table: Table) -> list[str]:
    """Return the columns in which more than half of the non-empty cells end in an image suffix."""
    text_columns = [
        table.get_text_column(name).drop_nulls() for name, dtype in table.frame.schema.items() if dtype == pl.String
    ]
    return [cells.name for cells in text_columns if 2 * sum(map(has_image_suffix, cells)) > len(cells)]


def _choose_caption_columns(table: Table, requested: list[str]) -> list[str]:
    """Resolve the ``requested`` caption columns, or detect at most one by its name."""
    if requested:
        return [table.resolve_column(name, "`text`") for name in requested]
    candidates = find_columns_by_priority(table, CAPTION_NAMES)
    if len(candidates) > 1:
        raise InputError(
            f"The captions of {table.name} could be in {format_name_list(candidates)}. Name one or several with `text`."
        )
    return candidates


def _drop_unreadable_images(images: Images) -> Images:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(images.tried(partial(read_pixels, side=_PROBE_IMAGE_SIDE), pool.map, "Checking images"))
    readable_rows = [row for row, result in enumerate(results) if not isinstance(result, InputError)]
    if failed_rows := [row for row, result in enumerate(results) if isinstance(result, InputError)]:
        if not readable_rows:
            raise InputError(f"None of the images can be read. {results[0]}")
        names = format_name_list([images.ids[row] for row in failed_rows])
        summary = f"Skipped {format_count(len(failed_rows), 'unreadable image')}: {names}."
        log_warning(f"{summary} {results[failed_rows[0]]}", "unreadable_images")
    return images[readable_rows]


def _escape_file_name(name: str) -> str:
    """Replace the bytes of a file name that are not valid UTF-8 with backslash escapes."""
    return os.fsencode(name).decode(errors="backslashreplace")
