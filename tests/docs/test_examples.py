"""Run the manual's examples. The blocks of one page run in order, in a separate working directory.

``<!-- not run: REASON -->`` above a block skips it, and ``# not run: REASON`` after a command skips that command.
"""

import glob
import os
import re
import shlex

import pytest
from support.manual_pages import PAGES, extract_examples, list_code_languages

from topicweave.cli.main import run_command_line

PAGES_WITH_EXAMPLES = [page for page in PAGES if extract_examples(page)]


def run_commands(code):
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if not words or re.search(r"# not run: \S", line):
            continue
        if words[0] == "cd":
            os.chdir(words[1])
            continue
        assert words[0] == "topicweave", f"Mark this as not run, with the reason: {line}"
        raw_words = line.split()  # Quoted words keep their quotes here, so only unquoted patterns are expanded.
        arguments = []
        for word in words[1:]:
            arguments += sorted(glob.glob(word)) if "*" in word and word in raw_words else [word]  # noqa: PTH207
        assert run_command_line(arguments) == 0, line


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
@pytest.mark.usefixtures("example_working_directory")
def test_examples_run(page):
    namespace = {}
    for language, code, line_offset in extract_examples(page):
        if language == "sh":
            run_commands(code)
        else:  # The padding makes a traceback show the line numbers of the page.
            exec(compile("\n" * line_offset + code, page, "exec"), namespace)


def test_code_blocks_use_only_known_languages():
    assert set().union(*map(list_code_languages, PAGES)) <= {"sh", "python", "text", "json", "toml", "mermaid"}
