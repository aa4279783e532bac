import tempfile

import numpy as np
import polars as pl
import pytest
from support.commands import CommandResult

from topicweave.cli.main import run_command_line
from topicweave.corpus.bag_of_words import convert_counts_to_texts
from topicweave.datasets.synthetic import make_planted_network
from topicweave.io import disk_arrays
from topicweave.readers.tables import chunked


@pytest.fixture
def small_blocks(monkeypatch):
    """Small inputs then cross many of the boundaries that large ones do."""
    monkeypatch.setattr(disk_arrays, "ENTRIES_PER_BLOCK", 2000)
    monkeypatch.setattr(chunked, "BYTES_PER_CHUNK", 8000)


@pytest.fixture
def scratch_directory(tmp_path, monkeypatch):
    """Redirect temporary files to an empty directory."""
    directory = tmp_path / "scratch"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return directory


@pytest.fixture(scope="session")
def network():
    return make_planted_network(300, n_words=400, n_topics=4, length=40, n_links=900, random_state=0)


@pytest.fixture(scope="session")
def documents(network):
    return pl.DataFrame(
        {
            "id": [f"d{row}" for row in range(300)],
            "text": convert_counts_to_texts(network.corpus.counts, network.corpus.vocabulary),
            "year": 1990 + np.arange(300) // 10,
            "label": [f"area {topic}" for topic in network.proportions.argmax(axis=1)],
        }
    )


@pytest.fixture
def input_directory(tmp_path, monkeypatch, network, documents):
    """Change to a directory with docs.csv, its shards in parts/, and links.csv."""
    monkeypatch.chdir(tmp_path)
    documents.write_csv("docs.csv")
    (tmp_path / "parts").mkdir()
    for index, shard in enumerate(documents.iter_slices(25)):
        shard.write_parquet(f"parts/part-{index}.parquet")
    sources, targets = network.links.directed.nonzero()
    pl.DataFrame({"source": documents["id"][sources], "target": documents["id"][targets]}).write_csv("links.csv")
    return tmp_path


@pytest.fixture
def cli(input_directory, capsys):
    return lambda line: CommandResult(run_command_line(line.split()), *capsys.readouterr())
