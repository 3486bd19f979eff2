"""What the two textbook solvers share: everything in SMO but the choice of the pair. See docs/theory.md.

    maximise W = Σ alpha_i - ½ Σ Σ alpha_i alpha_j y_i y_j K_ij   with 0 ≤ alpha_i ≤ C_i and Σ alpha_i y_i = 0

The machine is f(x) = Σ alpha_i y_i K(x_i, x) + b, and its error on row i is E_i = f(x_i) - y_i.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svm_core.errors import InvalidData
from svm_core.kernels.matrices import KernelMatrix, LinearMatrix
from svm_core.solvers.certificate import TRACE, History, Limits, Solution, Status, conclude, extremes, progress
from svm_core.solvers.dual import Dual

MOST_ROWS = 5000  # The whole kernel matrix is kept: 200 MB.
MOST_STEPS = 3_000_000  # Without max_iter. At a huge C, pair steps would crawl for years.
TRACED_WHOLE, TRACED_THINNED = 500, 1500
_MOST_FALSE_ENDINGS = 10
_ROUNDING = 4 * float(np.finfo(np.float64).eps)


class Smo:
    """The alphas, b, the error cache E and the objective W of one run."""

    def __init__(self, dual: Dual, matrix: KernelMatrix, limits: Limits) -> None:
        self.dual, self.limits = dual, limits
        self.K = _whole_kernel(matrix, dual.rows, limits)
        self.y, self.C = -dual.linear, dual.upper - dual.lower
        self.alpha, self.b, self.E, self.W = np.zeros(len(self.y)), 0.0, -self.y, 0.0
        # Whether y × alpha can rise, and fall. A non-bound alpha can do both.
        self.can_rise, self.can_fall = dual.upper > 0, dual.lower < 0
        self.tol = 0.499 * limits.tol  # For each row: two rows' violations add up to the gap.
        self.random = np.random.default_rng(limits.seed)
        self.steps, self._most_steps = 0, limits.max_steps or MOST_STEPS
        self._steps_at_last_check, self._false_endings, self._progress = -1, 0, 0.0
        self._trace, self._history = _Trace(matrix, dual.rows), History()

    def violators(self, among: np.ndarray | bool = True) -> Iterator[int]:
        """One pass: each row that breaks the KKT conditions at its start, and still does at its turn."""
        for i in np.flatnonzero(self._violates(slice(None)) & among).tolist():
            if self.steps < self._most_steps and self._violates(i):
                self.limits.report(self._progress)
                yield i

    def _violates(self, i: int | slice) -> np.ndarray:
        """The textbooks' (y E < -tol and alpha < C) or (y E > tol and alpha > 0), with y multiplied out."""
        E = self.E[i]
        violates: np.ndarray = (self.can_rise[i] & (-self.tol > E)) | (self.can_fall[i] & (self.tol < E))
        return violates

    def partners(self, i: int) -> np.ndarray:
        """The rows j with which a step can mend the violator i. With any other it would have no room."""
        if self.E[i] < 0:
            return np.flatnonzero(self.can_fall & (self.E[i] + self.tol < self.E))
        return np.flatnonzero(self.can_rise & (self.E[i] - self.tol > self.E))

    def take_step(self, i: int, j: int) -> bool:
        """Maximise W over alpha_i and alpha_j. Returns whether they moved."""
        K, E = self.K, self.E
        alpha_i, y_i, C_i, E_i = self.alpha.item(i), self.y.item(i), self.C.item(i), E.item(i)
        alpha_j, y_j, C_j, E_j = self.alpha.item(j), self.y.item(j), self.C.item(j), E.item(j)
        if abs(E_i - E_j) <= self.tol:
            return False

        # To keep Σ alpha y = 0, alpha_i moves by -s × delta as alpha_j moves by delta. Both stay in their
        # boxes while L ≤ alpha_j + delta ≤ H. Working in delta keeps a tiny alpha beside a large one exact.
        s = y_i * y_j
        if s < 0:
            least, most = max(-alpha_j, -alpha_i), min(C_j - alpha_j, C_i - alpha_i)
        else:
            least, most = max(-alpha_j, alpha_i - C_i), min(C_j - alpha_j, alpha_i)
        L, H = alpha_j + least, alpha_j + most

        # Along that line W gains slope × delta - ½ eta × delta².
        slope = y_j * (E_i - E_j)
        eta = K.item(i, i) + K.item(j, j) - 2 * K.item(i, j)

        def gain(delta: float) -> float:
            return float(delta * (slope - eta * delta / 2))

        # With eta ≤ 0 (equal rows, or a kernel such as sigmoid) there is no peak, so the best is at an end.
        delta = min(max(slope / eta, least), most) if eta > 0 else max(least, most, key=gain)
        lost_in_rounding = least < delta < most and abs(delta) <= _ROUNDING * max(alpha_i, alpha_j)
        if lost_in_rounding or not gain(delta) > 0:
            return False
        change_i, change_j = self._move(i, -s * delta), self._move(j, delta)

        # A non-bound row lies on the margin, so b must make its error 0.
        b_i = self.b - E_i - change_i * K.item(i, i) - change_j * K.item(i, j)
        b_j = self.b - E_j - change_i * K.item(i, j) - change_j * K.item(j, j)
        b = b_i if 0 < self.alpha[i] < C_i else b_j if 0 < self.alpha[j] < C_j else (b_i + b_j) / 2

        E += change_i * K[i] + change_j * K[j] + (b - self.b)
        self.b, self.W = b, self.W + gain(delta)
        self._trace.add(self, i, j, (L, H, eta), change_i, change_j)
        self.steps += 1
        return True

    def _move(self, i: int, delta: float) -> float:
        """Add delta to alpha_i, landing exactly on any bound it meets. Returns the change in y × alpha."""
        old, y, C = self.alpha.item(i), self.y.item(i), self.C.item(i)
        new, near = old + delta, 100 * _ROUNDING * abs(delta)
        self.alpha[i] = new = 0.0 if new <= near else C if C - new <= near else new
        self.can_rise[i], self.can_fall[i] = (new < C, new > 0) if y > 0 else (new > 0, new < C)
        return float(y * (new - old))

    def conclusion(self) -> Solution | None:
        """The solution, if the run is over. Call it before each full pass."""
        idle, self._steps_at_last_check = self.steps == self._steps_at_last_check, self.steps
        if self._centre_b() > 2 * self.tol and not idle and self.steps < self._most_steps:
            return None
        # The cache has gathered rounding errors, so the verdict comes from the alphas alone.
        beta = self.y * self.alpha
        gradient = self.y - self.K @ beta
        self.E = self.b - gradient
        gap = self._centre_b()
        if gap <= 2 * self.tol:
            status = Status.CONVERGED
        elif self.steps >= self._most_steps:
            status = Status.STEP_LIMIT
        elif self._false_endings >= _MOST_FALSE_ENDINGS:
            status = Status.STALLED
        else:
            self._false_endings += 1
            return None
        solution = conclude(self.dual, beta, gradient, status, self.steps, self._history)
        return replace(solution, trace=self._trace.steps())

    def _centre_b(self) -> float:
        """Put b midway between the worst pair of rows, and return their gap.

        The last step's b suits only its own pair, and can hide a violator or blame a row that has no partner
        (Keerthi et al., 2001). From the middle, some row violates exactly when the gap is too wide.
        """
        high, low = extremes(-self.E, self.y * self.alpha, self.dual.lower, self.dual.upper)
        if math.isfinite(middle := (high + low) / 2):
            self.b += middle
            self.E += middle
        self._history.note(self.steps, high - low)
        if self.limits.tol < high - low < 2:  # The gap starts at 2.
            self._progress = progress(2, high - low, self.limits.tol)
        return high - low


