"""Running the engine with an estimator's ``batch_size``, ``checkpoint`` and ``scheduler``."""

import copy
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path
from typing import Self

from sklearn.base import BaseEstimator, clone

from topicweave.engine.checkpoint import Checkpoint, read_checkpoint_header
from topicweave.engine.executors.cluster import connect_client
from topicweave.engine.executors.threads import ThreadExecutor, ThreadPool
from topicweave.engine.fingerprint import compute_fingerprint
from topicweave.engine.loop import FitResult, run_fit_loop
from topicweave.engine.protocol import Model
from topicweave.io.files import PathLike
from topicweave.models.persistence.serialization import EXECUTION_PARAMETERS
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.messages import format_count, log_warning, report_progress
from topicweave.utils.validation import make_parameter_error, resolve_seed, validate_integer, validate_number
from topicweave.utils.version import __version__
lazy from topicweave.engine.executors.dask import fit_on_cluster


class ScalableEstimator(BaseEstimator):
    """An estimator that runs the engine. A parameter that its ``__init__`` lacks has the default given here."""

    max_iter: int
    tol: float
    random_state: RandomStateLike
    batch_size: int | None = None
    checkpoint: PathLike | None = None
    scheduler: object = None

    def __sklearn_clone__(self) -> Self:
        # A Dask client cannot be copied, so clones share it.
        if self.scheduler is None:
            return super().__sklearn_clone__()
        return copy.copy(self).set_params(scheduler=None).__sklearn_clone__().set_params(scheduler=self.scheduler)

    def __getstate__(self) -> dict[str, object]:
        # A Dask client cannot be pickled, so its scheduler's address replaces it. Dask is optional, hence getattr.
        address = getattr(getattr(self.scheduler, "scheduler", None), "address", None)
        state = super().__getstate__()
        return state if isinstance(self.scheduler, str | None) else state | {"scheduler": address}

    def _validate_batch_size(self) -> int | None:
        return None if self.batch_size is None else validate_integer("batch_size", self.batch_size, 1)

    def _resolve_fit_seed(self) -> int:
        return resolve_checkpoint_seed(self.random_state, self.checkpoint)

    def _run_engine[Parameters](
        self, model: Model[Parameters], seed: int, threads: ThreadPool, initialize: Callable[[], None] = lambda: None
    ) -> FitResult[Parameters]:
        """Fit ``model``. ``initialize`` is called first, unless the fit resumes from a checkpoint."""
        max_iter, tol = validate_integer("max_iter", self.max_iter, 1), validate_number("tol", self.tol, 0, 1)
        with ExitStack() as stack:
            checkpoint = None if self.checkpoint is None else self._open_checkpoint(model, seed)
            client = None if self.scheduler is None else stack.enter_context(connect_client(self.scheduler))
            if checkpoint is None or not checkpoint.can_resume:
                initialize()
            if client is None:
                executor = ThreadExecutor(model, threads)
                return run_fit_loop(model, executor, checkpoint=checkpoint, seed=seed, max_iter=max_iter, tol=tol)
            if checkpoint is None:
                directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="topicweave-"))
                checkpoint = Checkpoint(Path(directory, "checkpoint"), "", seed, temporary=True)
            return fit_on_cluster(model, threads, client, checkpoint, seed=seed, max_iter=max_iter, tol=tol)

    def _open_checkpoint[Parameters](self, model: Model[Parameters], seed: int) -> Checkpoint:
        report_progress("Checking the checkpoint")
        ignored = (*EXECUTION_PARAMETERS, "n_jobs", "random_state")
        parameters = {name: value for name, value in self.get_params().items() if name not in ignored}
        fingerprint = compute_fingerprint(__version__, seed, parameters, model)
        checkpoint = Checkpoint(_validate_checkpoint_path(self.checkpoint), fingerprint, seed)
        if checkpoint.can_resume:
            sweeps = format_count(checkpoint.n_sweeps, "sweep")
            log_warning(f"Resuming from {self.checkpoint}, which holds {sweeps}.", "resumed_checkpoint")
        return checkpoint


def clone_without_execution_parameters[Estimator: BaseEstimator](model: Estimator) -> Estimator:
    """Clone ``model`` with ``checkpoint`` and ``scheduler`` set to None, also in nested estimators."""
    keys = [key for key in model.get_params() if key.rpartition("__")[2] in EXECUTION_PARAMETERS]
    return clone(model).set_params(**dict.fromkeys(keys))


def resolve_checkpoint_seed(random_state: RandomStateLike, checkpoint: object) -> int:
    """Return a fit's seed. Unless ``random_state`` is an integer, an unfinished ``checkpoint`` supplies it."""
    header = None if checkpoint is None else read_checkpoint_header(_validate_checkpoint_path(checkpoint))
    seed = resolve_seed(random_state)
    return header.seed if header and not header.is_finished and not isinstance(random_state, Integral) else seed


def _validate_checkpoint_path(checkpoint: object) -> PathLike:
    if not isinstance(checkpoint, str | os.PathLike):
        raise make_parameter_error("checkpoint", checkpoint, "the path of a file")
    return checkpoint
