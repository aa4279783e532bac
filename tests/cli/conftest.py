"""Fixtures that run commands in process, in a temporary directory."""

import pytest
from support.commands import DOCUMENTS_CSV, LINKS_CSV, CommandResult

from topicweave.cli.main import run_command_line


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """A function that runs a command in a directory that contains docs.csv and links.csv."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs.csv").write_text(DOCUMENTS_CSV)
    (tmp_path / "links.csv").write_text(LINKS_CSV)

    def run_command(command_line, *extra_arguments):
        status = run_command_line([*command_line.split(), *map(str, extra_arguments)])
        return CommandResult(status, *capsys.readouterr())

    return run_command


@pytest.fixture
def fitted_cli(cli):
    """``cli``, with a recommender fitted to those files in model.tw."""
    assert cli("fit docs.csv --links links.csv --topics 3 --out model.tw").status == 0
    return cli
