"""Tests of the replication of the Congressional Bills study."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from support.synthetic_networks import make_planted_corpus

import topicweave as tw
from studies.congressional_bills import grid_search
from studies.congressional_bills.__main__ import main
from studies.congressional_bills.networks import build_network
from studies.congressional_bills.tables import compare_with_reported_k

ROOT = Path(__file__).parents[1]


@pytest.fixture
def planted_bills(monkeypatch, tmp_path):
    planted = make_planted_corpus(n_documents=60)
    (tmp_path / "bills_fulltext").mkdir()
    bills = {"id": [f"b{row}" for row in range(60)], "text": planted.texts}
    bills["label"] = [f"area {label}" for label in planted.labels]
    pl.DataFrame(bills).write_parquet(tmp_path / "bills_fulltext" / "documents.parquet")
    monkeypatch.setenv("TOPICWEAVE_DATA", str(tmp_path))


def test_quick_run_writes_page_and_caches_results(planted_bills, tmp_path, monkeypatch, capsys):
    page = Path(shutil.copy(ROOT / "docs" / "study.md", tmp_path))
    arguments = ["--quick", "--network", "simulated", "--results", str(tmp_path / "results")]
    main([*arguments, "--page", str(page)])
    page_text = page.read_text(encoding="utf-8")
    assert "| Simulated | 60 |" in page_text
    assert "| ALTO | published |" not in page_text
    for name in ("networks", "alpha0", "rho", "coherence"):
        assert f"(study/{name}.png)" in page_text
        assert len(Image.open(tmp_path / "study" / f"{name}.png").getcolors()) > 10

    monkeypatch.setattr(grid_search, "run_grid_searches", lambda *_: pytest.fail("The results were not cached"))
    main(arguments)
    printed = capsys.readouterr().out
    assert "| Simulated | published |" in printed
    assert all(line in page_text for line in printed.splitlines())


def test_loss_at_reported_k_is_paired_by_fold():
    by_point = {(10, 1): [40, 140], (20, 1): [30, 130], (20, 2): [13, 115], (30, 1): [10, 110]}
    rows = [(*point, fold, value) for point, values in by_point.items() for fold, value in enumerate(values)]
    folds = pl.DataFrame(rows, ["K", "setting", "fold", "value"], orient="row")
    assert compare_with_reported_k(folds, True, ".0f") == ["30", "60 ± 50", "64 ± 51", "4 ± 1", "10"]
    assert compare_with_reported_k(folds, False, ".0f") == ["10", "90 ± 50", "80 ± 50", "10 ± 0", "10"]


def test_simulated_network_matches_reported_size(data):
    _, bills, links = build_network("simulated")
    summary = tw.network_summary(links)
    assert (len(bills), summary["labelled_nodes"], summary["annotators"]) == (1588, 1588, 40)
    assert np.isclose(summary["edges"], 38_291, rtol=0.03)


def test_error_names_missing_corpus(planted_bills):
    with pytest.raises(tw.InputError, match=r"TOPICWEAVE_DATA .* bills_alto"):
        main(["--network", "alto"])
