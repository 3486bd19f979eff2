"""Block SMO.

A large problem starts from the solutions of its neighbourhoods, each solved alone.
A round then picks the variables that violate the optimality conditions most, solves for them with pair steps, and
applies their change to every gradient. Once few variables are likely to move, those are solved as a problem
of their own. Rounds run in float32 where that is safe; then every gradient that float32 could have put on
the wrong side is recomputed in float64, and the solve resumes if the true gap is still too wide.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from svm_core.kernels.matrices import Block, KernelMatrix
from svm_core.kernels.precision import Precisions
from svm_core.runtime.threads import map_threads
from svm_core.solvers.certificate import CERTAIN, History, Limits, Solution, Status, conclude, progress
from svm_core.solvers.dual import Dual, margin
from svm_core.solvers.smo import free_newton
from svm_core.solvers.smo.pair_steps import solve_block
from svm_core.solvers.smo.products import Products
from svm_core.solvers.smo.variables import Edges, Variables

# Variables in a block. A block that computes kernel rows only as it needs them can afford to be larger, and
# takes a whole problem of up to twice its size.
_BLOCK, _LAZY_BLOCK = 512, 1024
# A block, and a shrunken problem, are solved to this share of the gap outside them: more would be undone.
_INNER_GAP = 0.1
# Shrink when at most this share of the variables is likely to move.
_SHRINK_BELOW = 0.5
_CRAWL = 100  # Pair steps for each support vector.
_FIRST_NEWTON = 128
_STEPS_PER_VARIABLE = 20
_LARGEST_NEWTON = 2048
_EPSILON = float(np.finfo(np.float64).eps)


def solve(dual: Dual, matrices: Precisions, limits: Limits) -> Solution:
    run = _Run(dual, matrices, limits)
    return replace(run.solve(), gradient=run.all.state[:2])


def _gap(edges: Edges) -> float:
    return max(high - low for high, low in edges)


def _newton_cost(size: int, steps: int) -> int:
    """In pair steps."""
    return 200 + size**3 // 2000 + steps * (5 + size**2 // 1000)


class _Run:
    def __init__(self, dual: Dual, matrices: Precisions, limits: Limits) -> None:
        self.dual, self.limits, self.exact = dual, limits, matrices.exact
        # Lets the monitor cancel; it keeps the furthest progress that it has been told. Were this a method, the
        # products would hold the run in a cycle, and its kernel rows would outlive it.
        self._check = partial(limits.report, 0.0)
        largest = np.abs(dual.start).max() or 1.0
        self.products = self._products_of(matrices.fast if matrices.fast and 1e-10 < largest < 1e10 else matrices.exact)
        self.all = Variables.at_zero(dual)
        self.steps = self.rounds = self.relapses = 0
        self.newton_due, self.newton_size = 2000, 0  # The size is 0 until the solve has crawled.
        self.first_gap = 0.0
        self.history = History()
        # Set when descent cannot go on as it is; `solve` then looks at the true gradient, and decides.
        self.stuck = False

    @property
    def matrix(self) -> KernelMatrix:
        return self.products.matrix

    def solve(self) -> Solution:
        everything = self.all
        if self.dual.start.any():
            self._move(everything, np.arange(len(everything)), self.dual.start)
        elif len(everything) > 4 * _LAZY_BLOCK and not self.limits.max_steps:
            self._solve_apart(self.exact.neighbourhoods(everything.rows, 2 * _LAZY_BLOCK))
        best, setbacks = math.inf, 0
        while True:
            self._descend(everything, None)
            gap, tol = self._certify(), self._tolerance()
            if tol is None:
                return self._conclude(Status.NO_MARGIN)
            if gap <= CERTAIN * tol:
                return self._conclude(Status.CONVERGED)
            if self.steps >= (self.limits.max_steps or math.inf):
                return self._conclude(Status.STEP_LIMIT)
            if self.stuck or not gap < 0.7 * best:
                setbacks += self.matrix is self.exact
                self.products, self.stuck, self.relapses = self._products_of(self.exact), False, 0
            if setbacks > 3 or not math.isfinite(gap):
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
                steps, _ = solve_block(self.matrix, block, (high + low) / 2, 0.05 * (high - low), 5 * len(part))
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
        # LIBSVM applies tol before dividing by the margin. Meet that too, within reason.
        return self.limits.tol * min(unit, max(1.0, unit / 100))

    def _descend(self, variables: Variables, goal: float | None) -> None:
        """Narrow the gap of `variables` to `goal`, or else to within tol, unless the run gets stuck."""
        kept, may_shrink = np.empty(0, np.intp), False
        size = _LAZY_BLOCK if self.matrix.lazy_blocks else _BLOCK
        whole = len(variables) <= size * (1 + self.matrix.lazy_blocks) or len(variables) == self.matrix.stored_rows
        while not self.stuck:
            gap, target = _gap(edges := variables.edges()), goal or 0.95 * (self._tolerance() or 0)
            self.stuck = not target
            if self.stuck or not gap > target:
                return
            if goal:
                self._check()
            else:
                self._report(gap, target)
            inner_target = max(0.95 * target, (_INNER_GAP / 3 if whole else _INNER_GAP) * gap)
            if may_shrink and self._shrink(variables, edges, inner_target):
                kept = kept[:0]
                continue
            if whole:
                # A large block's steps are slow, so a long solve soon stops to see whether it can shrink.
                patience = 3 if len(variables) > _BLOCK and not may_shrink else _STEPS_PER_VARIABLE
                self._round(variables, np.arange(len(variables)), edges, max(0.95 * target, 1e-4 * gap), patience)
            else:
                chosen = np.concatenate([variables.most_violating(edges, size - len(kept), kept), kept])
                before = variables.beta[chosen]
                self._round(variables, np.sort(chosen), edges, inner_target, _STEPS_PER_VARIABLE)
                # Free variables that moved stay, newest first: without them, rounds undo each other's work.
                kept = chosen[(variables.beta[chosen] != before) & variables.is_free(chosen)][: size // 2]
            may_shrink = len(variables) > _BLOCK and (whole or self.rounds % 2 == 0)
            self._cure_crawl(variables)
            self.rounds += 1
            if self.rounds % 16 == 0 and self.matrix is self.exact:
                self.stuck |= self._drowned(variables, max(self.limits.tol if goal else target, 1e-3 * gap))

    def _shrink(self, variables: Variables, edges: Edges, target: float) -> bool:
        """If few variables are likely to move, solve for them alone and then update the rest once."""
        reach = max(0.025 * min(2.0, self.first_gap), 0.03 * _gap(edges))
        likely = variables.reaching([(level, level) for level in variables.levels(edges)], reach)
        if np.count_nonzero(likely) > _SHRINK_BELOW * len(variables):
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
            max(self.newton_due - self.steps, 200) if self.newton_size else 2**62,
            patience * max(len(block), 100),
            (self.limits.max_steps or 2**62) - self.steps,
        )
        high, low = max(edges, key=lambda edge: edge[0] - edge[1])
        steps, kernel_rows = solve_block(self.matrix, block, (high + low) / 2, target, limit)
        whole = len(chosen) == len(variables)
        self.steps += steps
        change = self._move(variables, chosen, block.beta, kernel_rows if whole else None)
        # The block's own gradient and the true one can disagree only through rounding.
        if whole and steps < limit and _gap(variables.edges()) > 2 * target:
            self.relapses += 1
        # Changes within a few roundings of β are no progress.
        idle = not (np.abs(change) > 4 * _EPSILON * np.abs(block.beta)).any()
        self.stuck = idle or self.relapses > 50 or self.steps == self.limits.max_steps

    def _cure_crawl(self, variables: Variables) -> None:
        """Once pair steps crawl, spend about as long on Newton steps as on them."""
        if self.stuck or self.steps < self.newton_due:
            return
        free = np.flatnonzero(variables.is_free())
        if not self.newton_size:
            cheap = self.steps > 40 * len(free) + _newton_cost(len(free), 1)
            if self.steps < (_CRAWL / 3 if cheap else _CRAWL) * np.count_nonzero(self.all.beta):
                return
            if self.matrix is not self.exact:  # Newton steps would magnify float32's noise.
                self.stuck = True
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

    def _drowned(self, variables: Variables, goal: float) -> bool:
        """Whether float64's own rounding of the gradient exceeds `goal`."""
        lengths = np.sqrt(np.abs(self.exact.diagonal[variables.rows]))
        return bool(_EPSILON / 4 * np.linalg.norm(variables.beta * lengths) * np.median(lengths) > goal)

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
        if self.matrix is self.exact or self.stuck:
            doubtful = np.arange(len(everything))
        else:
            pessimistic = zip(everything.edges(-error), everything.edges(error), strict=True)
            could_be_extreme = everything.reaching([(low, high) for (high, _), (_, low) in pessimistic], error)
            # The objective sums over every support vector. Its real error is far below this bound.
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
        self.history.note(self.steps, gap * 0.95 * self.limits.tol / target)
        self.limits.report(progress(self.first_gap, gap, target))
