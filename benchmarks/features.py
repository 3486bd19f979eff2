"""The main features through the library, HTTP and the command line, on generated rows."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from benchmarks.contenders import Run
from benchmarks.data import Array, Generated, as_csv
from benchmarks.measure import clocked, in_child, timed
from benchmarks.results import Entry, Row
from benchmarks.servers import SVM, our_server, output_of
from svm_core.data.json_rows import table_from_rows
from svm_core.data.readers import Contents
from svm_core.data.table import Table
from svm_core.dataset import make_dataset
from svm_core.model.trained import TrainedModel
from svm_core.params import Params, parse_settings
from svm_core.runtime.threads import available_cores
from svm_core.selection import train
from svm_core.workflows.evaluating import score
from svm_core.workflows.options import EvaluateSettings

COLUMNS, WORDS, VOCABULARY = 20, 30, 20_000
TRAININGS: dict[str, dict[str, Any]] = {
    "learned": {},
    "train": {"kernel": "rbf"},
    "cv": {"kernel": "rbf", "cv": 5},
    "search": {"cv": 3, "search": {"C": [1, 10], "gamma": [0.01, 0.05]}},
    "text": {},
}
NOTE = (
    "The library gets rows in memory; HTTP and the command get a CSV file, and the command's time includes "
    "its start. learned is the default kernel; train, cv (five folds) and search (2 × 2 cells, three folds) use rbf. "
    "predict and evaluate use train's model."
)


@dataclass(frozen=True)
class Sample:
    X: Array
    y: Array
    texts: list[str]

    def table(self, feature: str) -> Table:
        return table_from_rows(self.texts) if feature == "text" else Table(self.X)

    def csv(self, feature: str) -> bytes:
        if feature == "text":
            return pl.DataFrame({"text": self.texts, "label": self.y}).write_csv().encode()
        return as_csv(self.X, self.y)


def feature_rows(n_rows: int, run: Run) -> list[Row]:
    split = Generated(n_rows, COLUMNS).load(run.folder)
    sample = Sample(split.X_train.round(6), split.y_train, _texts(split.y_train))
    ways = {"library": in_child(partial(_library, sample)), "HTTP": _http(sample), "command": _command(sample)}
    return [
        Row(
            feature,
            f"{n_rows:,} × {f'{WORDS} words' if feature == 'text' else COLUMNS}",
            {way: Entry(seconds[feature]) for way, seconds in ways.items()},
            note=NOTE,
        )
        for feature in ways["library"]
    ]


def _library(sample: Sample) -> dict[str, float]:
    def fit(feature: str) -> TrainedModel:
        params = parse_settings(Params, TRAININGS[feature])
        return train(make_dataset(sample.table(feature), sample.y, None, params), params)

    trained = {feature: timed(partial(fit, feature)) for feature in TRAININGS}
    model, table, cores = trained["train"].result, sample.table("predict"), available_cores()
    return {feature: found.seconds for feature, found in trained.items()} | {
        "predict": timed(lambda: model.predict(table, n_threads=cores)).seconds,
        "evaluate": timed(
            lambda: score(model, EvaluateSettings.model_validate({}), Contents(table, sample.y), cores)
        ).seconds,
    }


def _http(sample: Sample) -> dict[str, float]:
    with our_server() as server:
        trained = {
            feature: timed(partial(server.train, content=sample.csv(feature), params=_as_text(feature)))
            for feature in TRAININGS
        }
        model_id, post = trained["train"].result, partial(server.ask, "POST", content=sample.csv("predict"))
        return {feature: found.seconds for feature, found in trained.items()} | {
            "predict": timed(lambda: post("/predict", params={"model_id": model_id})).seconds,
            "evaluate": timed(lambda: post(f"/models/{model_id}/evaluate")).seconds,
        }


def _command(sample: Sample) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        commands = {}
        for feature in TRAININGS:
            Path(folder, f"{feature}.csv").write_bytes(sample.csv(feature))
            flags = [f"--{name}={value}" for name, value in _as_text(feature).items()]
            commands[feature] = ["train", f"{feature}.csv", *flags, "-o", f"{feature}.svm"]
        commands |= {feature: [feature, "train.svm", "train.csv"] for feature in ("predict", "evaluate")}
        return {
            feature: clocked(partial(output_of, [SVM, *words], cwd=folder))[0] for feature, words in commands.items()
        }


def _as_text(feature: str) -> dict[str, str]:
    settings = TRAININGS[feature] | {"target": "label"}
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in settings.items()}


def _texts(labels: Array) -> list[str]:
    """Words of Zipf's frequencies. In the second class, a tenth are swapped for rarer ones."""
    random = np.random.default_rng(0)
    words = ["".join(letters) for letters in random.choice(list("abcdefghijklmnop"), (VOCABULARY, 6))]
    shape = (len(labels), WORDS)
    ranks = random.zipf(1.2, shape) % VOCABULARY + 100 * labels[:, None] * (random.random(shape) < 0.1)
    return [" ".join(words[rank] for rank in row) for row in (ranks % VOCABULARY).tolist()]
