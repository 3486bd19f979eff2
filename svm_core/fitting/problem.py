"""A matrix and its targets, as the solvers take them: distinct rows, and a kernel on those."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.data.targets import Targets
from svm_core.features.pipeline import Encoded
from svm_core.features.scaling import mean_and_deviation
from svm_core.fitting.distinct import Distinct, merge_repeats, variance
from svm_core.fitting.learning.choice import Choice, choose, given_weights, must_learn, weighted
from svm_core.fitting.learning.examples import Examples
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.points import choose_centre
from svm_core.kernels.precision import Precisions, bearable_error, for_training
from svm_core.kernels.spread import Spread
from svm_core.params import KERNELS_WITH_GAMMA, Params
from svm_core.runtime.progress import Monitor
from svm_core.tasks import TASKS
from svm_core.tasks.log_target import choose_target_scale, logarithms

_TINY, _HUGE = 1e-100, 1e100  # The range of a setting.
_SHARE_TO_LEARN = 0.5


class Layout(NamedTuple):
    """The terms in which machines are stated. Those of one model must have them in common."""

    distinct: Distinct
    kernel: Kernel
    centre: np.ndarray
    chosen: dict[str, Any]  # The settings that were open to the data.


class Problem:
    """What fits have in common when their settings differ only in C. `params` has the largest.

    `matrix` is used as it is. It counts as `n_columns` wide, if some columns of zeros were left out of it.
    """

    def __init__(
        self,
        matrix: Matrix,
        targets: Targets,
        params: Params,
        *,
        n_columns: int | None = None,
        function: Callable[[Matrix, Matrix], np.ndarray] | None = None,
        layout: Layout | None = None,
    ) -> None:
        target_scale = choose_target_scale(targets, params) if params.is_open_to_data else params.target_scale
        self.fits_logarithm = target_scale == "log"
        if self.fits_logarithm:
            targets = replace(targets, values=logarithms(targets.values))
        # A regression is solved for the standardised target, so that C and tol suit any units.
        self.target_mean, self.target_unit = 0.0, 1.0
        if params.scales_target:
            mean, deviation = map(float, mean_and_deviation(targets.values, targets.weights))
            self.target_mean, self.target_unit = mean, deviation if deviation > _TINY else 1.0
            targets = replace(targets, values=(targets.values - mean) / self.target_unit)
        if layout is None:
            distinct = merge_repeats(matrix, targets.values, targets.weights)
            kernel = Kernel("function", function=function) if function else _kernel(params, matrix, distinct, n_columns)
            layout = Layout(distinct, kernel, choose_centre(kernel, matrix, distinct.rows), {})
            if not TASKS[params.task].supervised and kernel.name == "linear":
                layout.centre[:] = 0  # One class is separated from the origin, so the origin must stay.
        self.matrix, self.targets, self.layout, self._params = matrix, targets, layout, params

    @classmethod
    def of(cls, encoded: Encoded, targets: Targets, params: Params, monitor: Monitor, n_threads: int) -> "Problem":
        """With the kernel learned, if any of it is to be. That takes a share of `monitor`."""
        features, matrix = encoded.features, encoded.matrix
        problem = cls(matrix, targets, params, n_columns=features.n_columns)
        distinct = problem.layout.distinct
        if (weights := given_weights(features, params)) is not None:
            embedding = weighted(weights[features.groups])
            kernel = _kernel(params, embedding.joint_points(matrix), distinct, features.n_columns)
            problem._take_kernel(replace(kernel, embedding=embedding), {})
        if must_learn(params):
            examples = Examples.of(matrix, distinct, len(targets.classes))
            problem.adopt(choose(examples, features, params, monitor.share(_SHARE_TO_LEARN), n_threads), params)
        return problem

    def adopt(self, choice: Choice, params: Params) -> None:
        """Its embedding, and those of its settings that `params` leaves open."""
        kernel, found = self.layout.kernel, self.in_target_units(choice.settings)
        chosen = {name: _rounded(value) for name, value in found.items() if params.leaves_open(name)}
        self._take_kernel(replace(kernel, gamma=chosen.get("gamma", kernel.gamma), embedding=choice.embedding), chosen)

    def in_target_units(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A `Choice`'s settings as a user would give them."""
        return settings | {"epsilon": None if self.targets.classes else settings["epsilon"] * self.target_unit}

    def _take_kernel(self, kernel: Kernel, chosen: dict[str, Any]) -> None:
        distinct = self.layout.distinct
        self.layout = Layout(distinct, kernel, choose_centre(kernel, self.matrix, distinct.rows), chosen)

    def settled(self, params: Params) -> Params:
        """With what the data chose for the settings that were left open."""
        chosen = {name: value for name, value in self.layout.chosen.items() if params.leaves_open(name)}
        return params.model_copy(update=chosen) if chosen else params

    @cached_property
    def matrices(self) -> Precisions:
        (distinct, kernel, centre, _), params = self.layout, self.settled(self._params)
        largest_alpha = min(float(params.C), 1e8) * distinct.weights.max() * self.targets.class_weights.max(initial=1.0)
        accuracy = bearable_error(params.tol, largest_alpha, len(distinct.rows))
        return for_training(kernel, centre, self.matrix, distinct.rows, accuracy)


def share_to_solve(params: Params) -> float:
    """Of a fit's progress: what `Problem.of` leaves."""
    return 1 - _SHARE_TO_LEARN * must_learn(params)


def _rounded(value: Any) -> Any:
    """Learning is in float32, so further digits mean nothing."""
    return float(f"{min(max(value, _TINY), _HUGE):.6g}") if isinstance(value, float) else value


def _kernel(params: Params, matrix: Matrix, distinct: Distinct, n_columns: int | None) -> Kernel:
    if params.kernel not in KERNELS_WITH_GAMMA:
        return Kernel("intersection" if params.kernel == "intersection" else "linear")
    n_columns = n_columns or matrix.shape[1]
    if params.sigma is not None:
        gamma = 0.5 / params.sigma**2
    elif params.gamma == "scale":
        # Laplacian and chi-square distances grow with the spread itself, the others with its square.
        power = 0.5 if params.kernel in ("laplacian", "chi2") else 1
        spread = _variance(params, matrix, distinct, n_columns) ** power
        gamma = 1 / (n_columns * spread) if spread else 1.0
    else:
        gamma = 1 / n_columns if params.gamma == "auto" else params.gamma
    return Kernel(params.kernel, min(max(gamma, _TINY), _HUGE), params.degree, params.coef0)


def _variance(params: Params, matrix: Matrix, distinct: Distinct, n_columns: int) -> float:
    """scikit-learn's is that of all cells together, which grows as the columns' means move apart.

    Distances do not. `auto` may leave columns where they are, so it measures them as if it had centred them.
    """
    if params.scale == "auto" and params.kernel in ("rbf", "matern", "laplacian"):
        return Spread.of(matrix, distinct.rows, distinct.weights).centred_variance(n_columns)
    return variance(matrix, distinct, n_columns)
