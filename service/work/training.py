"""An upload, turned into a model file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from service.work.requests import read_training
from svm_core.formats import native
from svm_core.train import train


@dataclass(frozen=True)
class Trained:
    file: bytes
    summary: dict[str, Any]


def train_upload(upload: Path, max_seconds: float, *, on_progress: Callable[[float], None]) -> Trained:
    order, dataset = read_training(upload.read_bytes(), max_seconds)
    model = train(dataset, order.params, on_progress=on_progress)
    return Trained(native.dumps(model), model.summary.model_dump(mode="json"))
