"""Choose how to evaluate a kernel on given rows: the fastest ways whose rounding cannot spoil the answer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense, as_matrix, sample_of, shifted
from svm_core.errors import InvalidData
from svm_core.kernels import panels
from svm_core.kernels.additive import AdditivePart
from svm_core.kernels.embedded import EmbeddedVectors, SumMatrix
from svm_core.kernels.formulas import POWER, PRODUCT, SQUARED_DIFFERENCE, Formula, Kernel
from svm_core.kernels.matrices import FunctionMatrix, KernelMatrix, LinearMatrix
from svm_core.kernels.point_matrices import BlasMatrix, PanelMatrix, PointMatrix
from svm_core.kernels.points import Lift, choose_centre

_ROUNDING_32, _ROUNDING_64 = 2.0**-24, 2.0**-53
# Beyond this squared norm of a lifted point, float32 keeps under two digits of the exponent.
_LARGEST_NORM = 2e5
_LARGEST_KERNEL_DIGITS = 120
# Up to this squared norm, a prediction's Matérn values keep 11 digits as differences of norms. A learned kernel is
# often so narrow, and a regression's large units would otherwise send it term by term.
_SAFE_MATERN_NORM = 2e4
# Dense points with more non-zeros than this go to BLAS.
_WIDE = 160


class Precisions(NamedTuple):
    """One kernel matrix in float64 and, where that is of use, in float32."""

    exact: KernelMatrix
    fast: KernelMatrix | None = None


def bearable_error(tol: float, largest_alpha: float, n_rows: int) -> float:
    """In a kernel value. Such errors add up like a random walk over the alphas."""
    return tol / (100 * largest_alpha * math.sqrt(n_rows))


def for_training(kernel: Kernel, centre: np.ndarray, matrix: Matrix, rows: np.ndarray, accuracy: float) -> Precisions:
    """`accuracy` is the error in a kernel value that the answer can bear."""
    if kernel.function:
        return Precisions(FunctionMatrix(kernel.function, matrix[rows]))
    if kernel.embedding:
        return _of_embedding(kernel, matrix[rows], accuracy)
    if kernel.name == "linear":
        centred = _centred_rows(kernel, centre, matrix, rows)
        linear = LinearMatrix(centred, centre, lambda: _exact(kernel, centre, matrix, rows, accuracy)[0])
        _refuse_overflow(kernel, linear.diagonal)
        return Precisions(linear)
    return _of_points(kernel, centre, matrix, rows, accuracy)


def joint_parts(kernel: Kernel, rows: Matrix) -> Iterator[tuple[Kernel, np.ndarray, Matrix, np.ndarray]]:
    """For each part: the named kernel alone, the centre and the points that it sees, and their numbers."""
    assert kernel.embedding
    plain, every = replace(kernel, embedding=None), np.arange(rows.shape[0])
    joint, parts = kernel.embedding.joint_points(rows), kernel.embedding.parts
    for part in parts:
        points = joint if len(parts) == 1 else as_matrix(joint[:, part])
        moves = plain.formula.decays and len(every)  # Only distances are the same about any centre.
        yield plain, choose_centre(plain, points, every) if moves else np.zeros(points.shape[1]), points, every


def _of_embedding(kernel: Kernel, rows: Matrix, accuracy: float) -> Precisions:
    assert kernel.embedding
    parts, shares = [_of_points(*part, accuracy) for part in joint_parts(kernel, rows)], kernel.embedding.shares
    additive = AdditivePart(kernel.embedding, rows) if kernel.embedding.additive.nnz else None
    if len(parts) == 1 and not additive:
        return parts[0]
    exact = SumMatrix([part.exact for part in parts], shares, additive)
    fast = [part.fast for part in parts if part.fast]
    if len(fast) < len(parts) or (additive and not additive.sizes.max() ** 2 < _LARGEST_NORM):
        return Precisions(exact)
    # Each addition may round all that came before it, which is at most √(sizes[i] × sizes[j]).
    sizes, roundings = shares @ np.abs([part.exact.diagonal for part in parts]), 3 * len(parts) + panels.RUN + 2
    if additive:
        sizes, roundings = sizes + additive.sizes**2, roundings + int(additive.terms.max())
    squared = shares @ np.array([part.sensitivity for part in fast]) ** 2 + _ROUNDING_32 * roundings * sizes
    return Precisions(exact, SumMatrix(fast, shares, additive and additive.in_float32(), np.sqrt(squared)))


def _of_points(kernel: Kernel, centre: np.ndarray, matrix: Matrix, rows: np.ndarray, accuracy: float) -> Precisions:
    exact, squared_norms = _exact(kernel, centre, matrix, rows, accuracy)
    formula = exact.lift.formula
    if formula.term != PRODUCT or not 1e-12 < squared_norms.max() < _LARGEST_NORM:
        return Precisions(exact)
    if formula.shape == POWER and abs(_kernel_digits(formula, squared_norms)) > 12:
        return Precisions(exact)
    # A sum of n terms rounds n times, but BLAS's are long, and there √n times the usual error is ample.
    blas = isinstance(exact, BlasMatrix)
    terms = 4 * math.sqrt(exact.n_columns) if blas else np.diff(exact.points.starts).astype(np.float64)
    sensitivity = _sensitivity(formula, squared_norms, terms + 6)
    return Precisions(exact, type(exact)(exact.lift, exact.points.astype(np.float32), sensitivity))


def for_prediction(
    kernel: Kernel, centre: np.ndarray, vectors: Matrix, accuracy: float
) -> PointMatrix | FunctionMatrix | EmbeddedVectors:
    if kernel.function:
        return FunctionMatrix(kernel.function, vectors)
    if kernel.name == "matern":
        accuracy = max(accuracy, _SAFE_MATERN_NORM * _ROUNDING_64)
    if kernel.embedding:
        parts = [_exact(*part, accuracy)[0] for part in joint_parts(kernel, vectors)]
        return EmbeddedVectors(kernel.embedding, vectors, parts)
    return _exact(kernel, centre, vectors, np.arange(vectors.shape[0]), accuracy)[0]


def _exact(
    kernel: Kernel, centre: np.ndarray, matrix: Matrix, rows: np.ndarray, accuracy: float
) -> tuple[PointMatrix, np.ndarray]:
    if kernel.formula.term in (PRODUCT, SQUARED_DIFFERENCE):
        lift = Lift.product(kernel, centre)
        wide = _is_wide_and_dense(matrix, rows, centre)
        points, squared_norms = (lift.dense_points if wide else lift.points)(matrix, rows)
        if kernel.formula.term == PRODUCT:
            _refuse_overflow(kernel, squared_norms)
        # The RBF exponent is a difference of squared norms, and cancels when they are large.
        largest = min(_LARGEST_NORM, max(8.0, accuracy / _ROUNDING_64))
        if kernel.formula.term == PRODUCT or squared_norms.max(initial=0) < largest:
            return (BlasMatrix if wide else PanelMatrix)(lift, points), squared_norms
    lift = Lift.direct(kernel, len(centre))
    points, squared_norms = lift.points(matrix, rows)
    return PanelMatrix(lift, points), squared_norms


def _is_wide_and_dense(matrix: Matrix, rows: np.ndarray, centre: np.ndarray) -> bool:
    if len(centre) <= _WIDE or matrix.size < 0.4 * matrix.shape[0] * len(centre) or not len(rows):
        return False
    return _density(matrix, rows, centre) > max(_WIDE / len(centre), 0.4)


def _density(matrix: Matrix, rows: np.ndarray, centre: np.ndarray) -> float:
    """The share of cells that are not zero once centred, from a sample."""
    return float(np.mean(as_dense(matrix[sample_of(rows, 32)]) != centre))


def _centred_rows(kernel: Kernel, centre: np.ndarray, matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Sparse if they are mostly zeros, however they came."""
    if sparse.issparse(matrix) or _density(matrix, rows, centre) > 0.3:
        return shifted(matrix[rows], centre, in_place=True)
    points, _ = Lift.product(kernel, centre).points(matrix, rows)
    layout = points.values, points.columns.astype(np.int64), points.starts.astype(np.int64)
    return sparse.csr_array(layout, shape=(len(rows), len(centre)))


