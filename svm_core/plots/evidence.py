"""What plots need beyond the model file: a sample of rows, scores and the solver's history, all bounded."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import orjson
import safetensors.numpy
from scipy import sparse

from svm_core.data.matrix import Matrix, as_matrix
from svm_core.data.targets import Targets
from svm_core.dataset import Dataset
from svm_core.model.trained import Histories, TrainedModel
from svm_core.plots.scores import PlottedScores, scores_of

TRAINING = "training rows"
_MOST_ROWS, _MOST_CELLS = 2000, 200_000
_FEWEST_OF_A_CLASS = 50
_MOST_VALUES, _FEWEST_PREDICTED = 2 * 10**8, 50  # Rows × machines, and rows.
_CSR = "data", "indices", "indptr"


def some_of(count: int, most: int) -> np.ndarray:
    """Ascending numbers below `count`: at random, but the same each time."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


class Sample(NamedTuple):
    matrix: Matrix  # Features as the kernel sees them, so no text is kept.
    targets: np.ndarray
    weights: np.ndarray  # Each row also stands for those that were passed over.

    @classmethod
    def of_vectors(cls, model: TrainedModel, chosen: np.ndarray) -> "Sample":
        return cls(model.machines.vectors[chosen], model.support.targets[chosen], np.ones(len(chosen)))

    def affordable(self, model: TrainedModel) -> "Sample":
        """At random, as many of the rows as a plot can wait for `model` to predict."""
        work_per_row = len(model.machines.b) * (1 + 4 * model.summary.params.probability)
        most = max(_FEWEST_PREDICTED, _MOST_VALUES // work_per_row)
        if (count := len(self.targets)) <= most:
            return self
        chosen = some_of(count, most)
        return Sample(self.matrix[chosen], self.targets[chosen], self.weights[chosen] * (count / most))


@dataclass(frozen=True)
class Evidence:
    sample: Sample
    n_rows: int  # That the sample was drawn from.
    source: str  # Such as "training rows".
    scores: PlottedScores | None  # On all the held-out rows. Without any, the sample is scored when it is drawn.
    histories: Histories

    @property
    def caption(self) -> str:
        return self.caption_of(len(self.sample.targets))

    def caption_of(self, n_chosen: int) -> str:
        whole = f"{self.n_rows:,} {self.source}"
        return whole if n_chosen == self.n_rows else f"a sample of {n_chosen:,} of {whole}"


def of_training(model: TrainedModel, dataset: Dataset) -> Evidence:
    scores = scores_of(model, *model.held_out, "held-out rows") if model.held_out else None
    sample, n_rows = _sample(model, dataset)
    if not model.summary.keeps_support:  # No training row is to be kept here either, nor its target.
        scores = (scores or scores_on(model, sample.affordable(model), TRAINING)) if model.classes else None
        sample = Sample(np.empty((0, sample.matrix.shape[1])), sample.targets[:0], sample.weights[:0])
    return Evidence(sample, n_rows, TRAINING, scores, model.histories)


def scores_on(model: TrainedModel, sample: Sample, source: str) -> PlottedScores:
    return scores_of(model, Targets(sample.targets, sample.weights), model.outcome_of(sample.matrix), source)


def of_other_rows(model: TrainedModel, dataset: Dataset, source: str, n_threads: int) -> Evidence:
    scores = scores_of(model, dataset.targets, model.outcome(dataset.table, n_threads), source)
    return Evidence(*_sample(model, dataset), source, scores, {})


def _sample(model: TrainedModel, dataset: Dataset) -> tuple[Sample, int]:
    """At random, but with enough rows of a rare class to see it. Also returns how many rows count."""
    targets, vectors = dataset.targets, model.machines.vectors
    cells_per_row = vectors.size / vectors.shape[0] if vectors.size else vectors.shape[1]
    most, rows = max(2, min(_MOST_ROWS, _MOST_CELLS / cells_per_row)), np.flatnonzero(targets.weights)
    n_rows, chances = len(rows), np.full(len(rows), most / len(rows))
    if model.classes:
        counts = np.bincount(targets.values[rows])
        chances = np.maximum(chances, min(_FEWEST_OF_A_CLASS, most / len(counts)) / counts[targets.values[rows]])
    luck = np.random.default_rng(0).random(n_rows) / chances
    chosen = luck <= max(1, luck.min())
    rows, chances = rows[chosen], np.minimum(chances[chosen], 1)
    matrix = model.features.apply(dataset.table.take(rows))
    step = max(1, matrix.size // _MOST_CELLS)  # Above 1 if these rows are far longer than the support vectors.
    weights = step * targets.weights[rows] / chances
    return Sample(matrix[::step], targets.values[rows][::step], weights[::step]), n_rows


def dumps(evidence: Evidence) -> bytes:
    matrix, targets, weights = evidence.sample
    manifest = {
        "shape": matrix.shape,
        "n_rows": evidence.n_rows,
        "source": evidence.source,
        "scores": evidence.scores and evidence.scores.model_dump(),
        "histories": list(evidence.histories.items()),
    }
    arrays = {name: getattr(matrix, name) for name in _CSR} if sparse.issparse(matrix) else {"matrix": matrix}
    text = orjson.dumps(manifest, option=orjson.OPT_SERIALIZE_NUMPY)
    arrays |= {"targets": targets, "weights": weights, "manifest": np.frombuffer(text, np.uint8)}
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def loads(data: bytes) -> Evidence:
    arrays = safetensors.numpy.load(data)
    manifest = orjson.loads(arrays["manifest"].tobytes())
    matrix = arrays.get("matrix")
    if matrix is None:
        matrix = sparse.csr_array(tuple(arrays[name] for name in _CSR), tuple(manifest["shape"]))
    sample = Sample(as_matrix(matrix), arrays["targets"], arrays["weights"])
    scores = manifest["scores"] and PlottedScores.model_validate(manifest["scores"])
    return Evidence(sample, manifest["n_rows"], manifest["source"], scores, dict(manifest["histories"]))
