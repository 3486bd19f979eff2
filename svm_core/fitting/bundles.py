"""Trained machines as a few long arrays: a thousand classes make half a million, too many for an object each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svm_core.fitting.distinct import share_out
from svm_core.fitting.problem import Problem
from svm_core.fitting.trainer import Machine
from svm_core.params import Params
from svm_core.runtime.compiled.jit import jit
from svm_core.solvers.certificate import Solution, Status

# What is known of each machine. `stopped` is at max_iter.
REPORT = np.dtype([("b", float), ("gap", float), ("objective", float), ("steps", np.int64), ("stopped", bool)])
MOST_TRACED, _MOST_HISTORIES = 20_000, 8


class Alphas(NamedTuple):
    """Some machines' variables, end to end. See `Machine`."""

    sizes: np.ndarray
    rows: np.ndarray
    beta: np.ndarray
    costs: np.ndarray
    units: np.ndarray


class Bundle(NamedTuple):
    """Some machines of a model, in their order. Their coefficients lie end to end, `sizes` of them for each."""

    numbers: np.ndarray
    reports: np.ndarray
    sigmoids: np.ndarray | None
    sizes: np.ndarray
    rows: np.ndarray  # Of the training matrix.
    coefficients: np.ndarray
    at_bound: np.ndarray
    solutions: dict[int, Solution]  # Only those whose trace or history may be shown.


class Bundler:
    """Hands the alphas of distinct rows back to the training rows."""

    def __init__(self, problem: Problem, params: Params) -> None:
        self.distinct, self.weights = problem.layout.distinct, problem.targets.weights
        self.squared_slack = params.loss == "squared_hinge"

    def of_machines(self, machines: Mapping[int, Machine], sigmoids: np.ndarray | None = None) -> Bundle:
        numbers, each = np.array(list(machines)), list(machines.values())
        reports = np.array([_report(one) for one in each], REPORT)
        rows, beta, costs = (np.concatenate(list(map(attrgetter(name), each))) for name in ("rows", "beta", "costs"))
        sizes, units = np.array([len(one.beta) for one in each]), np.array([one.unit for one in each])
        bundle = self.of_alphas(numbers, reports, sigmoids, Alphas(sizes, rows, beta, costs, units))
        shown, room = set(slowest(reports)), MOST_TRACED
        for at, (number, machine) in enumerate(machines.items()):
            solution = machine.solution
            if at in shown or (room > 0 and len(solution.trace)):
                is_large = len(machines) > _MOST_HISTORIES
                bundle.solutions[number] = replace(solution, beta=np.empty(0), sums=None) if is_large else solution
            room -= len(solution.trace)
        return bundle

    def of_alphas(
        self, numbers: np.ndarray, reports: np.ndarray, sigmoids: np.ndarray | None, alphas: Alphas
    ) -> Bundle:
        used = alphas.beta.nonzero()[0]
        beta, costs = alphas.beta[used], alphas.costs[used]
        rows, origins, shares = share_out(
            self.distinct, self.weights, alphas.rows[used], np.abs(beta), costs, evenly=self.squared_slack
        )
        owners = np.arange(len(numbers)).repeat(alphas.sizes)[used[origins]]
        at_bound = (shares == costs[origins] * self.weights[rows]) & (not self.squared_slack)
        coefficients = np.copysign(shares, beta[origins]) / alphas.units[owners]
        sizes = np.bincount(owners, minlength=len(numbers))
        return Bundle(numbers, reports, sigmoids, sizes, rows.astype(np.int32), coefficients, at_bound, {})


def _report(machine: Machine) -> tuple[float, float, float, int, bool]:
    found = machine.solution
    return machine.b, found.gap, found.objective, found.steps, found.status is Status.STEP_LIMIT


def slowest(reports: np.ndarray) -> list[int]:
    """The places of the few machines that took the most steps."""
    if len(reports) <= _MOST_HISTORIES:
        return list(range(len(reports)))
    return sorted(np.argsort(-reports["steps"], kind="stable")[:_MOST_HISTORIES].tolist())


def by_vector(whole: Bundle, n_rows: int) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """The support vectors' rows, ascending; their coefficients, vectors × machines; and which are at a bound."""
    ends = np.zeros(n_rows + 1, np.int32)
    owners, values, at_bound = (np.empty_like(each) for each in (whole.rows, whole.coefficients, whole.at_bound))
    _sort_by_row(whole.sizes, whole.rows, whole.coefficients, whole.at_bound, ends, owners, values, at_bound)
    support = np.flatnonzero(ends[1:] != ends[:-1])
    starts = np.zeros(len(support) + 1, np.int32)
    starts[1:] = ends[support + 1]
    return support, sparse.csr_array((values, owners, starts), (len(support), len(whole.sizes))), at_bound


def joined(bundles: Sequence[Bundle]) -> Bundle:
    """All of a model's machines, in their order."""
    if len(bundles) == 1:
        return bundles[0]
    count = sum(len(bundle.numbers) for bundle in bundles)
    reports, sizes = np.empty(count, REPORT), np.empty(count, np.intp)
    sigmoids = None if bundles[0].sigmoids is None else np.empty((count, 2))
    for bundle in bundles:
        reports[bundle.numbers], sizes[bundle.numbers] = bundle.reports, bundle.sizes
        if sigmoids is not None:
            sigmoids[bundle.numbers] = bundle.sigmoids
    ends = np.cumsum(sizes)
    rows, values, at_bound = (np.empty(ends[-1], dtype) for dtype in (np.int32, np.float64, np.bool_))
    for bundle in bundles:
        shifts = ends[bundle.numbers] - np.cumsum(bundle.sizes)
        places = np.arange(len(bundle.rows)) + np.repeat(shifts, bundle.sizes)
        rows[places], values[places], at_bound[places] = bundle.rows, bundle.coefficients, bundle.at_bound
    solutions = {number: solution for bundle in bundles for number, solution in bundle.solutions.items()}
    return Bundle(np.arange(count), reports, sigmoids, sizes, rows, values, at_bound, solutions)


@jit
def _sort_by_row(
    sizes: np.ndarray,
    rows: np.ndarray,
    coefficients: np.ndarray,
    flags: np.ndarray,
    ends: np.ndarray,
    owners: np.ndarray,
    sorted_coefficients: np.ndarray,
    sorted_flags: np.ndarray,
) -> None:
    """A counting sort. Row r's entries come to lie from `ends[r]` to `ends[r + 1]`, in the machines' order."""
    for row in rows:
        ends[row + 1] += 1
    total = 0
    for row in range(1, len(ends)):
        ends[row], total = total, total + ends[row]
    first = 0
    for machine in range(len(sizes)):
        for entry in range(first, first + sizes[machine]):
            place = ends[rows[entry] + 1]
            owners[place], sorted_coefficients[place], sorted_flags[place] = machine, coefficients[entry], flags[entry]
            ends[rows[entry] + 1] += 1
        first += sizes[machine]
