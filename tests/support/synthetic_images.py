"""Synthetic data for the image models: captioned regions and scenes with planted parameters, and image files."""

import itertools
from typing import NamedTuple

import numpy as np
from PIL import Image

from support.synthetic_networks import make_word

COLOURS = {"sky": (90, 150, 240), "grass": (40, 160, 50), "sand": (230, 200, 120), "brick": (170, 40, 40)}
PATTERNS = ("bars", "rails", "checks")


class PlantedCaptions(NamedTuple):
    regions: list
    counts: np.ndarray
    means: np.ndarray
    standard_deviations: np.ndarray
    topics: np.ndarray
    region_topics: list

    @property
    def texts(self):
        words = np.array([make_word(column) for column in range(self.counts.shape[1])])
        return [" ".join(np.repeat(words, row)) for row in self.counts]


def make_planted_captions(model_name="CorrLDA", n_images=60, n_topics=4, n_words=12, n_features=3, length=4, seed=0):
    """Sample images from the generative process of ``model_name``. Feature i has the scale 10**i."""
    rng = np.random.default_rng(seed)
    feature_scales = 10.0 ** np.arange(n_features)
    means = (rng.normal(0, 4, (n_topics, n_features)) + 7) * feature_scales
    deviations = rng.uniform(0.4, 0.8, means.shape) * feature_scales
    topics = rng.dirichlet(np.full(n_words, 0.1), n_topics)
    regions, counts, region_topics = [], [], []
    for _ in range(n_images):
        theta = (
            np.eye(n_topics)[rng.integers(n_topics)] if model_name == "GMMixture" else rng.dirichlet([0.3] * n_topics)
        )
        region_topics.append(z := rng.choice(n_topics, rng.integers(3, 9), p=theta))
        regions.append(rng.normal(means[z], deviations[z]))
        word_topic_probabilities = np.bincount(z, minlength=n_topics) / len(z) if model_name == "CorrLDA" else theta
        counts.append(rng.multinomial(length, word_topic_probabilities @ topics))
    return PlantedCaptions(regions, np.array(counts), means, deviations, topics, region_topics)


def make_planted_scenes(n_images=90, length=150, seed=0):
    """Return the counts, class labels, topics and class priors of a sample from the scene model."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(40, 0.05), 4)
    priors = np.array([[4, 0.5, 0.5, 1], [0.5, 4, 1, 0.5], [0.5, 0.5, 3, 3]])
    classes = np.arange(n_images) % 3
    counts = np.array([rng.multinomial(length, rng.dirichlet(priors[label]) @ topics) for label in classes])
    return counts, classes, topics, priors


def draw_two_band_image(top, bottom, rng, size=(60, 48)):
    """Draw a noisy image with two horizontal bands, whose colours are keys of ``COLOURS``."""
    pixels = np.empty((size[1], size[0], 3))
    horizon = int(size[1] * rng.uniform(0.4, 0.6))
    pixels[:horizon], pixels[horizon:] = COLOURS[top], COLOURS[bottom]
    pixels += rng.normal(0, 6, 3) + rng.normal(0, 4, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def draw_pattern_image(name, rng):
    """Draw a noisy grey image of one of ``PATTERNS``, with a random period and phase."""
    y, x = np.indices((64, 64)) * rng.uniform(0.6, 0.9) + rng.uniform(0, 6)
    waves = {"bars": np.sin(x), "rails": np.sin(y), "checks": np.sin(x) * np.sin(y)}[name]
    return Image.fromarray((128 + 90 * waves + rng.normal(0, 5, waves.shape)).clip(0, 255).astype(np.uint8))


def write_two_band_images(directory, repeats=3, seed=0):
    """Write an image and a caption file for every ordered pair of colours, and return their table as a list of rows."""
    rng, rows = np.random.default_rng(seed), []
    directory.mkdir(parents=True)
    for top, bottom in itertools.permutations(COLOURS, 2):
        for repeat in range(repeats):
            path = directory / f"{top}-{bottom}-{repeat}.png"
            draw_two_band_image(top, bottom, rng).save(path)
            path.with_suffix(".txt").write_text(f"{top} {bottom}")
            rows.append({"file": f"{directory.name}/{path.name}", "caption": f"{top} {bottom}", "top": top})
    return rows


def write_pattern_images(directory, repeats=3, seed=0):
    """Write a subdirectory of images for each of ``PATTERNS``."""
    rng = np.random.default_rng(seed)
    for name in PATTERNS:
        (directory / name).mkdir(parents=True)
        for repeat in range(repeats):
            draw_pattern_image(name, rng).save(directory / name / f"{repeat}.png")
