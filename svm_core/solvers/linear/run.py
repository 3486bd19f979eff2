"""What the two linear methods share: the data, β, the count of steps and the certificate."""

from dataclasses import replace

import numpy as np

from svm_core.data.matrix import sample_of
from svm_core.kernels.matrices import LinearMatrix
from svm_core.solvers import certificate
from svm_core.solvers.certificate import History, Limits, Solution, Status, conclude
from svm_core.solvers.dual import Dual
from svm_core.solvers.linear.rows import add_rows, outputs

MEDIAN_SAMPLE = 33  # Enough for a median that only sets a scale.
_ROUNDING_OF_SUM = 1e-14  # Of Σ |β|: a smaller Σ β is zero, as far as float64 can tell.


class Run:
    def __init__(self, dual: Dual, matrix: LinearMatrix, limits: Limits) -> None:
        self.dual, self.limits, self.tol = dual, limits, limits.tol * dual.unit
        self.flat, self.rows = matrix.flat, dual.rows
        self.n_columns, self.norms = matrix.rows.shape[1], matrix.diagonal[dual.rows]
        sample = np.sort(sample_of(self.norms, MEDIAN_SAMPLE))
        self.typical_norm = float(sample[len(sample) // 2] or sample[-1] or 1)
        self.scale = max(float(np.abs(dual.linear).sum()) / len(dual.rows), self.tol)  # Of the gradient.
        # In nanoseconds, roughly. Dense rows vectorise, and BLAS factorises.
        entries = len(self.flat.values) / (len(self.flat.starts) - 1)
        self.row_cost = 10 + (entries if len(self.flat.columns) else entries / 4)
        self.factoring_cost = self.n_columns**3 / 100
        self.beta, self.steps, self.history = np.zeros(len(dual.rows)), 0, History()

    @property
    def steps_left(self) -> int:
        return (self.limits.max_steps or certificate.NO_LIMIT) - self.steps

    def count(self, steps: int, gap: float) -> None:
        self.steps += steps
        self.history.note(self.steps, gap / self.dual.unit)
        self.limits.report(certificate.progress(certificate.FIRST_GAP, gap, self.tol / 2))

    def total(self) -> np.ndarray:
        """Σ β x, and then Σ β."""
        total = np.zeros(self.n_columns + 1)
        add_rows(self.flat, self.rows, self.beta, total)
        return total

    def certify(self) -> Solution:
        """Judge β alone, whatever a method believes about w. Short of tol, the status is STEP_LIMIT."""
        self._balance()
        plane, sums, dual = self.total(), np.empty(len(self.beta)), self.dual
        plane[-1] = 0
        outputs(self.flat, self.rows, plane, sums)
        gradient = -dual.linear - dual.ridge * self.beta - sums
        if np.isfinite(gradient).all():
            solution = conclude(dual, self.beta.copy(), gradient, Status.CONVERGED, self.steps, self.history)
            if solution.gap <= certificate.CERTAIN * self.tol:
                return solution
            if solution.objective > 0:
                return replace(solution, status=Status.STEP_LIMIT)
        return conclude(dual, dual.start, -dual.linear, Status.STEP_LIMIT, self.steps)  # No better than zero.

    def _balance(self) -> None:
        """Make β sum to zero: with the free variables if they have room, else by scaling one side down."""
        beta = self.beta
        excess, room = beta.sum(), np.minimum(beta - self.dual.lower, self.dual.upper - beta)
        if abs(excess) < (all_room := room.sum()):
            beta -= room * (excess / all_room)
        elif abs(excess) > _ROUNDING_OF_SUM * np.abs(beta).sum():
            heavier = np.sign(beta) == np.sign(excess)
            beta[heavier] *= -beta[~heavier].sum() / beta[heavier].sum()
