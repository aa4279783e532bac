"""Generators of synthetic input files. No default was tuned on them, and they follow none of topicweave's models."""

from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
lazy from PIL import Image

N_THEMES, N_WORDS, MEDIAN_LENGTH, LINKS_PER_DOCUMENT = 25, 60_000, 80, 3
# The fractions of a document's tokens that come from no theme, and from a second theme.
BACKGROUND_TOKEN_FRACTION, SECONDARY_THEME_FRACTION = 0.35, 0.2
N_SCENES, IMAGE_SHAPE = 4, (240, 320)
N_QUERIES = 20

_SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprstvz", "aeiou")]


def write_texts(directory: Path, n_documents: int) -> None:
    """Write ``documents``, ``links``, ``labels``, ``verdicts``, ``new`` (a tenth as many) and ``queries`` as CSV."""
    rng = np.random.default_rng(n_documents)
    table = _generate_documents(n_documents + max(n_documents // 10, N_QUERIES), rng)
    documents, new = table.head(n_documents), table.slice(n_documents)
    ids, themes = documents["id"], documents["theme"].to_numpy()
    sources, targets = _generate_citations(themes, rng)
    links = pl.DataFrame({"source": ids[sources], "target": ids[targets]})
    cited = links.group_by(id="source").agg(cites=pl.col("target").str.join(";"))
    verdicts = rng.choice(["accept", "reject"], len(links))
    tables = {
        "documents": documents.join(cited, on="id", how="left", maintain_order="left"),
        "new": new,
        "queries": new.head(N_QUERIES),
        "links": links,
        "labels": pl.concat(_generate_labels(ids, themes, annotator, rng) for annotator in "abc"),
        "verdicts": links.with_columns(verdict=verdicts).gather_every(10),
    }
    for name, content in tables.items():
        content.write_csv(directory / f"{name}.csv")


def write_images(directory: Path, n_images: int) -> None:
    """Write JPEG files of striped bands, and list them with captions and classes in three CSV files."""

    rng = np.random.default_rng(n_images)
    n_objects = 3 * N_SCENES
    colours, frequencies = rng.uniform(40, 215, (n_objects, 3)), rng.uniform(-0.6, 0.6, (n_objects, 2))
    coordinates, names, rows = np.indices(IMAGE_SHAPE).T.swapaxes(0, 1), _make_words(np.arange(n_objects)), []
    textures = colours[:, None, None] + 30 * np.sin(coordinates @ frequencies.T).transpose(2, 0, 1)[..., None]
    for image_index in range(n_images + max(n_images // 10, 2)):
        scene = image_index % N_SCENES
        objects = (3 * scene + rng.choice(5, 3, replace=False)) % n_objects
        band_edges = np.sort(rng.integers(IMAGE_SHAPE[0], size=2))
        pixel_rows = np.arange(IMAGE_SHAPE[0])
        pixels = textures[objects[np.searchsorted(band_edges, pixel_rows)], pixel_rows] + rng.normal(
            0, 8, (*IMAGE_SHAPE, 1)
        )
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(directory / f"{image_index}.jpg")
        rows.append((f"{image_index}.jpg", " ".join(names[objects]), f"scene {scene}"))
    table = pl.DataFrame(rows, ["file", "caption", "label"], orient="row")
    new = table.slice(n_images)
    for name, content in {"documents": table.head(n_images), "new": new, "queries": new.head(2)}.items():
        content.write_csv(directory / f"{name}.csv")


def _generate_documents(n_documents: int, rng: np.random.Generator) -> pl.DataFrame:
    """Generate two-paragraph texts of log-normal length. Each theme has a Zipf distribution over shuffled words."""
    themes, secondary_themes = _sample_zipf(N_THEMES, (2, n_documents), 0.7, rng)
    lengths = np.ceil(rng.lognormal(np.log(MEDIAN_LENGTH), 0.8, n_documents)).astype(int)
    token_documents = np.repeat(np.arange(n_documents), lengths)
    draws = rng.random(len(token_documents))
    origins = np.select(
        [draws < BACKGROUND_TOKEN_FRACTION, draws < BACKGROUND_TOKEN_FRACTION + SECONDARY_THEME_FRACTION],
        [N_THEMES, secondary_themes[token_documents]],
        themes[token_documents],
    )
    word_orders = rng.permuted(np.tile(np.arange(N_WORDS), (N_THEMES + 1, 1)), axis=1)
    words = _make_words(word_orders[origins, _sample_zipf(N_WORDS, len(token_documents), 1.15, rng)])
    tokens = pl.DataFrame({"document": token_documents, "word": words, "paragraph": draws * 100 % 1 < 0.5})
    paragraphs = tokens.group_by("document", "paragraph", maintain_order=True).agg(pl.col("word").str.join(" "))
    texts = paragraphs.group_by("document", maintain_order=True).agg(pl.col("word").str.join(".\n\n"))["word"]
    days = rng.triangular(0, 7000, 7300, n_documents)
    return pl.DataFrame(
        {
            "id": [f"d{row}" for row in range(n_documents)],
            "text": texts,
            "date": [date(2000, 1, 1) + timedelta(day) for day in days],
            "theme": themes,
        }
    )


def _generate_citations(themes: NDArray[np.intp], rng: np.random.Generator) -> tuple[NDArray[np.intp], ...]:
    """Return (sources, targets). Most links stay within a theme, whose first documents are hubs."""
    sources = rng.integers(len(themes), size=LINKS_PER_DOCUMENT * len(themes))
    target_themes = np.where(rng.random(len(sources)) < 0.85, themes[sources], rng.choice(themes, len(sources)))
    sizes = np.bincount(themes)
    positions = (np.cumsum(sizes) - sizes)[target_themes] + (
        sizes[target_themes] * rng.random(len(sources)) ** 3
    ).astype(int)
    return sources, np.argsort(themes, kind="stable")[positions]


def _generate_labels(
    ids: pl.Series, themes: NDArray[np.intp], annotator: str, rng: np.random.Generator
) -> pl.DataFrame:
    """Simulate an annotator who labels half of the documents, a tenth of them at random."""
    labels = np.where(rng.random(len(ids)) < 0.9, themes, rng.permutation(themes))
    table = pl.DataFrame({"document": ids, "annotator": annotator, "label": _make_words(labels)})
    return table.filter(rng.random(len(ids)) < 0.5)


def _sample_zipf(
    n_ranks: int, shape: int | tuple[int, ...], exponent: float, rng: np.random.Generator
) -> NDArray[np.intp]:
    weights = np.arange(1, n_ranks + 1) ** -exponent
    return rng.choice(n_ranks, shape, p=weights / weights.sum())


def _make_words(numbers: NDArray[np.intp]) -> pl.Series:
    """Map integers to distinct three-syllable words."""
    syllables, base = pl.Series(_SYLLABLES), len(_SYLLABLES)
    return syllables[numbers % base] + syllables[numbers // base % base] + syllables[numbers // base**2]
