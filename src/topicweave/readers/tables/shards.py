"""Expansion of a directory, a glob pattern or a list of paths to the shards of one table."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

from topicweave.io.files import get_format_suffix, is_hidden_path
from topicweave.readers.formats.text_directory import TEXT_SUFFIXES
from topicweave.utils.messages import InputError

SHARD_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson")
_MAX_PATH_LENGTH = 1024
_README_PATTERN = re.compile(r"(?ai)(?:readme|licen[cs]e|source|notes)(?:\.|\Z)")


def find_shards(source: object) -> list[Path] | None:
    """Return the shard paths in reading order, or None for a single file, a directory of texts or a non-path."""
    if isinstance(source, str | os.PathLike):
        return _expand_path(Path(source).expanduser())
    if not (isinstance(source, Sequence) and source and all(map(_is_shard_path, source))):
        return None
    requested_paths = [Path(item).expanduser() for item in source]
    paths = [shard for path in requested_paths for shard in _expand_path(path) or [path]]
    seen: set[Path] = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is named twice. Name each file once.")
        if get_format_suffix(path) in TEXT_SUFFIXES:
            raise InputError(f"{path} is not a table. To read text files, pass their directory.")
        seen.add(path.resolve())
    return paths


def find_partition_root(paths: Sequence[Path]) -> Path:
    """Return the common directory of ``paths``, above any ``name=value`` directory that they all share."""
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    while "=" in root.name:
        root = root.parent
    return root


def parse_hive_partitions(path: Path, root: Path) -> dict[str, str | None]:
    """Return the column values that Spark and Arrow encode in directory names, as in ``year=2020/part-0.parquet``."""
    directories = path.absolute().relative_to(root).parent.parts
    pairs = (directory.split("=", 1) for directory in directories if re.fullmatch(r"[^=]+=.*", directory))
    return {unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, value in pairs}


def _is_shard_path(item: object) -> bool:
    """Return whether a list item is a path. A string is a document unless it names an existing table file."""
    if isinstance(item, str):
        return len(item) < _MAX_PATH_LENGTH and get_format_suffix(item) in SHARD_SUFFIXES and Path(item).is_file()
    return isinstance(item, os.PathLike)


def _expand_path(path: Path) -> list[Path] | None:
    if path.is_dir():
        return _find_directory_shards(path)
    is_pattern = re.search(r"[*?[]", str(path)) and len(str(path)) <= _MAX_PATH_LENGTH and "\n" not in str(path)
    if not is_pattern or path.exists():
        return None
    if not (matches := _sort_naturally(map(Path, glob.glob(str(path), recursive=True)))):  # noqa: PTH207
        raise InputError(f"No file matches {path}.")
    root = next(parent for parent in path.parents if not re.search(r"[*?[]", str(parent)))
    data_files = [match for match in matches if _is_data_path(match.relative_to(root)) and match.is_file()]
    return find_shards(data_files or matches)


def _find_directory_shards(directory: Path) -> list[Path] | None:
    """Return the table files under ``directory``, or None if it has none or has text files other than a README."""
    files = [path for path in directory.rglob("*") if _is_data_path(path.relative_to(directory)) and path.is_file()]
    tables = [path for path in files if get_format_suffix(path) in SHARD_SUFFIXES or path.match("part-*.json*")]
    texts = [path for path in files if get_format_suffix(path) in TEXT_SUFFIXES or path.name.isdigit()]
    if not tables or any(path.parent != directory or not _README_PATTERN.match(path.name) for path in texts):
        return None
    if len(tables) == 1 < len(files) - len(texts) and not re.search(r"\d|\.parquet", tables[0].name):
        return None  # One unnumbered table among other files is probably their metadata, not a shard.
    tables = _sort_naturally(tables)
    if other := next((path for path in tables if get_format_suffix(path) != get_format_suffix(tables[0])), None):
        raise InputError(
            f"The directory {directory} has tables of different formats, such as {tables[0].name} and {other.name}. "
            f"Name one file, or a pattern such as {directory / ('*' + ''.join(tables[0].suffixes[-1:]))}."
        )
    return tables


def _is_data_path(relative_path: Path) -> bool:
    """Return False for hidden files and for Spark's markers, logs and temporary parts, which start with ``_``."""
    is_spark_file = any(part[0] == "_" and "=" not in part for part in relative_path.parts)
    return not (is_spark_file or is_hidden_path(relative_path))


def _sort_naturally(paths: Iterable[Path]) -> list[Path]:
    """Sort with numbers compared by value, so that ``part-2`` precedes ``part-10``."""
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)), path))
