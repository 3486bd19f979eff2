"""A plane through the space of features: where rows fall on it, and what the model says along it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense, as_matrix
from svm_core.data.names import quoted_names
from svm_core.errors import InvalidSetting
from svm_core.model.regions import RegionalMachines
from svm_core.model.trained import TrainedModel
from svm_core.params import NON_NEGATIVE_KERNELS
from svm_core.plots.evidence import Sample
from svm_core.plots.scores import commonest
from svm_core.tasks.outcome import Outcome

_MOST_WORK, _MOST_CELLS = 4 * 10**9, 2**22
_MOST_LEADING, _POWER_STEPS = 16, 30


class Axis(NamedTuple):
    """A step along it is shown at `shown(step)`, which `step` undoes."""

    name: str
    direction: np.ndarray
    shown: Callable[[np.ndarray], np.ndarray]
    step: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Plane:
    """Its one or two axes are at right angles. It passes through `middle`."""

    model: TrainedModel
    middle: np.ndarray
    axes: list[Axis]

    def positions(self, matrix: Matrix) -> np.ndarray:
        """rows × axes."""
        return np.column_stack([axis.shown(matrix @ axis.direction) for axis in self.axes])

    @property
    def _flattens(self) -> bool:
        machines = self.model.machines
        is_plain = machines.kernel.embedding is None and not isinstance(machines, RegionalMachines)
        return is_plain and machines.kernel.name in ("linear", "rbf")

    @property
    def affordable_points(self) -> int:
        machines = self.model.machines
        if self._flattens:
            return int(
                _MOST_WORK / (10 * machines.vectors.shape[0] + machines.coefficients.nnz + 200 * len(machines.b))
            )
        return _MOST_WORK // (machines.work_per_row + 100 * len(self.middle))

    def outcome(self, positions: np.ndarray) -> Outcome:
        return Outcome.joined((model.outcome_of(rows) for model, rows in self._runs(positions)), len(positions))

    def agreement(self, sample: Sample) -> float:
        """The share of rows that keep their prediction when they are moved onto the plane."""
        sample = sample.affordable(self.model)
        flattened, true = self.outcome(self.positions(sample.matrix)), self.model.outcome_of(sample.matrix)
        return float(np.average(flattened.predictions == true.predictions, weights=sample.weights))

    def closest_calls(self, positions: np.ndarray) -> np.ndarray:
        """points × classes: the least that any of a class's machines speaks for it."""
        sides, calls = self.model.machines.sides.ravel(), []
        by_class = np.argsort(sides)
        starts = np.searchsorted(sides[by_class], np.arange(len(self.model.classes)))
        machines, is_positive = np.divmod(by_class, 2)
        for model, rows in self._runs(positions):
            votes = model.machines.values(rows)[:, machines] * (2 * is_positive - 1)
            calls.append(np.minimum.reduceat(votes, starts, axis=1))
        return np.concatenate(calls)

    def _runs(self, positions: np.ndarray) -> Iterator[tuple[TrainedModel, Matrix]]:
        """A model and rows for it that stand for the positions, in runs that fit in memory."""
        machines, basis = self.model.machines, np.column_stack([axis.direction for axis in self.axes])
        steps = np.column_stack([axis.step(along) for axis, along in zip(self.axes, positions.T, strict=True)])
        steps -= self.middle @ basis
        flat = self._flat_model(basis) if self._flattens else None
        size = max(1, _MOST_CELLS // (len(machines.b) + (0 if flat else len(basis))))
        for run in np.split(steps, range(size, len(steps), size)):
            yield (flat, as_matrix(run)) if flat else (self.model, self._rows(self.middle + run @ basis.T))

    def _flat_model(self, basis: np.ndarray) -> TrainedModel:
        """An equal model with only the plane's features: linear and rbf kernels have a constant part across it."""
        machines = self.model.machines
        along = as_matrix(machines.vectors @ basis - self.middle @ basis)
        flat = replace(machines, vectors=along, centre=np.zeros(len(self.axes)))
        if machines.kernel.name == "linear":  # The coefficients may not sum to 0, so the centre matters.
            along += (self.middle - machines.centre) @ basis
            stored_w = None if machines.stored_w is None else machines.stored_w @ basis
            flat = replace(flat, b=machines.values(self._rows(self.middle[None]))[0], stored_w=stored_w)
        else:
            across = np.maximum(_squared_distances(machines.vectors, self.middle) - (along**2).sum(axis=1), 0)
            fading = sparse.diags_array(np.exp(-machines.kernel.gamma * across))
            flat = replace(flat, coefficients=sparse.csr_array(fading @ machines.coefficients))
        return replace(self.model, machines=flat)

    def _rows(self, points: np.ndarray) -> Matrix:
        machines = self.model.machines
        points = np.maximum(points, 0) if machines.kernel.name in NON_NEGATIVE_KERNELS else points
        return as_matrix(sparse.csr_array(points) if sparse.issparse(machines.vectors) else points)


def is_all_numbers(model: TrainedModel, most: int) -> bool:
    return not model.schema.feature_types and len(model.schema.used) <= most


def of_columns(model: TrainedModel, sample: Sample, names: list[str | None]) -> Plane:
    """An axis for each name. For None, the first column that is left."""
    schema, scaling, middle = model.schema, model.features.scaling, _mean(sample.matrix, sample.weights)
    numbers = {
        schema.feature_name(feature): column
        for column, feature in enumerate(schema.numeric.tolist())
        if feature not in schema.feature_types
    }
    spare, axes = (name for name in numbers if name not in names), list[Axis]()
    for setting, given in zip("xy", names, strict=False):
        name = next(spare, None) if given is None else given
        if name is None:
            continue
        if name not in numbers:
            remedy = f"Choose from {quoted_names(numbers)}." if numbers else "It has none, so leave out x and y."
            raise InvalidSetting(f"{setting} is {name!r:.60}, which is no column of numbers in this model. {remedy}")
        if axes and name == axes[0].name:
            raise InvalidSetting(f"x and y are both {name!r:.60}. Choose two different columns.")
        column = numbers[name]
        units = partial(scaling.unscaled, column), partial(scaling.scaled, column)
        axes.append(Axis(name, np.eye(1, len(middle), column)[0], *units))
    return Plane(model, middle, axes)


def projection(model: TrainedModel, sample: Sample) -> Plane:
    """Along the model's linear part, or else between the classes' means if the model is more faithfully shown so."""
    machines, matrix, targets = model.machines, sample.matrix, sample.targets
    if not model.task.supervised and not machines.kernel.is_linear:
        return _led_by(model, sample, np.empty((0, matrix.shape[1])), "")
    planes = []
    if not isinstance(machines, RegionalMachines):
        planes.append(_led_by(model, sample, as_dense(machines.w_of(slice(_MOST_LEADING))), "across the boundary"))
    if len(machines.b) > 1 or not machines.kernel.is_linear:
        common = commonest(np.bincount(targets), min(_MOST_LEADING, len(set(targets))))
        means = np.array([_mean(matrix, sample.weights * (targets == number)) for number in common])
        planes.append(_led_by(model, sample, means - means.mean(axis=0), "between the classes"))
    return max(planes, key=lambda plane: plane.agreement(sample))


def _led_by(model: TrainedModel, sample: Sample, leading: np.ndarray, name: str) -> Plane:
    """Along the main directions of `leading`; where those leave a choice, along the rows' widest spread."""
    middle = _mean(sample.matrix, sample.weights)
    found = _widest(leading, np.zeros(len(middle)), [], min(len(leading), len(model.machines.b), 2))
    if found and found[0] @ leading[-1] < 0:
        found[0] = -found[0]
    names = [name] * len(found) + ["widest remaining spread" if found else "widest spread", "widest remaining spread"]
    found = _widest(sample.matrix, middle, found, 2) or [np.eye(1, len(middle))[0]]
    axes = [
        Axis(f"projection {at + 1}: {names[at]}", way, partial(np.add, -middle @ way), partial(np.add, middle @ way))
        for at, way in enumerate(found)
    ]
    return Plane(model, middle, axes)


def _widest(matrix: Matrix, middle: np.ndarray, found: list[np.ndarray], count: int) -> list[np.ndarray]:
    """Adds principal directions of `matrix - middle` to `found`, by power steps, which keep it sparse."""
    while len(found) < min(count, len(middle)):
        way = np.random.default_rng(len(found)).normal(size=len(middle))
        for _ in range(_POWER_STEPS):
            way -= sum((way @ other) * other for other in found)
            along = matrix @ way - middle @ way
            way = along @ matrix - along.sum() * middle
            way /= np.abs(way).max() or 1
        way -= sum((way @ other) * other for other in found)
        if (length := np.linalg.norm(way)) < 1e-6:
            break
        found = [*found, way / length]
    return found


def _mean(matrix: Matrix, weights: np.ndarray) -> np.ndarray:
    return np.asarray((weights / weights.sum()) @ matrix)


def _squared_distances(matrix: Matrix, point: np.ndarray) -> np.ndarray:
    if sparse.issparse(matrix):
        return np.asarray(matrix.power(2).sum(axis=1) - 2 * (matrix @ point) + point @ point)
    return np.asarray(((matrix - point) ** 2).sum(axis=1))
