"""Tests of the benchmarks' targets and of their record in the docs."""

import shutil

import pytest

from benchmarks.harness.tables import BENCHMARKS_PAGE
from benchmarks.harness.targets import TARGETS_FILENAME, Target, read_target_rows, record_targets, summarize_targets
from benchmarks.links import recommender
from benchmarks.peers import gensim


@pytest.mark.parametrize(("peer_rank", "expected_result"), [(None, "not measured"), (20, "missed"), (40, "met")])
def test_peer_target_uses_only_measured_peer_rank(peer_rank, expected_result):
    ranks = {recommender.TOPICWEAVE: 10, recommender.R_LDA: peer_rank}
    systems = {name: recommender.RankingResult(rank, 0.5, 0.5, 1) for name, rank in ranks.items() if rank}
    targets = recommender.build_r_targets(dict.fromkeys(("cora", "webkb"), systems))
    assert [target.format_cells()[-1] for target in targets] == [expected_result] * 2


def test_page_summary_matches_recorded_targets():
    rows = read_target_rows(BENCHMARKS_PAGE.with_name(TARGETS_FILENAME))
    assert summarize_targets(rows) in BENCHMARKS_PAGE.read_text(encoding="utf-8")


def test_record_targets_replaces_rows_of_one_benchmark(tmp_path):
    page, csv_path = tmp_path / "page.md", tmp_path / TARGETS_FILENAME
    page.write_text("<!-- summary --><!-- /summary -->")
    shutil.copy(BENCHMARKS_PAGE.with_name(TARGETS_FILENAME), csv_path)
    other_rows = [row for row in read_target_rows(csv_path) if row[0] != "lsi"]

    record_targets("lsi", [Target("Speedup", 1, "at least", 2), Target("Peer ratio", None, "under", 1)], page)

    rows = read_target_rows(csv_path)
    assert [row for row in rows if row[0] != "lsi"] == other_rows
    assert [row[-1] for row in rows if row[0] == "lsi"] == ["missed", "not measured"]
    assert "| lsi | Speedup | at least 2.00 | 1.00 |" in page.read_text(encoding="utf-8")
    assert "| lsi | Peer ratio | under 1.00 | not measured |" in page.read_text(encoding="utf-8")


def test_gensim_is_skipped_without_interpreter(monkeypatch):
    monkeypatch.delenv(gensim.INTERPRETER_VARIABLE, raising=False)
    assert gensim.PEER.find_version() is None
    assert gensim.INTERPRETER_VARIABLE in gensim.PEER.install_hint
