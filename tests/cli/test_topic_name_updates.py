"""Tests of naming topics in a saved model, including concurrent updates."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import topicweave as tw
from topicweave.cli.commands.topics import TopicViewOptions, _lock_model, show_topics


def test_blank_rows_of_a_names_file_keep_the_saved_names(fitted_cli):
    Path("first.csv").write_text('topic,name\n0,"Health"\n1,""\n2,""\n')
    Path("second.csv").write_text('topic,name\n0,""\n1,"Trade"\n2," "\n')
    assert fitted_cli("topics model.tw --names first.csv --name 2=Nature").status == 0
    assert fitted_cli("topics model.tw --names second.csv").status == 0
    assert tw.load("model.tw").topic_names_ == ["Health", "Trade", "Nature"]
    assert fitted_cli("topics model.tw --name 0=").status == 0
    assert tw.load("model.tw").topic_names_ == [None, "Trade", "Nature"]


def test_concurrent_commands_keep_every_name(fitted_cli, monkeypatch):
    barrier, load = threading.Barrier(2), tw.load

    def load_and_wait(path):
        """Without a lock both commands pass the barrier with the same model. With one, the wait times out."""
        model = load(path)
        with suppress(threading.BrokenBarrierError):
            barrier.wait(timeout=0.5)
        return model

    def run_topics(entry):
        show_topics(Path("model.tw"), view=TopicViewOptions(), name=[entry])

    monkeypatch.setattr(tw, "load", load_and_wait)
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(run_topics, ["0=Health", "1=Trade"]))
    assert load("model.tw").topic_names_ == ["Health", "Trade", None]


@pytest.mark.parametrize(("entry", "expected_status"), [("0=Health", 0), ("9=Health", 1)])
def test_naming_leaves_no_lock_file(fitted_cli, entry, expected_status):
    expected_paths = set(Path().iterdir())
    assert fitted_cli(f"topics model.tw --name {entry}").status == expected_status
    assert set(Path().iterdir()) == expected_paths


def test_lock_is_exclusive_although_its_file_is_removed(tmp_path):
    (path := tmp_path / "counter").write_text("0")

    def increment_counter(_):
        with _lock_model(path):
            path.write_text(str(int(path.read_text()) + 1))

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(increment_counter, range(200)))
    assert path.read_text() == "200"


@pytest.mark.parametrize("options", ["--name 1=Trade --name 01=Steel", "--names names.csv --name 1=Steel"])
def test_two_names_for_one_topic_are_rejected(fitted_cli, options):
    Path("names.csv").write_text("topic,name\n1,Trade\n")
    fitted_cli(f"topics model.tw {options}").assert_failed_with("Topic 1 is given two names, 'Trade' and 'Steel'")
    assert tw.load("model.tw").topic_names_ == [None] * 3
