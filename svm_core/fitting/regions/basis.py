"""What a trend is a sum of: flags, and the hats of fine curves. And how large each of their effects may be."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg

from svm_core.data.matrix import FlatRows, Matrix, as_dense, flat_rows, sample_of
from svm_core.kernels.curves import Curves

_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 10_000_000
# A Newton step takes the cube of the terms, and a pass the square of a row's. The kernel sees what is left out.
_MOST_COLUMNS, _MOST_CURVES, _MOST_KNOTS = 1000, 48, 1000
_MOST_LEVELS = 400  # A number of so few values, such as the days of a year, has a knot at each.
_QUANTILES = 8, 48  # The fewest and the most knots of any other.
_ROWS_PER_KNOT = 20
_FIRST_VARIANCE, _LEAST_VARIANCE, _ROUNDS = 0.01, 1e-8, 8
_LEAST_NOISE, _CANCELLED = 1e-3, 1e-12  # Of the targets' variance; and of their mean square.


class Block(NamedTuple):
    """Some terms, whose effects' covariance is a mixture of these shapes."""

    terms: np.ndarray
    shapes: np.ndarray


@dataclass(frozen=True)
class Basis:
    curves: Curves
    used: np.ndarray  # The terms, as columns of `curves.basis`.
    blocks: list[Block]

    @classmethod
    def of(cls, matrix: Matrix, rows: np.ndarray, targets: np.ndarray, owners: np.ndarray) -> "Basis":
        """`targets` are rows × outputs. Flags of one owner, such as a column's categories, share a variance."""
        filled = (matrix[sample_of(rows, _SAMPLE_CELLS * matrix.shape[0] // max(matrix.size, 1) + 1)] != 0).sum(axis=0)
        columns = np.sort(np.argsort(-filled, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(filled))])
        chosen = sample_of(np.arange(len(rows)), min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(columns), 1)))
        sample = as_dense(matrix[rows[chosen]][:, columns]).T
        counts = np.array([len(np.unique(cells)) for cells in sample], np.intp)
        is_flag = (counts == 2) & (np.abs(sample).max(axis=1) <= 1) & (np.ptp(sample, axis=1) >= 0.5)
        numbers, flags = np.flatnonzero((counts > 1) & ~is_flag), columns[is_flag]
        if len(numbers) > _MOST_CURVES:
            explained = np.array([_explained(sample[at], targets[chosen]) for at in numbers])
            numbers = np.sort(numbers[np.argsort(-explained, kind="stable")[:_MOST_CURVES]])
        curves = Curves.of(columns[numbers], _knots(sample[numbers], counts[numbers], len(rows)))
        starts = curves.starts
        groups = (np.flatnonzero(owners[flags] == owner) for owner in np.unique(owners[flags]))
        blocks = [Block(terms, np.eye(len(terms))[None]) for terms in groups]
        blocks += [Block(len(flags) + np.arange(*ends), _shapes(ends[1] - ends[0])) for ends in pairwise(starts)]
        return cls(curves, np.append(flags, matrix.shape[1] + np.arange(starts[-1])), blocks)

    def at(self, rows: Matrix) -> FlatRows:
        terms = self.curves.basis(rows)[:, self.used]
        if not terms.nnz:  # Without a listed column, they would pass for dense.
            return FlatRows(np.zeros(rows.shape[0] + 1, np.uint64), np.empty(0, np.uint32), np.empty(0))
        return flat_rows(terms)

    def likeliest(self, gram: np.ndarray, products: np.ndarray, squares: float) -> tuple[np.ndarray, float]:
        """The effects' covariance, and the noise, under which least squares finds the targets likeliest.

        The arguments are weighted sums: of the terms and a 1 with themselves, with the targets, and of the squared
        targets. Each round is MacKay's: a variance is multiplied by what its effects gain over what they cost.
        """
        n_rows, n_outputs = gram[-1, -1], products.shape[1]
        least = _CANCELLED * squares / n_rows or 1.0
        spread = noise = max((squares - products[-1] @ products[-1] / n_rows) / n_rows / n_outputs, least)
        variances = [np.full(len(block.shapes), _FIRST_VARIANCE * spread) for block in self.blocks]
        for _ in range(_ROUNDS):
            system, precisions = gram / noise, []
            for (terms, shapes), own in zip(self.blocks, variances, strict=True):
                precisions.append(np.linalg.inv(np.tensordot(own, shapes, 1)))
                system[np.ix_(terms, terms)] += precisions[-1]
            doubt = linalg.cho_solve(linalg.cho_factor(system), np.eye(len(system)))
            w = doubt @ products / noise
            for (terms, shapes), own, precision in zip(self.blocks, variances, precisions, strict=True):
                pulls, learned = precision @ w[terms], precision - precision @ doubt[np.ix_(terms, terms)] @ precision
                gains, costs = np.tensordot(shapes, pulls @ pulls.T / n_outputs), np.tensordot(shapes, learned)
                own[:] = np.clip(
                    own * gains / np.maximum(costs, _CANCELLED / spread),
                    _LEAST_VARIANCE * spread,
                    spread / _FIRST_VARIANCE,
                )
            unexplained = (squares - np.vdot(w, 2 * products - gram @ w)) / n_outputs
            noise = max(unexplained / max(n_rows - np.vdot(doubt, gram) / noise, 1.0), _LEAST_NOISE * spread)
        covariance = np.zeros((len(self.used), len(self.used)))
        for (terms, shapes), own in zip(self.blocks, variances, strict=True):
            covariance[np.ix_(terms, terms)] = np.tensordot(own, shapes, 1)
        return covariance, float(noise)


def _explained(cells: np.ndarray, targets: np.ndarray) -> float:
    """The sum of squares that a few steps of one column account for."""
    steps = np.searchsorted(np.quantile(cells, np.linspace(0, 1, _QUANTILES[0])), cells)
    sums = np.array([np.bincount(steps, output - output.mean()) for output in targets.T])
    return float((sums**2 / np.maximum(np.bincount(steps), 1)).sum())


def _knots(columns: np.ndarray, counts: np.ndarray, n_rows: int) -> list[np.ndarray]:
    """The columns of fewest values choose first."""
    knots, room = [np.empty(0)] * len(columns), min(_MOST_KNOTS, n_rows // _ROWS_PER_KNOT)
    for done, at in enumerate(np.argsort(counts, kind="stable")):
        waiting = len(columns) - done
        most = int(np.clip(room // waiting, *_QUANTILES))
        if counts[at] <= max(most, min(_MOST_LEVELS, room - 2 * _QUANTILES[0] * (waiting - 1))):
            knots[at] = np.unique(columns[at])
        else:  # Half of them by the distinct values, so that one common value does not take them all.
            shares = np.linspace(0, 1, most)
            by_rows = np.quantile(columns[at], shares[::2], method="nearest")
            knots[at] = np.union1d(by_rows, np.quantile(np.unique(columns[at]), shares[:0:-2], method="nearest"))
        room -= len(knots[at])
    return knots


def _shapes(n_knots: int) -> np.ndarray:
    """Of a curve: a random walk along the knots, and an effect of each knot alone."""
    places = np.linspace(0, 1, n_knots)
    return np.array([1 - np.abs(np.subtract.outer(places, places)), np.eye(n_knots)])
