"""The LDA-C format: one line per document, such as ``2 0:4 17:1``, and a vocabulary file with one word per line."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from topicweave.io.files import InputFile, get_format_suffix
from topicweave.utils.messages import InputError, format_count

LDAC_SUFFIXES = (".ldac", ".lda-c")

_LINE_PATTERN = r"^[0-9]{1,9}(?:[ \t]+[0-9]{1,9}:[0-9]{1,9}(?:\.[0-9]+)?)*$"


def is_ldac(file: InputFile) -> bool:
    first_line_pattern = rb"(?:\xef\xbb\xbf)?(?:0\s+)*[1-9][0-9]*(?:[ \t]+[0-9]+:[0-9]+)+[ \t]*(?:[\r\n]|\Z)"
    is_table = file.suffix in (".csv", ".tsv")
    return file.suffix in LDAC_SUFFIXES or (not is_table and re.match(first_line_pattern, file.content) is not None)


def find_ldac_file(directory: Path) -> Path | None:
    """Return the LDA-C file in ``directory``: the one named ``counts``, or else the only one."""
    paths = sorted(path for path in directory.glob("[!.]*") if get_format_suffix(path) in LDAC_SUFFIXES)
    paths = [path for path in paths if path.name.startswith("counts.")] or paths
    if len(paths) > 1:
        raise InputError(f"{directory} has several LDA-C files: {_format_file_names(paths)}. Name one of them.")
    return paths[0] if paths else None


def find_sibling_file(counts_path: Path, pattern: str) -> Path | None:
    """Return the only file that matches the glob ``pattern`` in the directory of ``counts_path``, if there is one."""
    paths = sorted(counts_path.parent.glob(pattern))
    if len(paths) > 1:
        raise InputError(f"Several files could belong to {counts_path}: {_format_file_names(paths)}. Keep only one.")
    return paths[0] if paths else None


def read_vocabulary(file: InputFile) -> list[str]:
    words = [line.strip() for line in file.text.rstrip().split("\n")]
    if "" in words:
        raise InputError(f"{file.name}, line {words.index('') + 1}: a vocabulary needs a word on every line.")
    return words


def read_ldac_counts(file: InputFile, n_words: int) -> sparse.csr_array:
    """Return the counts, of shape (n_documents, n_words). Empty lines are skipped: an empty document is ``0``."""
    lines = pl.Series([file.text]).str.split("\n").explode().str.strip_chars()
    line_numbers = (lines != "").arg_true().to_numpy() + 1
    lines = lines.filter(lines != "")
    if lines.is_empty():
        raise InputError(f"{file.name} is empty.")

    def make_line_error(document: int, problem: str) -> InputError:
        return InputError(f"{file.name}, line {line_numbers[document]}: {problem}.")

    if (malformed := (~lines.str.contains(_LINE_PATTERN)).arg_true()).len():
        raise make_line_error(malformed[0], "LDA-C needs the number of pairs, then word:count pairs, as in 2 0:4 17:1")
    lengths = lines.str.count_matches(":", literal=True).to_numpy().astype(np.int64)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    number_text = lines.str.replace_all(":", " ", literal=True).str.join(" ").item()
    numbers = np.fromstring(number_text, dtype=np.float64 if "." in number_text else np.int32, sep=" ")
    length_indices = 2 * offsets[:-1] + np.arange(len(lines))
    if (miscounted := np.flatnonzero(numbers[length_indices] != lengths)).size:
        document = int(miscounted[0])
        declared = format_count(int(numbers[length_indices[document]]), "pair")
        raise make_line_error(document, f"the line declares {declared} and has {lengths[document]:,}")
    words, counts = np.delete(numbers, length_indices).reshape(-1, 2).T
    if (unknown := np.flatnonzero(words >= n_words)).size:
        problem = f"word {int(words[unknown[0]])} is outside the vocabulary, whose indices are 0 to {n_words - 1}"
        raise make_line_error(int(np.searchsorted(offsets, unknown[0], side="right")) - 1, problem)
    matrix = sparse.csr_array((counts.astype(np.float32), words.astype(np.int32), offsets), shape=(len(lines), n_words))
    matrix.sum_duplicates()
    return matrix


def _format_file_names(paths: Iterable[Path]) -> str:
    return ", ".join(path.name for path in paths)
