"""Benchmark of captioning on Corel, of scene classification, and of the speed of Corr-LDA and feature extraction."""

import io
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import average_precision_score
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.harness import corpora, tables
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.timing import PROGRAM, measure_call, measure_median_seconds
from topicweave import GMLDA, CorrLDA, GMMixture, SceneModel, read_corpus, read_images
from topicweave.engine.executors.threads import ThreadPool, resolve_thread_count
from topicweave.models.caption.features import extract_region_features
from topicweave.models.scene.features import build_codebook, extract_visual_words

PEERS = ()

MODELS = {"Corr-LDA": CorrLDA, "GM-LDA": GMLDA, "GM-Mixture": GMMixture}
TOPIC_COUNTS, N_SEEDS, WORDS_PER_IMAGE = (20, 50, 200, 500, 1000), 3, 5
TIMED_TOPIC_COUNT, SHORT_FIT_ITERATIONS, LONG_FIT_ITERATIONS, N_REPEATS = 200, 2, 22, 3
PUBLISHED_SETTINGS = {"tempering": 1, "whiten": False}


class CaptionedImages(NamedTuple):
    """Region features of shape (n_regions, n_features) per image, and caption counts of shape (n_images, n_words)."""

    regions: list[np.ndarray]
    captions: np.ndarray


def run_benchmark(quick: bool) -> BenchmarkResult:
    seeds, (train, test) = range(1 if quick else N_SEEDS), load_corel()
    sections = (
        benchmark_captions(train, test, seeds, TOPIC_COUNTS[:3] if quick else TOPIC_COUNTS),
        benchmark_scenes(seeds),
        benchmark_iteration_speed(train, 1 if quick else N_REPEATS),
        benchmark_feature_speed(1 if quick else N_REPEATS),
    )
    targets = [target for _, section_targets in sections for target in section_targets]
    return BenchmarkResult([table for table, _ in sections], targets)


def load_corel() -> tuple[CaptionedImages, CaptionedImages]:
    directory = corpora.get_data_path("corel5k")
    corpus = read_corpus(directory / "captions.ldac.gz", vocabulary=directory / "caption_vocab.txt")
    with np.load(directory / "regions_derived.npz") as file:
        regions = np.split(file["features"], np.searchsorted(file["document"], np.arange(1, len(corpus))))
    splits = (np.flatnonzero(corpus.metadata["split"] == name) for name in ("train", "test"))
    train, test = (CaptionedImages([regions[row] for row in rows], corpus.counts[rows].toarray()) for rows in splits)
    return train, test


