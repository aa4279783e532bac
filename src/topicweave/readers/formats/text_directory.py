"""Plain text files, of which each is one document."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from topicweave.io.files import (
    COMPRESSED_SUFFIXES,
    InputFile,
    get_format_suffix,
    is_hidden_path,
    read_file,
    warn_guessed_encodings,
)
from topicweave.io.tables.table import Table
from topicweave.utils.messages import InputError, WarningMessage, format_count, log_warning

TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst")


def read_text_directory(directory: Path, encoding: str | None = None) -> Table:
    """Read the text files in ``directory`` and its subdirectories as the columns ``id`` and ``text``, sorted by id."""
    visible_paths = [path for path in list_visible_files(directory) if (directory / path).is_file()]
    text_paths = [path for path in visible_paths if get_format_suffix(path) in TEXT_SUFFIXES]
    # Mail and news archives name their messages by number, without a suffix.
    if not (text_paths := text_paths or [path for path in visible_paths if path.name.isdigit()]):
        raise make_no_files_error(directory, visible_paths, "text files", TEXT_SUFFIXES)
    path_by_id: dict[str, Path] = {}
    for path in text_paths:
        if (other := path_by_id.setdefault(id := _derive_document_id(path), path)) != path:
            raise InputError(f"{other} and {path} in {directory} both have the id {id!r}. Rename one.")
    files = {id: read_file(directory / path_by_id[id], encoding) for id in sorted(path_by_id)}
    frame = _build_frame(files)
    warnings = *warn_guessed_encodings(*files.values()), *warn_skipped_files(directory, visible_paths, text_paths)
    return Table(frame, str(directory), warnings=warnings)


def read_text_file(file: InputFile) -> Table:
    """Read ``file`` as one row with the columns ``id`` and ``text``."""
    frame, warnings = _build_frame({_derive_document_id(Path(file.path.name)): file}), warn_guessed_encodings(file)
    if "\n" in frame["text"][0]:
        remedy = "For one document per line, rename it to .csv and add the header line: text"
        warnings.append(log_warning(f"Read {file.name} as one document. {remedy}", "single_document"))
    return Table(frame, file.name, warnings=tuple(warnings))


def list_visible_files(directory: Path, ancestors: tuple[Path, ...] = ()) -> list[Path]:
    """Return the sorted relative paths of all non-hidden files, following symbolic links that form no cycle."""
    paths, ancestors = [], (*ancestors, directory.resolve())
    for path in directory.rglob("*"):
        if is_hidden_path(relative_path := path.relative_to(directory)):
            continue
        if not path.is_dir():
            paths.append(relative_path)
        elif path.is_symlink():
            target = path.resolve()
            if not any(target.is_relative_to(ancestor) or ancestor.is_relative_to(target) for ancestor in ancestors):
                paths += [relative_path / child for child in list_visible_files(path, ancestors)]
    return sorted(paths)


def make_no_files_error(directory: Path, visible_paths: list[Path], noun: str, suffixes: Sequence[str]) -> InputError:
    example = f" To read a table, name its file, such as {directory / visible_paths[0]}." if visible_paths else ""
    return InputError(f"The directory {directory} has no {noun} ({', '.join(suffixes)}).{example}")


def warn_skipped_files(directory: Path, visible_paths: list[Path], used_paths: Iterable[Path]) -> list[WarningMessage]:
    if not (skipped := sorted(set(visible_paths).difference(used_paths))):
        return []
    message = f"Skipped {format_count(len(skipped), 'file')} of other types in {directory}, such as {skipped[0]}."
    return [log_warning(message, "skipped_files")]


def _derive_document_id(path: Path) -> str:
    """Return the relative ``path`` without its format and compression suffixes. Undecodable bytes are escaped."""
    for suffixes in (COMPRESSED_SUFFIXES, TEXT_SUFFIXES):
        path = path.with_suffix("") if path.suffix.lower() in suffixes else path
    return path.as_posix().encode(errors="backslashreplace").decode()


def _build_frame(file_by_id: dict[str, InputFile]) -> pl.DataFrame:
    return pl.DataFrame({"id": list(file_by_id), "text": [file.text.strip() for file in file_by_id.values()]})
