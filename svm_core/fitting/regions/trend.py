"""Fit the trend: one additive, linear SVM of all the rows, with squared slack.

    minimise ½ wᵀP⁻¹w + Σ cost × slack²,   for f(x) = w · basis(x) + b.

P and the cost are the likeliest ones. The basis is narrow and the rows are many, so Newton steps on w reach the
optimum in a few passes. The certificate is that of the dual, whose kernel is basis(x)ᵀ P basis(z).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import linalg

from svm_core.data.matrix import FlatRows, Matrix
from svm_core.errors import NotConverged
from svm_core.fitting.bundles import REPORT
from svm_core.fitting.regions.basis import Basis
from svm_core.model.trend import Trend
from svm_core.runtime.progress import Monitor
from svm_core.solvers.certificate import CERTAIN, Solution, Status, conclude
from svm_core.solvers.dual import c_svc, epsilon_svr, with_squared_slack
from svm_core.solvers.linear.rows import add_rows, add_squares, outputs

_RUN_CELLS, _MOST_KEPT = 1 << 20, 12_000_000  # Of the matrix in a run of rows; and of the basis between passes.
_MOST_PASSES = 300
_ROUNDING = 1e-11  # Of a sum over the rows, as a share of its terms' size.
_NO_SPACE = np.empty((2, 1, 1))  # Only dense rows would need it.


class TrendFit(NamedTuple):
    trend: Trend
    reports: np.ndarray  # A `REPORT` for each output.


@dataclass
class _Rows:
    """The basis of one run of rows after another, as that of all rows may be too large to hold."""

    basis: Basis
    matrix: Matrix
    rows: np.ndarray
    monitor: Monitor
    _kept: dict[int, FlatRows] = field(default_factory=dict)

    def __iter__(self) -> Iterator[tuple[slice, FlatRows, np.ndarray]]:
        size = max(1, _RUN_CELLS // (1 + self.matrix.size // self.matrix.shape[0]))
        for start in range(0, len(self.rows), size):
            self.monitor.check()
            span = slice(start, start + size)
            flat = self._kept.get(start) or self.basis.at(self.matrix[self.rows[span]])
            if sum(len(kept.values) for kept in self._kept.values()) < _MOST_KEPT:
                self._kept[start] = flat
            yield span, flat, np.arange(len(flat.starts) - 1)


def fit_trend(
    basis: Basis,
    matrix: Matrix,
    rows: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    epsilon: float | None,
    tol: float,
    monitor: Monitor,
) -> TrendFit:
    """`targets` are rows × outputs: signs or, given an `epsilon`, measurements. A weight of 1 counts as one row."""
    runs, width = _Rows(basis, matrix, rows, monitor), len(basis.used) + 1
    gram, products = np.zeros((width, width)), np.zeros((targets.shape[1], width))
    for span, flat, places in runs:
        add_squares(flat, places, weights[span], _NO_SPACE, gram)
        for output, sums in enumerate(products):
            add_rows(flat, places, weights[span] * targets[span, output], sums)
    gram += np.tril(gram, -1).T
    covariance, noise = basis.likeliest(gram, products.T, float(np.einsum("i,ij,ij->", weights, targets, targets)))
    precision = np.pad(np.linalg.inv(covariance), (0, 1))
    hessian = gram / noise + precision
    hessian[-1, -1] *= 1 + _ROUNDING  # It stays regular when no row has slack.
    planes, reports = _solved(hessian, products.T / noise).T.copy(), np.zeros(len(products), REPORT)
    for output, plane in enumerate(planes):
        machine = _Output(runs, targets[:, output], weights / noise, epsilon, covariance)
        plane[:], found = machine.descend(plane, precision, hessian.copy(), tol)
        reports[output] = plane[-1], found.gap, found.objective, found.steps, False
    w = np.zeros((matrix.shape[1] + len(basis.curves.knots), len(planes)))
    w[basis.used] = planes[:, :-1].T
    return TrendFit(Trend(basis.curves, w, planes[:, -1].copy()), reports)


class _Output(NamedTuple):
    runs: _Rows
    targets: np.ndarray
    stiffness: np.ndarray  # Twice each row's cost.
    epsilon: float | None
    covariance: np.ndarray

    def descend(
        self, plane: np.ndarray, precision: np.ndarray, hessian: np.ndarray, tol: float
    ) -> tuple[np.ndarray, Solution]:
        """`hessian` starts as if every row had slack, and follows the rows that gain or lose it."""
        beta, least, step = np.ones(len(self.targets)), np.inf, np.zeros(len(plane))
        for passes in range(_MOST_PASSES):
            total = self._measure(plane + step, beta, hessian)
            objective = (plane + step) @ precision @ (plane + step) + beta @ (beta / self.stiffness)
            if objective > least * (1 + _ROUNDING):
                step /= 2
                continue
            plane, least = plane + step, objective
            of_beta = np.append(self.covariance @ total[:-1], 0.0)
            is_balanced = abs(total[-1]) <= _ROUNDING * (np.abs(beta).sum() + self.stiffness.sum())
            is_near = is_balanced and np.abs(of_beta - plane)[:-1].max(initial=0) <= tol
            if is_near and (solution := self._certify(beta, of_beta, passes)).gap <= CERTAIN * tol:
                return np.append(of_beta[:-1], solution.levels), solution
            step = _solved(hessian, total - precision @ plane)
        raise NotConverged(f"The additive SVM did not converge to tol {tol:g}. Raise tol, or set additive to false.")

    def _measure(self, plane: np.ndarray, beta: np.ndarray, hessian: np.ndarray) -> np.ndarray:
        """Bring `beta` and `hessian` to this plane. Returns Σ β x, and then Σ β."""
        total = np.zeros(len(plane))
        for span, flat, places in self.runs:
            values, targets, stiffness = np.empty(len(places)), self.targets[span], self.stiffness[span]
            outputs(flat, places, plane, values)
            slack = targets - values
            if self.epsilon is None:
                slack *= slack * targets > 0
            else:
                slack -= np.clip(slack, -self.epsilon, self.epsilon)
            add_squares(flat, places, stiffness * (slack != 0) - stiffness * (beta[span] != 0), _NO_SPACE, hessian)
            beta[span] = stiffness * slack
            add_rows(flat, places, beta[span], total)
        return total

    def _certify(self, beta: np.ndarray, of_beta: np.ndarray, steps: int) -> Solution:
        """Judge β alone."""
        sums, rows = np.empty(len(beta)), self.runs.rows
        for span, flat, places in self.runs:
            outputs(flat, places, of_beta, sums[span])
        if self.epsilon is None:
            dual = with_squared_slack(c_svc(rows, self.targets, self.stiffness / 2))
        else:
            dual = with_squared_slack(epsilon_svr(rows, self.targets, self.stiffness / 2, self.epsilon))
            beta, sums = np.append(np.maximum(beta, 0), np.minimum(beta, 0)), np.tile(sums, 2)
        return conclude(dual, beta, -dual.linear - dual.ridge * beta - sums, Status.CONVERGED, steps)


def _solved(hessian: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Only the lower triangle is read."""
    return np.asarray(linalg.cho_solve(linalg.cho_factor(hessian, lower=True), right))