def _whole_kernel(matrix: KernelMatrix, rows: np.ndarray, limits: Limits) -> np.ndarray:
    # All the rows count, not only this machine's, so that the first of many machines refuses.
    if matrix.n_rows > MOST_ROWS:
        raise InvalidData(
            f"The textbook solvers take at most {MOST_ROWS:,} distinct rows, and this data has "
            f"{matrix.n_rows:,}. Set solver to 'auto', which reaches the same optimum, or send a sample."
        )
    K = np.empty((len(rows), len(rows)))
    for first in range(0, len(rows), 512):
        limits.report(0.0)
        K[first : first + 512] = matrix.tile(rows, rows[first : first + 512])[:, : len(rows)]
    return K


class _Trace:
    """The first steps whole, then evenly spaced ones, and always the last."""

    def __init__(self, matrix: KernelMatrix, rows: np.ndarray) -> None:
        self._rows: list[int] = rows.tolist()
        # The linear kernel sees x - centre, so the user's b is less by w·centre = Σ y alpha (row·centre).
        along = matrix.rows @ matrix.centre if isinstance(matrix, LinearMatrix) else np.zeros(matrix.n_rows)
        self._along_centre: list[float] = along[rows].tolist()
        self._w_centre, self._stride = 0.0, 1
        self._kept: list[tuple[float, ...]] = []
        self._last: list[tuple[float, ...]] = []

    def add(self, smo: Smo, i: int, j: int, line: tuple[float, ...], change_i: float, change_j: float) -> None:
        """The step that `smo` has just taken. `line` is L, H and eta; the changes are those of y × alpha."""
        self._w_centre += change_i * self._along_centre[i] + change_j * self._along_centre[j]
        step, pair = smo.steps, (self._rows[i], self._rows[j])
        self._last = [(step, *pair, *line, smo.alpha[i], smo.alpha[j], smo.b - self._w_centre, smo.W)]
        if step < TRACED_WHOLE or (step - TRACED_WHOLE) % self._stride == 0:
            self._kept.append(self._last.pop())
        if len(self._kept) == TRACED_WHOLE + TRACED_THINNED:
            self._last = self._kept[-1:]
            del self._kept[TRACED_WHOLE + 1 :: 2]
            self._stride *= 2

    def steps(self) -> np.ndarray:
        return np.array(self._kept + self._last, TRACE)
