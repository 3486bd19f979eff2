"""Block SMO.

A large problem starts from the solutions of its neighbourhoods, each solved alone.
A round then picks the variables that violate the optimality conditions most, solves for them with pair steps, and
applies their change to every gradient. Once few variables are likely to move, those are solved as a problem
of their own. Rounds run in float32 where that is safe; then every gradient that float32 could have put on
the wrong side is recomputed in float64, and the solve resumes if the true gap is still too wide.
"""

import math
from dataclasses import replace
from enum import Enum, auto
from functools import partial

import numpy as np

from svm_core.kernels.matrices import Block, KernelMatrix
from svm_core.kernels.precision import Precisions
from svm_core.kernels.stored import StoredMatrix
from svm_core.runtime.threads import map_threads
from svm_core.solvers.certificate import (
    CERTAIN,
    FIRST_GAP,
    NO_LIMIT,
    History,
    Limits,
    Solution,
    Status,
    conclude,
    progress,
)
from svm_core.solvers.dual import Dual, margin
from svm_core.solvers.smo import free_newton
from svm_core.solvers.smo.pair_steps import solve_block, solve_twins
from svm_core.solvers.smo.products import Products, cache_bytes
from svm_core.solvers.smo.variables import Edges, Variables

# Variables in a block. A block that computes kernel rows only as it needs them can afford to be larger, and
# takes a whole problem of up to twice its size.
_BLOCK, _LAZY_BLOCK = 512, 1024
_STORED_BLOCK = 4096  # Of a matrix that is worth storing, but too large for that. It makes for few rounds.
_FEWEST_PARTED = 4 * _LAZY_BLOCK  # Fewer variables would make too few neighbourhoods to gain from.
_MOST_STORED = 256 << 20  # Bytes of a matrix that is worth storing. Steps on a larger one wait for memory.

_AIM = 0.95  # Of a target: steps aim inside it, so that rounding does not leave the true gap just outside.
# How far a part is solved, as a share of the gap outside it: more would be undone.
_INNER_GAP, _NEIGHBOURHOOD_GAP = 0.1, 0.05
_FLOAT32_GAP = 1e-4  # Of a round's first gap: float32's steps are true no further without a fresh gradient.
# The most steps for each variable: of a block; of a neighbourhood, which is only a start; and of a large block's
# first round, whose steps are slow, so that it soon looks whether it can shrink.
_BLOCK_STEPS, _NEIGHBOURHOOD_STEPS, _STEPS_BEFORE_SHRINKING = 20, 5, 3
_SMALLEST_ROUND, _SHORTEST_ROUND = 100, 200  # In variables and in steps: less would not repay Python's share.

# A variable is likely to move if its gradient lies within these shares, of the first gap or the present one, of b.
_REACH_OF_FIRST_GAP, _REACH_OF_GAP = 0.025, 0.03
_SHRINK_BELOW = 0.5  # Shrinking pays when at most this share of the variables is likely to move.

# Pair steps crawl after so many for each support vector; or after a third of that, if those for each free variable
# have already cost more than a Newton step would.
_CRAWL, _CRAWL_OF_FREE = 100, 40
_STEPS_BEFORE_NEWTON = 2000  # Most solves end sooner, and never pay for the test.
_FIRST_NEWTON, _LARGEST_NEWTON = 128, 2048  # Variables. The cost grows with their cube.

# A descent must cut the best true gap to this share. In float64, a few that do not mean that none will.
_LEAST_GAIN, _MOST_SETBACKS = 0.7, 3
_MOST_RELAPSES = 50  # Rounds that met their target, by a gradient that rounding had made false.
_ROUNDS_PER_NOISE_TEST, _NOISE_SHARE = 16, 1e-3  # The test costs a median. Noise below this share of the gap is no bar.
_FLOAT32_STARTS = 1e-10, 1e10  # Beyond these sizes of β, float32's squares leave its range.
_EPSILON = float(np.finfo(np.float64).eps)


class _Halt(Enum):
    """Why descent cannot go on as it is. `_Run.solve` then looks at the true gradient, and decides."""

    MARGIN_CLOSED = auto()
    STEP_LIMIT = auto()
    NO_MOVEMENT = auto()  # A round changed β by no more than its rounding.
    RELAPSES = auto()
    NEEDS_FLOAT64 = auto()  # Newton steps are due, and would magnify float32's noise.
    ROUNDING_NOISE = auto()  # Even float64's gradient is less exact than the target.


def solve(dual: Dual, matrices: Precisions, limits: Limits) -> Solution:
    run = _Run(dual, matrices, limits)
    solution, ended = run.solve(), run.all
    return replace(solution, sums=np.array([-ended.linear - ended.ridge * ended.beta - ended.gradient, ended.error]))


