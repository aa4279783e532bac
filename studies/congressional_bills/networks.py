"""Construction of the study's four label networks."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

import topicweave as tw

NETWORK_TITLES = {
    "agendas-1": "Agendas, δ = 1",
    "agendas-2": "Agendas, δ = 2",
    "alto": "ALTO",
    "simulated": "Simulated",
}
N_BILLS, N_ANNOTATORS, N_EXTRA_BILLS, MISTAKE_RATE = 1588, 40, 20, 0.1
# The probability of using an area's standard name. It was chosen only to match the report's edge count.
COMMON_NAME_RATE = 0.58


class Network(NamedTuple):
    title: str
    bills: tw.Corpus
    links: tw.Links


def get_data_path(name: str) -> Path:
    directory = os.environ.get("TOPICWEAVE_DATA")
    if not directory or not (path := Path(directory, name)).exists():
        raise tw.InputError(f"Set TOPICWEAVE_DATA to the directory that contains {name}. See docs/study.md.")
    return path


def read_bills(name: str) -> tw.Corpus:
    return tw.read_corpus(get_data_path(f"{name}/documents.parquet"), text="text", id="id")


def simulate_labels(bills: tw.Corpus) -> list[tuple[str, str, str]]:
    """Return simulated (document, annotator, label) rows: noisy policy areas, often under a private name."""
    rng = np.random.default_rng(0)
    areas, area_of_bill = np.unique(bills.metadata["label"].to_list(), return_inverse=True)
    labels = []
    for annotator, assigned_rows in enumerate(np.array_split(rng.permutation(len(bills)), N_ANNOTATORS)):
        rows = np.union1d(assigned_rows, rng.choice(len(bills), N_EXTRA_BILLS, replace=False))
        is_mistaken = rng.random(len(rows)) < MISTAKE_RATE
        perceived_areas = np.where(is_mistaken, rng.choice(area_of_bill, len(rows)), area_of_bill[rows])
        is_common = rng.random(len(areas)) < COMMON_NAME_RATE
        names = np.where(is_common, areas, np.strings.add(areas, f" {annotator}")).tolist()
        labels += [
            (bills.ids[row], f"simulated {annotator}", names[area])
            for row, area in zip(rows, perceived_areas, strict=True)
        ]
    return labels


def build_network(name: str) -> Network:
    """Read or simulate the labels of the network ``name``, a key of ``NETWORK_TITLES``, and link its bills."""
    source: Path | list[str] | list[tuple[str, str, str]]
    min_annotators = None
    if name == "simulated":
        all_bills = read_bills("bills_fulltext")
        subset = all_bills[np.sort(np.random.default_rng(0).permutation(len(all_bills))[:N_BILLS])]
        assert subset.texts is not None
        # A subset keeps the vocabulary of the full corpus, so tokenize it again.
        bills = tw.Corpus.from_texts(subset.texts, ids=subset.ids, metadata=subset.metadata)
        source = simulate_labels(bills)
    elif name == "alto":
        bills, source = read_bills("bills_alto"), get_data_path("bills_alto/labels.csv")
    else:
        bills, source = read_bills("bills_agendas"), ["label", "crs_label"]
        min_annotators = int(name.removeprefix("agendas-"))
    links = tw.Links.from_labels(source, bills, min_annotators=min_annotators, separator="none")
    return Network(NETWORK_TITLES[name], bills, links)
