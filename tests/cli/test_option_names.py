"""Tests of the translation of Python parameter names in messages to command-line options."""

import ast
import re
from pathlib import Path

import pytest

import topicweave as tw
from topicweave.cli.main import list_option_names
from topicweave.cli.option_names import OPTION_BY_PARAMETER, PARAMETER_PATTERN, translate_parameter_names

PACKAGE_DIRECTORY = Path(tw.__file__).parent
#: Names in messages that deliberately have no option, because only a Python caller can get those messages.
PYTHON_ONLY_NAMES = {
    *("sources", "targets", "corpus", "known", "captions", "offsets", "save"),  # Links and estimators
    *("scores", "truth", "window", "top_words", "topic_words", "counts", "n_folds"),  # measures and splitters
    *("folder", "url", "cache"),  # datasets
}
# Matches an option, unless it is a CSS property or is part of a complete command such as "topicweave label --port".
OPTION_PATTERN = re.compile(r"topicweave \w+ --[a-z-]+|(--[a-z-]++)(?!:)")


def iter_message_strings(path):
    """Yield the string literals of a module, other than docstrings. An f-string's fields become ``{}``."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    skipped = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            skipped.update(node.values)
            yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in skipped:
            yield node.value


@pytest.fixture(scope="module")
def library_strings():
    paths = [path for path in PACKAGE_DIRECTORY.rglob("*.py") if not path.is_relative_to(PACKAGE_DIRECTORY / "cli")]
    return [(path.name, text) for path in paths for text in iter_message_strings(path)]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Raise `max_iter`.", "Raise --max-iter."),
        ("`n_components` or `random_state`", "--topics or --seed"),
        ("`drop_unknown=True`", "--drop-unknown"),
        ("`stream=False`", "--no-stream"),
        ("`min_df=2`", "--min-df 2"),
        ("`language='german'`", "--language german"),
        ("`language=None`", "--language none"),
        ("`slices='5 years'`", "--slices '5 years'"),
        ("`from_labels(ignore)`", "--ignore-label"),
        ("`stem=False`", "`stem=False`"),
        ("`no_such_parameter`", "`no_such_parameter`"),
        ("max_iter", "max_iter"),
    ],
)
def test_translates_parameter_names(message, expected):
    assert translate_parameter_names(message, list_option_names()) == expected


def test_every_mapped_option_exists():
    assert set(OPTION_BY_PARAMETER.values()) <= list_option_names()


def test_every_parameter_in_a_message_has_an_option_or_is_python_only(library_strings):
    translations = [(name, translate_parameter_names(text, list_option_names())) for name, text in library_strings]
    untranslated = {(name, match[1]) for name, text in translations for match in PARAMETER_PATTERN.finditer(text)}
    assert any("--max-iter" in text for _, text in translations)
    assert {(name, parameter) for name, parameter in untranslated if parameter not in PYTHON_ONLY_NAMES} == set()


def test_library_messages_name_no_option(library_strings):
    options = list_option_names()
    offending = [(name, text) for name, text in library_strings if options & set(OPTION_PATTERN.findall(text))]
    assert offending == []


def test_error_of_command_names_option(cli):
    result = cli("fit docs.csv --topics 0 --out model.tw")
    result.assert_failed_with("--topics")
    assert "n_components" not in result.stderr
