import pytest
from support.browser import browser as browser
from support.commands import CommandResult
from support.labelling_app import make_document_table, open_dispatcher

import topicweave as tw
from topicweave.cli.main import run_command_line
from topicweave.labelling.catalog import DocumentCatalog


@pytest.fixture(scope="session")
def corpus():
    return tw.read_corpus(make_document_table())


@pytest.fixture(scope="session")
def catalog(corpus):
    return DocumentCatalog(corpus, 4, n_jobs=1)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "labels.db"


@pytest.fixture
def dispatcher(catalog, store):
    with open_dispatcher(catalog, store) as dispatcher:
        yield dispatcher


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command in a directory that contains docs.csv."""
    monkeypatch.chdir(tmp_path)
    make_document_table().write_csv("docs.csv")
    return lambda command_line: CommandResult(run_command_line(command_line.split()), *capsys.readouterr())