def _gap(edges: Edges) -> float:
    return max(high - low for high, low in edges)


def _newton_cost(size: int, steps: int) -> int:
    """In pair steps, roughly: Python's share, one factorisation, and a product with the Hessian for each step."""
    return 200 + size**3 // 2000 + steps * (5 + size**2 // 1000)


class _Run:
    def __init__(self, dual: Dual, matrices: Precisions, limits: Limits) -> None:
        self.dual, self.limits, self.exact = dual, limits, matrices.exact
        # Lets the monitor cancel; it keeps the furthest progress that it has been told. Were this a method, the
        # products would hold the run in a cycle, and its kernel rows would outlive it.
        self._check = partial(limits.report, 0.0)
        suits_float32 = _FLOAT32_STARTS[0] < (np.abs(dual.start).max() or 1.0) < _FLOAT32_STARTS[1]
        self._descend_on(matrices.fast if matrices.fast and suits_float32 else matrices.exact)
        self.all = Variables.at_zero(dual)
        self.steps = self.rounds = self.relapses = 0
        self.newton_due, self.newton_size = _STEPS_BEFORE_NEWTON, 0  # The size is 0 until the solve has crawled.
        self.first_gap = 0.0
        self.history = History()
        self.halt: _Halt | None = None

    @property
    def matrix(self) -> KernelMatrix:
        return self.products.matrix

    @property
    def in_float64(self) -> bool:
        return self.matrix.dtype == np.float64

    def _descend_on(self, matrix: KernelMatrix) -> None:
        self.products = self._products_of(matrix)  # First, to let go of what the last ones held.
        # Lazy blocks spare the rows of what is no support vector, but in a regression nearly all rows are.
        gains = matrix.worth_storing and not matrix.stored_rows and not (matrix.lazy_blocks and self.dual.tube is None)
        if gains and len(self.dual.own_rows) <= self._most_stored_rows():
            self.products = self._products_of(self._stored(self.dual.own_rows))

    def _most_stored_rows(self) -> int:
        return math.isqrt(min(_MOST_STORED, cache_bytes(self.limits.n_threads)) // self.matrix.dtype.itemsize)

    def _stored(self, rows: np.ndarray) -> StoredMatrix:
        return StoredMatrix(self.matrix, rows, self.limits.n_threads, self._check)

    @property
    def _stores_blocks(self) -> bool:
        return self.matrix.worth_storing and not (self.matrix.lazy_blocks or self.products.keeps_rows)

    def solve(self) -> Solution:
        everything = self.all
        if self.dual.start.any():
            self._move(everything, np.arange(len(everything)), self.dual.start)
        elif len(everything) > _FEWEST_PARTED and not (self.limits.max_steps or self.matrix.stored_rows):
            self._solve_apart(self.exact.neighbourhoods(everything.rows, 2 * _LAZY_BLOCK))
        best, setbacks = math.inf, 0
        while True:
            self._descend(everything, None)
            gap, tol = self._certify(), self._tolerance()
            if tol is None:
                return self._conclude(Status.NO_MARGIN)
            if gap <= CERTAIN * tol:
                return self._conclude(Status.CONVERGED)
            if self.steps >= (self.limits.max_steps or NO_LIMIT):
                return self._conclude(Status.STEP_LIMIT)
            if self.halt or not gap < _LEAST_GAIN * best:
                setbacks += self.in_float64
                self.halt, self.relapses = None, 0
                if not self.in_float64:
                    self._descend_on(self.exact)
            if setbacks > _MOST_SETBACKS or not math.isfinite(gap):
                return self._conclude(Status.STALLED)
            best = min(best, gap)

    def _solve_apart(self, parts: list[np.ndarray]) -> None:
        """Start from each neighbourhood's own solution, which a local kernel brings close to the whole one."""
        beta = np.zeros(len(self.all))

        def solve_part(part: np.ndarray) -> int:
            self._check()
            block = self.all.take(part)
            ((high, low),) = block.edges()
            steps = 0
            if high > low:
                target, limit = _NEIGHBOURHOOD_GAP * (high - low), _NEIGHBOURHOOD_STEPS * len(part)
                steps, _ = solve_block(self.matrix, block, (high + low) / 2, target, limit)
            beta[part] = block.beta
            return steps

        self.steps += sum(map_threads(solve_part, parts, self.limits.n_threads))
        self._move(self.all, np.arange(len(beta)), beta)

    def _conclude(self, status: Status) -> Solution:
        return conclude(self.dual, self.all.beta, self.all.gradient, status, self.steps, self.history)

    def _tolerance(self) -> float | None:
        """tol, in the units of the gradient. None once the margin has closed."""
        if self.dual.least_norm is None:
            return self.limits.tol * self.dual.unit
        beta, gradient = self.all.beta, self.all.gradient
        if abs(beta @ gradient) <= self.dual.least_norm**2:
            return None
        # Until the margin opens, aim at the narrowest one that would be accepted.
        narrowest = self.dual.least_norm**2 / np.abs(beta).sum()
        unit = max(margin(self._conclude(Status.CONVERGED).levels), float(narrowest))
        # LIBSVM applies tol before dividing by the margin. Meet that too, unless it takes more than two further digits.
        return self.limits.tol * min(unit, max(1.0, unit / 100))

    def _descend(self, variables: Variables, goal: float | None) -> None:
        """Narrow the gap of `variables` to `goal`, or else to within tol, unless the run halts."""
        kept, may_shrink = np.empty(0, np.intp), False
        size = _LAZY_BLOCK if self.matrix.lazy_blocks else _BLOCK
        if self._stores_blocks:
            size = max(size, min(_STORED_BLOCK, self._most_stored_rows()))
        whole = len(variables) <= size * (1 + self.matrix.lazy_blocks) or self._is_stored(variables)
        while not self.halt:
            gap, target = _gap(edges := variables.edges()), goal or _AIM * (self._tolerance() or 0)
            self.halt = None if target else _Halt.MARGIN_CLOSED
            if self.halt or not gap > target:
                return
            if goal:
                self._check()
            else:
                self._report(gap, target)
            inner_target = max(_AIM * target, (_INNER_GAP / 3 if whole else _INNER_GAP) * gap)
            if may_shrink and self._shrink(variables, edges, inner_target):
                kept = kept[:0]
                continue
            if whole:
                patience = _STEPS_BEFORE_SHRINKING if len(variables) > _BLOCK and not may_shrink else _BLOCK_STEPS
                reachable = max(_AIM * target, _FLOAT32_GAP * gap)
                self._round(variables, np.arange(len(variables)), edges, reachable, patience)
            else:
                chosen = np.concatenate([variables.most_violating(edges, size - len(kept), kept), kept])
                before = variables.beta[chosen]
                self._round(variables, np.sort(chosen), edges, inner_target, _BLOCK_STEPS)
                # Free variables that moved stay, newest first: without them, rounds undo each other's work.
                kept = chosen[(variables.beta[chosen] != before) & variables.is_free(chosen)][: size // 2]
            may_shrink = len(variables) > _BLOCK and (whole or self.rounds % 2 == 0)
            self._newton_if_crawling(variables)
            self.rounds += 1
            tests_noise = self.rounds % _ROUNDS_PER_NOISE_TEST == 0 and self.in_float64
            if tests_noise and self._noise(variables) > max(self.limits.tol if goal else target, _NOISE_SHARE * gap):
                self.halt = _Halt.ROUNDING_NOISE

    def _is_stored(self, variables: Variables) -> bool:
        return variables is self.all and bool(self.matrix.stored_rows)

    def _shrink(self, variables: Variables, edges: Edges, target: float) -> bool:
        """If few variables are likely to move, solve for them alone and then update the rest once."""
        reach = max(_REACH_OF_FIRST_GAP * min(FIRST_GAP, self.first_gap), _REACH_OF_GAP * _gap(edges))
        likely = variables.reaching([(level, level) for level in variables.levels(edges)], reach)
        if np.count_nonzero(likely) > _SHRINK_BELOW * (
            self.matrix.stored_rows if self._is_stored(variables) else len(variables)
        ):
            return False
        inside, outside = np.flatnonzero(likely), np.flatnonzero(~likely)
        part = variables.take(inside)
        self._descend(part, target)
        change = part.beta - variables.beta[inside]
        variables.put(inside, part)
        sums, error = self._multiply(variables.rows[outside], part.rows, change)
        variables.gradient[outside] -= sums
        variables.error[outside] += error
        return True

    def _round(self, variables: Variables, chosen: np.ndarray, edges: Edges, target: float, patience: int) -> None:
        """`patience` is the most steps for each chosen variable."""
        block = variables.take(chosen)
        limit = min(
            max(self.newton_due - self.steps, _SHORTEST_ROUND) if self.newton_size else NO_LIMIT,
            patience * max(len(block), _SMALLEST_ROUND),
            (self.limits.max_steps or NO_LIMIT) - self.steps,
        )
        high, low = max(edges, key=lambda edge: edge[0] - edge[1])
        if self.dual.tube is not None and self._is_stored(variables):
            steps, kernel_rows = solve_twins(self.matrix, block, (high + low) / 2, target, limit, self.dual.tube), None
        else:
            matrix = self._stored(block.rows) if self._stores_blocks and not self.matrix.stored_rows else self.matrix
            steps, kernel_rows = solve_block(matrix, block, (high + low) / 2, target, limit)
        whole = len(chosen) == len(variables)
        self.steps += steps
        change = self._move(variables, chosen, block.beta, kernel_rows if whole else None)
        # The block's own gradient and the true one can disagree only through rounding.
        if whole and steps < limit and _gap(variables.edges()) > 2 * target:
            self.relapses += 1
        if self.steps == self.limits.max_steps:
            self.halt = _Halt.STEP_LIMIT
        elif not (np.abs(change) > 4 * _EPSILON * np.abs(block.beta)).any():
            self.halt = _Halt.NO_MOVEMENT
        elif self.relapses > _MOST_RELAPSES:
            self.halt = _Halt.RELAPSES

    def _newton_if_crawling(self, variables: Variables) -> None:
        """Once pair steps crawl, spend about as long on Newton steps as on them."""
        if self.halt or self.steps < self.newton_due:
            return
        free = np.flatnonzero(variables.is_free())
        if not self.newton_size:
            cheap = self.steps > _CRAWL_OF_FREE * len(free) + _newton_cost(len(free), 1)
            if self.steps < (_CRAWL / 3 if cheap else _CRAWL) * np.count_nonzero(self.all.beta):
                return
            if not self.in_float64:
                self.halt = _Halt.NEEDS_FLOAT64
                return
            self.newton_size = _FIRST_NEWTON
        if len(free) > 2:
            chosen = free[np.linspace(0, len(free) - 1, min(len(free), self.newton_size)).astype(np.intp)]
            part = variables.take(chosen)
            hessian = self.exact.tile(part.rows, part.rows)[:, : len(part)] + np.diag(part.ridge)
            pinned = free_newton.settle(hessian, part, self._check)
            self._move(variables, chosen, part.beta)
            # A subset that sends few variables to their bounds is too small to hold the valley.
            if len(chosen) < len(free) and pinned < len(chosen) / 4:
                self.newton_size = min(2 * self.newton_size, _LARGEST_NEWTON)
            self.newton_due = self.steps + _newton_cost(min(len(free), self.newton_size), pinned)

    def _noise(self, variables: Variables) -> float:
        """About how far float64's own rounding moves a typical gradient."""
        lengths = np.sqrt(np.abs(self.exact.diagonal[variables.rows]))
        return float(_EPSILON / 4 * np.linalg.norm(variables.beta * lengths) * np.median(lengths))

    def _move(
        self, variables: Variables, chosen: np.ndarray, beta: np.ndarray, block: Block | None = None
    ) -> np.ndarray:
        """Give some variables new values, and keep every gradient true. Returns the change."""
        change = beta - variables.beta[chosen]
        if block is None:
            sums, error = self._multiply(variables.rows, variables.rows[chosen], change)
        else:
            moved, rows = np.flatnonzero(change), variables.rows
            sums, error = self.matrix.multiply_stored(
                block.cache, block.places[moved], rows, rows[moved], change[moved]
            )
        sums[chosen] += variables.ridge[chosen] * change
        variables.beta[chosen] = beta
        variables.gradient -= sums
        variables.error += error
        return np.asarray(change)

    def _multiply(self, targets: np.ndarray, sources: np.ndarray, change: np.ndarray) -> np.ndarray:
        return self.products.multiply(targets, sources, change, keep=len(self.all) > _BLOCK)

    def _certify(self) -> float:
        """The true gap: recompute in float64 each gradient that, within its error, could be an extreme."""
        everything, beta, error = self.all, self.all.beta, self.all.error
        if self.in_float64 or self.halt:
            doubtful = np.arange(len(everything))
        else:
            pessimistic = zip(everything.edges(-error), everything.edges(error), strict=True)
            could_be_extreme = everything.reaching([(low, high) for (high, _), (_, low) in pessimistic], error)
            # The objective sums over every support vector. Its real error is far below this bound, so 3 tol is safe.
            objective = beta @ (everything.gradient - everything.linear)
            counted = (beta != 0) & (np.abs(beta) @ error > 3 * self.limits.tol * abs(objective))
            doubtful = np.flatnonzero(could_be_extreme | counted)
        sums, _ = self._products_of(self.exact).multiply(everything.rows[doubtful], everything.rows, beta, keep=False)
        everything.gradient[doubtful] = -(everything.linear + everything.ridge * beta)[doubtful] - sums
        error[doubtful] = 0
        return _gap(everything.edges()) if np.isfinite(sums).all() else math.inf

    def _products_of(self, matrix: KernelMatrix) -> Products:
        return Products(matrix, self.dual.rows, self.limits.n_threads, self._check)

    def _report(self, gap: float, target: float) -> None:
        self.first_gap = max(self.first_gap, gap)
        self.history.note(self.steps, gap * _AIM * self.limits.tol / target)
        self.limits.report(progress(self.first_gap, gap, target))
