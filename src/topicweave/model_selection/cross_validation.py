"""Cross-validation of a model and the baselines."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from topicweave.corpus.corpus import DocumentsLike
from topicweave.engine.executors.cluster import SchedulerLike
from topicweave.graph.links import LinksLike
from topicweave.inference.cvb0 import MAX_RESPONSIBILITY_BYTES
from topicweave.kernels.simd import round_up_to_lanes
from topicweave.measures.clustering import compute_edge_homophily
from topicweave.model_selection import parameters
from topicweave.model_selection.baselines import CELLS_PER_BLOCK
from topicweave.model_selection.executors.dask import run_on_cluster
from topicweave.model_selection.executors.threads import run_on_folds
from topicweave.model_selection.experiment import Experiment, FoldData
from topicweave.model_selection.grid import Grid, GridPoint, expand_grid, format_grid_value
from topicweave.model_selection.measure_registry import SINGLE_FIT_MEASURES
from topicweave.model_selection.results import Evaluation, summarize_folds
from topicweave.model_selection.scoring import ModelValues, score_baselines, score_model
from topicweave.model_selection.splitters.folds import DocumentValues, FoldsLike
from topicweave.models.admixture import estimate_table_bytes
from topicweave.models.lda.estimator import LDA
from topicweave.models.mixins.engine import clone_without_execution_parameters
from topicweave.recommender.estimator import LinkRecommender
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.memory import get_available_memory
from topicweave.utils.messages import InputError, log_warning
from topicweave.utils.validation import validate_n_jobs

# Upper estimates that include copies: of a fold's texts, tokens and counts, and of a block's scores.
BYTES_PER_COUNT, BYTES_PER_SCORE = 150, 48


def evaluate(
    corpus: DocumentsLike,
    links: LinksLike | None = None,
    model: BaseEstimator | None = None,
    *,
    measures: str | Sequence[str] | None = None,
    folds: FoldsLike = 10,
    cluster: DocumentValues | None = None,
    plain_folds: bool = False,
    time: DocumentValues | None = None,
    random_folds: bool = False,
    gold: DocumentValues | None = None,
    reference: DocumentsLike | None = None,
    top: int = 10,
    all_queries: bool = False,
    random_state: RandomStateLike = 0,
    n_jobs: int | None = None,
    scheduler: SchedulerLike | None = None,
) -> Evaluation:
    """Cross-validate a model, and compare it with the random, TF-IDF, neighbour and LDA baselines.

    Each fold learns its vocabulary and its model only from the training documents and the links among them.

    Parameters
    ----------
    corpus : Corpus, list of texts or count matrix
        The documents to split into folds.
    links : Links or square sparse matrix, optional
        If they come from labels, links are measured among the labelled documents only.
    model : estimator, optional
        By default ``LinkRecommender()`` with links and ``LDA()`` without. It is cloned, not fitted. A model
        with a ``topic_model_`` gives rows for both. Without ``n_components``, every fold uses the default number
        of topics for the whole corpus.
    measures : str or list of str, optional
        Names such as "link_rank" and "npmi", or "all". By default all applicable measures except "stability".
    folds : int, scikit-learn splitter or list of (train, test) row indices, default 10
        A splitter, such as ``StratifiedGroupKFold()``, gets the ``gold`` classes as its ``y`` and the clusters as
        its ``groups``. Folds that split a cluster raise ``InputError``. Only an integer follows ``time``.
    cluster : str or array, optional
        A column of the metadata, or each document's cluster, such as its author. No fold both trains and tests
        on one cluster. The paragraphs of one source document always share a cluster.
    plain_folds : bool, default False
        Allow identical texts in both the training and the held-out set. Clusters still stay together.
    time : str or array, optional
        A column of the metadata, or each document's time. Folds then train on earlier documents and test
        on later ones, and a model that accepts ``times`` receives them.
    random_folds : bool, default False
        Split at random even if ``time`` is set.
    gold : str or array, optional
        A column of the metadata, or each document's true class.
    reference : Corpus, list of texts or count matrix, optional
        An external corpus for coherence, instead of the training documents.
    top : int, default 10
        The rank cutoff of recall, and the number of top words for coherence, diversity and stability.
    all_queries : bool, default False
        Measure links on every held-out document, and not on a sample where a fold has over 2,000 linked ones.
    random_state : int, default 0
        Seeds the folds, and any model that has no seed.
    n_jobs : int, optional
        The number of concurrent fits, by default one per core. The result does not depend on it.
    scheduler : str or distributed.Client, optional
        A Dask cluster that runs the fits, by default the model's, if it has one.

    Returns
    -------
    Evaluation
        Its ``summary`` and ``folds`` are Polars tables, and ``wide()`` has a column for each measure.

    Raises
    ------
    InputError
        If an argument is invalid, or if no fold has the links or words that the measures need.
    """
    options = measures, folds, cluster, plain_folds, time, random_folds, gold, reference, top, all_queries, random_state
    experiment = Experiment(corpus, links, SINGLE_FIT_MEASURES, *options)
    return cross_validate(experiment, prepare_model(experiment, model, {}), {}, n_jobs, scheduler)


def prepare_model(experiment: Experiment, model: BaseEstimator | None, grid: Grid) -> BaseEstimator:
    """Return a seeded, unfitted clone of ``model``, which by default is the model of ``topicweave fit``."""
    if model is None:
        model = LDA() if experiment.links is None else LinkRecommender()
    model = parameters.clone_with_seed(model, experiment.seed)
    return model if "n_components" in grid else parameters.apply_default_topic_count(model, experiment.corpus)


def cross_validate(
    experiment: Experiment, model: BaseEstimator, grid: Grid, n_jobs: int | None, scheduler: SchedulerLike | None
) -> Evaluation:
    """Measure ``model`` at each point of ``grid``, LDA at each ``n_components``, and the other baselines."""
    n_jobs, scheduler = validate_n_jobs(n_jobs), scheduler or parameters.get_nested_parameter(model, "scheduler")
    if parameters.get_nested_parameter(model, "checkpoint") is not None:
        log_warning("Cross-validation runs many fits, and keeps no checkpoint.", "checkpoint_ignored")
    model = parameters.clone_single_threaded(clone_without_execution_parameters(model))
    fits = [(point, parameters.clone_with_parameters(model, point)) for point in expand_grid(grid)]
    points, models = zip(*fits, *_build_lda_baselines(fits, experiment.seed), strict=True)
    jobs: list[Callable[[FoldData], ModelValues]] = [*(partial(score_model, fit) for fit in models), score_baselines]
    work = experiment.prepare_fold, len(experiment.folds), jobs
    if scheduler is None:
        results = run_on_folds(*work, n_jobs, partial(_estimate_max_concurrency, models))
    else:
        results = run_on_cluster(*work, scheduler)
    folds = _build_fold_table(results, grid, [*points, {}], experiment.measures)
    if "link_rank" in experiment.measures and "link_rank" not in folds["measure"]:
        text = "No held-out document has a link to a training document, so links could not be ranked."
        log_warning(text, "no_held_out_links")
    links, classes = experiment.links, experiment.classes
    homophily = None if links is None or classes is None else compute_edge_homophily(links, classes)
    return Evaluation(summarize_folds(folds), folds, homophily)


def _build_fold_table(
    results: list[list[ModelValues]], grid: Grid, points: list[GridPoint], measures: Sequence[str]
) -> pl.DataFrame:
    """Build ``Evaluation.folds`` from ``results[fold][job]``. ``points`` has each job's point, baselines last."""
    n_grid_jobs, rows = len(expand_grid(grid)), []
    model_names = {name for values in results[0][:n_grid_jobs] for name in values}
    for job, point in enumerate(points):
        cells = [format_grid_value(grid, key, point[key]) if key in point else None for key in grid]
        for name in dict.fromkeys(name for fold_results in results for name in fold_results[job]):
            label = f"default {name}" if job >= n_grid_jobs and name in model_names else name
            rows += [
                (label, *cells, measure, fold, float(value))
                for measure in measures
                for fold, fold_results in enumerate(results)
                if not np.isnan(value := fold_results[job].get(name, {}).get(measure, np.nan))
            ]
    if not rows:
        raise InputError("No fold has the links or words that these measures need. Use more documents.")
    return pl.DataFrame(rows, ["model", *grid, "measure", "fold", "value"], orient="row", infer_schema_length=None)