def _kernel_digits(formula: Formula, squared_norms: np.ndarray) -> float:
    """log10 of the largest value that a kernel of inner products can reach."""
    largest = squared_norms.max(initial=0) + abs(formula.constant)
    return math.log10(max(largest, 1e-300)) * max(formula.degree, 1)


def _refuse_overflow(kernel: Kernel, squared_norms: np.ndarray) -> None:
    if (digits := _kernel_digits(kernel.formula, squared_norms)) > _LARGEST_KERNEL_DIGITS:
        raise InvalidData(
            f"The {kernel.name} kernel would overflow: on these rows it reaches about 1e{digits:.0f}. "
            "Scale the columns, or lower gamma or degree."
        )


def _sensitivity(formula: Formula, squared_norms: np.ndarray, roundings: np.ndarray | float) -> np.ndarray:
    """s, such that float32 moves a term of K @ weights by at most s[i] s[j] |weight| (see `PointMatrix`).

    The argument of K(i, j) rounds `roundings` times, the kernel's shape a few more, and the sum `RUN` times.
    """
    run, size = panels.RUN, squared_norms + abs(formula.constant)
    if formula.decays:
        # The Matérn kernel's logarithm has a third of the RBF's slope in the argument at most, even at a distance of 0.
        # The error is relative, and a sum: e[i] + e[j] ≤ 2 max(e[i], t) max(e[j], t) / t for any t.
        typical_roundings = np.mean(roundings)
        each = np.maximum(roundings, typical_roundings) * size * math.log(2) / 2 + (run + 4) / 2
        typical = each.mean()
        return np.asarray(np.maximum(each, typical) * math.sqrt(2 * _ROUNDING_32 / typical))
    if formula.shape == POWER:
        return np.asarray(np.sqrt(_ROUNDING_32 * (formula.degree * roundings + run) * size**formula.degree))
    return np.asarray(np.sqrt(_ROUNDING_32 * (roundings * size + run + 8)))
