"""Detection and removal of absolute paths, which disclose user names and directory layouts."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

#: Matches the start of a POSIX, home-relative, Windows or UNC path, or of a file URL. Also a valid Polars regex.
PATH_START_PATTERN = r"(?:file:/+|~?/|[A-Za-z]:[\\/]|\\\\)"

# A leading slash also starts ids such as /wiki/Steel and /m/012abc, which users join on. A POSIX path is
# therefore recognized only if its top-level directory is a common one or exists locally.
_COMMON_TOP_LEVEL_DIRECTORIES = frozenset(
    {"home", "Users", "root", "mnt", "media", "Volumes", "tmp", "private", "var", "srv", "opt", "usr"}
    | {"data", "scratch", "work", "workspace", "content", "kaggle", "nfs", "gpfs", "lustre", "afs", "net"}
)
_ROOT = re.compile(rf"{PATH_START_PATTERN}[^\\/\n]+")
_SEPARATOR = re.compile(r"[\\/]")
# Directory names may contain spaces, so one ends only at a separator, a quoted value or an example.
_DIRECTORY_IN_MESSAGE = re.compile(
    rf"""(?<![^\s'"(\[=]){PATH_START_PATTERN}(?=[^\s'"])(?:(?:(?!, such as | ['"])[^\\/\n])*(?<!\s)[\\/])*"""
)


def strip_directories(message: str) -> str:
    """Return ``message`` with every absolute path replaced by its last component."""
    return _DIRECTORY_IN_MESSAGE.sub("", message)


def make_paths_relative(values: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Map the absolute paths among ``values`` to distinct relative ones, and return the removed prefixes.

    Paths under one top-level directory become relative to their deepest common directory.
    """
    distinct_values = dict.fromkeys(values)
    paths_by_root: dict[str, list[str]] = defaultdict(list)
    for value in distinct_values:
        if root := _ROOT.match(value):
            paths_by_root[root[0]].append(value)
    replacements, prefixes, used_names = {}, [], set(distinct_values)
    for root_name, paths in paths_by_root.items():
        if not _is_filesystem_root(root_name):
            continue
        # A prefix of both the first and the last path in sort order is a prefix of all of them.
        trimmed_paths = [path.rstrip("\\/") for path in paths]
        first_path, last_path = min(trimmed_paths), max(trimmed_paths)
        directories = (directory for directory, _ in iter_path_splits(first_path))
        prefix = max(filter(last_path.startswith, directories), key=len, default="")
        prefixes.append(prefix)
        for path in paths:
            name = relative_path = path.removeprefix(prefix).lstrip("\\/")
            copy_number = 1
            while name in used_names:
                copy_number += 1
                name = f"{relative_path}~{copy_number}"
            used_names.add(name)
            replacements[path] = name
    return replacements, prefixes


def iter_path_splits(path: str) -> Iterator[tuple[str, str]]:
    """Yield each directory prefix of ``path``, with its separator, and the remainder."""
    return ((path[: separator.end()], path[separator.end() :]) for separator in _SEPARATOR.finditer(path))


def compute_prefix_digest(prefix: str) -> str:
    """Return a 32-bit digest, which recognizes a directory but is too short to identify one."""
    return hashlib.sha256(prefix.encode(errors="replace")).hexdigest()[:8]


def _is_filesystem_root(root_name: str) -> bool:
    if not root_name.startswith("/"):
        return True
    return root_name[1:] in _COMMON_TOP_LEVEL_DIRECTORIES or Path(root_name).is_dir()