def _build_lda_baselines(fits: list[tuple[GridPoint, BaseEstimator]], seed: int) -> list[tuple[GridPoint, LDA]]:
    """Return a default LDA for each distinct ``n_components`` in ``fits``, unless ``fits`` already contains it."""
    baselines, model_reprs = {}, {repr(model) for _, model in fits}
    for point, model in fits:
        if repr(lda := parameters.build_lda_baseline(model, seed)) not in model_reprs:
            baselines[repr(lda)] = {key: point[key] for key in point if key.endswith("n_components")}, lda
    return list(baselines.values())


def _estimate_max_concurrency(models: Sequence[BaseEstimator], fold: FoldData) -> int:
    """Return how many fits of the largest of ``models`` the available memory can hold."""
    counts = fold.training_corpus.counts
    topic_counts = (parameters.get_nested_parameter(model, "n_components") for model in models)
    n_topics = max([1, *(int(count) for count in topic_counts if isinstance(count, Integral))])
    n_bytes = estimate_table_bytes(counts, n_topics) + BYTES_PER_COUNT * counts.nnz + BYTES_PER_SCORE * CELLS_PER_BLOCK
    n_bytes += min(2 * counts.nnz * round_up_to_lanes(n_topics), MAX_RESPONSIBILITY_BYTES)
    return get_available_memory() // n_bytes
