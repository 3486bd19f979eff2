"""A job, trained to its end."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from service.storage.files.local import load_upload
from service.work.training import read_training
from svm_core.errors import StorageFailed
from svm_core.formats import native
from svm_core.plots import evidence
from svm_core.solvers.smo.products import limit_kept_rows
from svm_core.workflows.training import Training


@dataclass(frozen=True)
class Trained:
    file: bytes
    summary: dict[str, Any]
    side_file: bytes


def train_upload(
    upload: bytes | Path,
    max_seconds: float,
    scheduler: str | None,
    kept_row_bytes: int | None = None,
    *,
    on_progress: Callable[[float], None],
) -> Trained:
    """From a `CheckedTraining`'s `parsed`, or else from the stored upload."""
    limit_kept_rows(kept_row_bytes)
    training: Training = pickle.loads(upload) if isinstance(upload, bytes) else _read_stored(upload, max_seconds)
    if scheduler:
        from service.jobs.dask.workers import DaskWorkers

        with DaskWorkers(scheduler) as workers:
            model = training.run(on_progress, workers)
    else:
        model = training.run(on_progress)
    side_file = evidence.dumps(evidence.of_training(model, training.dataset))
    return Trained(native.dumps(model), model.summary.model_dump(mode="json"), side_file)


def _read_stored(upload: Path, max_seconds: float) -> Training:
    try:
        return read_training(load_upload(upload), max_seconds)
    except OSError as error:  # As when its model is deleted just now.
        cause = error.strerror or "it is gone"
        raise StorageFailed(f"The server cannot read the upload {upload.name}: {cause}. Train again.") from None
