"""Texts of several paragraphs, with simulated random labels."""

import numpy as np
import polars as pl

SOURCE_COUNT, PARAGRAPH_COUNT = 90, 4


def make_random_label_table(boilerplate=""):
    """Each text has its own words, so its paragraphs resemble each other. The simulated labels are random."""
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice(list("bcdfghklmnpqrstvwz"), (400, 6))]
    texts = []
    for _ in range(SOURCE_COUNT):
        source_words = rng.choice(words, 15)
        paragraphs = [" ".join(rng.choice(source_words, 20)) for _ in range(PARAGRAPH_COUNT)]
        texts.append("\n\n".join([*paragraphs, boilerplate]))
    rows = np.arange(SOURCE_COUNT)
    areas = [f"area{index}" for index in rng.integers(4, size=SOURCE_COUNT)]
    return pl.DataFrame({"id": rows, "text": texts, "area": areas, "author": rows // 3, "year": 1900 + rows})
