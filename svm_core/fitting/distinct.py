"""Merge repeated rows into one of greater weight, in an order that does not depend on the input's.

So a weight of 3 and three copies are the same problem, bit for bit, and so is any shuffle of the rows.
"""

from dataclasses import dataclass

import numpy as np

from svm_core.data.matrix import FlatRows, Matrix, flat_rows
from svm_core.runtime.compiled.jit import inlined, jit, jit_reduction


@dataclass(frozen=True)
class Distinct:
    """Distinct row d stands for the input rows `members[starts[d]:starts[d + 1]]`. Targets ascend."""

    members: np.ndarray
    starts: np.ndarray
    rows: np.ndarray  # The first member of each.
    targets: np.ndarray
    weights: np.ndarray

    def take(self, chosen: np.ndarray) -> "Distinct":
        """`chosen` ascend."""
        sizes, is_chosen = np.diff(self.starts), np.zeros(len(self.rows), np.bool_)
        is_chosen[chosen] = True
        members, starts = self.members[is_chosen.repeat(sizes)], np.append(0, sizes[chosen].cumsum())
        return Distinct(members, starts, self.rows[chosen], self.targets[chosen], self.weights[chosen])


def merge_repeats(matrix: Matrix, targets: np.ndarray, weights: np.ndarray) -> Distinct:
    """Rows of weight 0 are left out."""
    flat, hashes = flat_rows(matrix), np.empty(len(targets), np.uint64)
    _hash_rows(flat, flat.values.view(np.uint64), hashes)
    order = np.flatnonzero(weights)
    order = order[np.argsort(hashes[order])]
    order = order[np.argsort(targets[order], kind="stable")]
    is_new = np.ones(len(order), np.bool_)
    hashes, ordered = hashes[order], targets[order]
    is_new[1:] = (hashes[1:] != hashes[:-1]) | (ordered[1:] != ordered[:-1])
    _confirm_repeats(flat, order, is_new)
    starts = np.flatnonzero(is_new)
    rows = order[starts]
    return Distinct(order, np.append(starts, len(order)), rows, targets[rows], np.add.reduceat(weights[order], starts))


def variance(matrix: Matrix, distinct: Distinct, n_columns: int) -> float:
    """Of all the matrix's cells together, each row counted by its weight."""
    # Measuring from a typical cell keeps the squares from cancelling.
    origin = float(matrix[distinct.rows[0], 0])
    moments = np.empty((2, len(distinct.rows)))
    _row_moments(flat_rows(matrix), distinct.rows, n_columns, origin, moments)
    mean, mean_square = moments @ (distinct.weights / distinct.weights.sum()) / n_columns
    return max(float(mean_square - mean * mean), 0.0)


def share_out(
    distinct: Distinct, weights: np.ndarray, rows: np.ndarray, alphas: np.ndarray, costs: np.ndarray, *, evenly: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Divide the alphas of some distinct rows among their members, each bounded by cost × its weight.

    Members are filled one by one, for the fewest support vectors, or else `evenly`, by weight.
    Returns the members that got a share, the position in `rows` that it came from, and the share.
    """
    most = int((distinct.starts[rows + 1] - distinct.starts[rows]).sum())
    out = np.empty(most, np.intp), np.empty(most, np.intp), np.empty(most)
    count = _share_out(distinct.members, distinct.starts, distinct.weights, weights, rows, alphas, costs, evenly, *out)
    return out[0][:count], out[1][:count], out[2][:count]


@jit
def _share_out(
    members: np.ndarray,
    starts: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    alphas: np.ndarray,
    costs: np.ndarray,
    evenly: bool,
    receivers: np.ndarray,
    origins: np.ndarray,
    shares: np.ndarray,
) -> int:
    count = 0
    for origin in range(len(rows)):
        row, left = rows[origin], alphas[origin]
        full = left == costs[origin] * totals[row]
        for member in members[starts[row] : starts[row + 1]]:
            if evenly:
                share = alphas[origin] * (weights[member] / totals[row])
            else:
                share = min(np.inf if full else left, costs[origin] * weights[member])
            if share > 0:
                receivers[count], origins[count], shares[count] = member, origin, share
                count, left = count + 1, left - share
    return count


@inlined
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@jit
def _hash_rows(flat: FlatRows, bits: np.ndarray, hashes: np.ndarray) -> None:
    """Zeros add nothing, so a row hashes alike whether dense or sparse."""
    for row in range(len(hashes)):
        start, total = flat.starts[row], np.uint64(0)
        for entry in range(start, flat.starts[row + 1]):
            column = np.uint64(flat.columns[entry]) if len(flat.columns) else entry - start
            term = _mix(bits[entry] + column * np.uint64(0xD1B54A32D192ED03))
            total += term ^ (term >> np.uint64(32)) if flat.values[entry] != 0 else np.uint64(0)
        hashes[row] = total


@jit
def _confirm_repeats(flat: FlatRows, order: np.ndarray, is_new: np.ndarray) -> None:
    """Equal hashes are only evidence: mark as new each row that differs from the one before it."""
    for position in range(1, len(order)):
        if not is_new[position]:
            row, other = order[position], order[position - 1]
            start, other_start = flat.starts[row], flat.starts[other]
            length = flat.starts[row + 1] - start
            differs = length != flat.starts[other + 1] - other_start
            for k in range(np.uint64(0) if differs else length):
                differs |= flat.values[start + k] != flat.values[other_start + k]
                if len(flat.columns):
                    differs |= flat.columns[start + k] != flat.columns[other_start + k]
            is_new[position] = differs


@jit_reduction
def _row_moments(flat: FlatRows, rows: np.ndarray, n_columns: int, origin: float, moments: np.ndarray) -> None:
    for position in range(len(rows)):
        start, stop = flat.starts[rows[position]], flat.starts[rows[position] + 1]
        unlisted = n_columns - np.int64(stop - start)
        total, squares = -origin * unlisted, origin * origin * unlisted
        for entry in range(start, stop):
            total += flat.values[entry] - origin
            squares += (flat.values[entry] - origin) ** 2
        moments[0, position], moments[1, position] = total, squares