def compute_caption_measures(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the perplexity, the macro-averaged F1 and the mean average precision of the test captions."""
    perplexity = np.exp(-(truth * np.log(probabilities)).sum() / truth.sum())
    predicted = np.zeros(truth.shape, bool)
    np.put_along_axis(predicted, np.argsort(-probabilities, kind="stable")[:, :WORDS_PER_IMAGE], True, axis=1)
    is_test_word = truth.any(axis=0)
    predicted, relevant = predicted[:, is_test_word], truth[:, is_test_word] > 0
    hits = (predicted & relevant).sum(axis=0)
    precision, recall = (hits / np.maximum(predicted.sum(axis=0), 1)).mean(), (hits / relevant.sum(axis=0)).mean()
    f1 = 2 * precision * recall / (precision + recall)
    return np.array([perplexity, f1, average_precision_score(relevant, probabilities[:, is_test_word])])


def benchmark_captions(
    train: CaptionedImages, test: CaptionedImages, seeds: range, topic_counts: tuple[int, ...]
) -> tuple[str, list[Target]]:
    def measure_model(model: BaseEstimator) -> np.ndarray:
        seconds = measure_call(partial(model.fit, *train))[1]
        return np.append(compute_caption_measures(model.predict_proba(test.regions), test.captions), seconds)

    def format_cell(measures: np.ndarray) -> str:
        seconds = f" / {measures[3]:.1f} s" if len(measures) > 3 else ""
        return "{:.1f} / {:.3f} / {:.3f}".format(*measures) + seconds

    warm_up_model = CorrLDA(2, random_state=0).fit(train.regions[:50], train.captions[:50])
    warm_up_model.transform(test.regions[:1])  # Compiles the kernels.
    defaults = {
        name: np.mean([measure_model(model_class(random_state=seed)) for seed in seeds], axis=0)
        for name, model_class in MODELS.items()
    }
    rows = [["Default K", *map(format_cell, defaults.values())]]
    rows += [
        [
            f"K = {n_topics:,}",
            *(format_cell(measure_model(model_class(n_topics, random_state=0))) for model_class in MODELS.values()),
        ]
        for n_topics in topic_counts
    ]
    as_published = (
        format_cell(measure_model(model_class(TIMED_TOPIC_COUNT, random_state=0, **PUBLISHED_SETTINGS)))
        for model_class in MODELS.values()
    )
    rows.append([f"K = {TIMED_TOPIC_COUNT}, not tempered or whitened", *as_published])
    frequencies = np.tile(normalize([train.captions.sum(axis=0) + 0.5], "l1"), (len(test.regions), 1))
    baselines = [
        ["Word frequencies", format_cell(compute_caption_measures(frequencies, test.captions))],
        [
            f"GaussianMixture, K = {TIMED_TOPIC_COUNT}, words fitted afterwards",
            format_cell(compute_caption_measures(predict_two_stage_baseline(train, test), test.captions)),
        ],
    ]
    targets = [
        Target("corel5k: Corr-LDA's caption perplexity", defaults["Corr-LDA"][0], "at most", 70, "{:.1f}"),
        Target("corel5k: Corr-LDA's F1", defaults["Corr-LDA"][1], "at least", 0.10, "{:.3f}"),
    ]
    header = "Perplexity / F1 / MAP"
    model_table = tables.format_table([f"{header} / fit", *MODELS], rows)
    return f"{model_table}\n\n{tables.format_table(['Baseline', header], baselines)}", targets


def predict_two_stage_baseline(train: CaptionedImages, test: CaptionedImages) -> np.ndarray:
    """Fit a Gaussian mixture to the regions and then word distributions to its components, and predict captions."""
    scaler = StandardScaler().fit(np.concatenate(train.regions))
    mixture = _fit_gaussian_mixture(scaler.transform(np.concatenate(train.regions)), 30)

    def compute_responsibilities(regions: list[np.ndarray]) -> np.ndarray:
        responsibilities = mixture.predict_proba(scaler.transform(np.concatenate(regions)))
        by_image = np.split(responsibilities, np.cumsum([len(image) for image in regions])[:-1])
        return np.array([image_rows.mean(axis=0) if len(image_rows) else mixture.weights_ for image_rows in by_image])

    train_responsibilities, word_frequencies = (
        compute_responsibilities(train.regions),
        normalize([train.captions.sum(axis=0) + 0.5], "l1"),
    )
    component_words = np.repeat(word_frequencies, TIMED_TOPIC_COUNT, axis=0)
    for _ in range(3):  # EM, with a latent mixture component for each caption word.
        component_words = normalize(
            component_words * (train_responsibilities.T @ (train.captions / (train_responsibilities @ component_words)))
            + 3 * word_frequencies,
            "l1",
        )
    return compute_responsibilities(test.regions) @ component_words


def benchmark_scenes(seeds: range) -> tuple[str, list[Target]]:
    corpus = read_corpus(corpora.get_data_path("labelme"))
    train, test = (corpus[(corpus.metadata["split"] == name).to_numpy()] for name in ("train", "test"))
    train_labels, test_labels = train.metadata["label"].to_numpy(), test.metadata["label"].to_numpy()

    def evaluate_on_labelme(decision: str, seed: int) -> tuple[float, float]:
        model, seconds = measure_call(lambda: SceneModel(decision=decision, random_state=seed).fit(train, train_labels))
        return model.score(test, test_labels), seconds

    SceneModel(2, max_iter=2).fit(train, train_labels)  # Compiles the kernels.
    results = {
        (name, decision): np.mean([measure(decision, seed) for seed in seeds], axis=0)
        for name, measure in (("labelme", evaluate_on_labelme), ("scenes13", evaluate_on_scenes13))
        for decision in ("discriminative", "generative")
    }
    rows = [
        [name, f"SceneModel, {decision}", f"{accuracy:.3f}", tables.format_seconds(seconds)]
        for (name, decision), (accuracy, seconds) in results.items()
    ]
    root_frequencies = [np.sqrt(normalize(subset.counts.toarray(), "l1")) for subset in (train, test)]
    logistic = LogisticRegressionCV(alphas=[1, 0.1, 0.01, 0.001], scoring="accuracy", max_iter=1000)
    baselines = {
        "Naive Bayes": MultinomialNB().fit(train.counts, train_labels).score(test.counts, test_labels),
        "Logistic regression on root frequencies": logistic.fit(root_frequencies[0], train_labels).score(
            root_frequencies[1], test_labels
        ),
    }
    rows[2:2] = [["labelme", name, f"{accuracy:.3f}", ""] for name, accuracy in baselines.items()]
    targets = [
        Target(f"{name}: SceneModel's accuracy", results[name, "discriminative"][0], "at least", bound, "{:.3f}")
        for name, bound in (("labelme", 0.75), ("scenes13", 0.60))
    ]
    return tables.format_grouped_table(["Corpus", "System", "Accuracy", "Seconds to fit"], rows), targets


def evaluate_on_scenes13(decision: str, seed: int) -> tuple[float, float]:
    """Return the test accuracy through the command line, and the wall time of the whole ``fit`` command."""
    images = corpora.get_data_path("scenes13")
    table = pl.read_parquet(images / "documents.parquet")
    with tempfile.TemporaryDirectory() as directory:

        def run_command(line: str) -> str:
            command = [PROGRAM, *line.split(), "--image-folder", str(images)]
            return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True).stdout

        table.filter(split="train").select("file", "label").write_csv(Path(directory, "train.csv"))
        table.filter(split="test").select("file").write_csv(Path(directory, "test.csv"))
        seconds = measure_call(
            lambda: run_command(f"fit train.csv --model scene --decision {decision} --seed {seed} --out m.tw")
        )[1]
        predictions = pl.read_csv(io.StringIO(run_command("annotate m.tw test.csv")))
    return float(np.mean(predictions["label"].to_numpy() == table.filter(split="test")["label"].to_numpy())), seconds


def benchmark_iteration_speed(train: CaptionedImages, n_repeats: int) -> tuple[str, list[Target]]:
    """Time one iteration as the difference between a long and a short fit, which cancels the setup cost."""
    standardized = StandardScaler().fit_transform(np.concatenate(train.regions))
    settings: dict[str, Any] = {
        "tempering": 0.5,
        "doc_topic_prior": 0.1,
        "topic_word_prior": 0.01,
        "tol": 0,
        "random_state": 0,
    }
    fits: dict[str, Callable[[int], object]] = {
        "CorrLDA": lambda n: CorrLDA(TIMED_TOPIC_COUNT, max_iter=n, **settings).fit(*train),
        "GaussianMixture, float64": partial(_fit_gaussian_mixture, standardized.astype(np.float64)),
        "GaussianMixture, float32": partial(_fit_gaussian_mixture, standardized.astype(np.float32)),
    }

    def measure_iteration(fit: Callable[[int], object]) -> float:
        short_seconds, long_seconds = (
            measure_call(partial(fit, n))[1] for n in (SHORT_FIT_ITERATIONS, LONG_FIT_ITERATIONS)
        )
        return (long_seconds - short_seconds) / (LONG_FIT_ITERATIONS - SHORT_FIT_ITERATIONS)

    medians = measure_median_seconds({name: partial(measure_iteration, fit) for name, fit in fits.items()}, n_repeats)
    ratios = {name: seconds / medians["CorrLDA"] for name, seconds in medians.items()}
    rows = [[name, f"{1000 * seconds:.0f}"] for name, seconds in medians.items()]
    speedup = min(ratio for name, ratio in ratios.items() if name != "CorrLDA")
    target = Target("Corr-LDA: speedup per iteration over GaussianMixture", speedup, "at least", 2, "{:.1f}")
    return tables.format_table([f"corel5k, K = {TIMED_TOPIC_COUNT}", "Milliseconds per iteration"], rows), [target]


def benchmark_feature_speed(n_repeats: int) -> tuple[str, list[Target]]:
    images, n_cores = read_images(corpora.get_data_path("scenes13/images"))[::2], resolve_thread_count(None)
    with ThreadPool() as threads:
        codebook = build_codebook(images, SceneModel().codebook_size, 0, threads)
    jobs = {
        "Regions": partial(extract_region_features, images, CorrLDA().n_regions),
        "Visual words": partial(extract_visual_words, images, codebook),
    }

    def measure_job(job: Callable[[ThreadPool], object], n_threads: int) -> float:
        with ThreadPool(n_threads) as threads:
            return measure_call(partial(job, threads))[1]

    rows, targets = [], []
    for name, job in jobs.items():
        seconds = measure_median_seconds(
            {"one": partial(measure_job, job, 1), "all": partial(measure_job, job, n_cores)}, n_repeats
        )
        rows.append([name, *(f"{len(images) / job_seconds:,.0f}" for job_seconds in seconds.values())])
        speedup = seconds["one"] / seconds["all"]
        targets.append(Target(f"{name}: speedup on {n_cores} cores", speedup, "at least", 0.7 * n_cores, "{:.1f}"))
    return tables.format_table(["scenes13, images per second", "One thread", f"{n_cores} threads"], rows), targets


def _fit_gaussian_mixture(features: np.ndarray, n_iterations: int) -> GaussianMixture:
    mixture = GaussianMixture(
        TIMED_TOPIC_COUNT,
        covariance_type="diag",
        reg_covar=1e-3,
        tol=0,
        max_iter=n_iterations,
        init_params="k-means++",
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(features)
