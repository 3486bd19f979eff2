"""How a class's value changes with each feature, to first order in the kernel's sum over the features.

One pass over the support vectors serves every column, where predicting takes a pass for each.
It is in float32, which is ample for a share.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense
from svm_core.kernels import formulas
from svm_core.kernels.embedding import Embedding
from svm_core.kernels.formulas import LOG2_E, Formula
from svm_core.model.machines import Machines

# The terms that no matrix product gives.
_TERMS: dict[int, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    formulas.ABSOLUTE_DIFFERENCE: lambda x, z: np.abs(x - z),
    formulas.CHI_SQUARE: lambda x, z: (x - z) ** 2 / (x + z + 1e-30),
    formulas.MINIMUM: np.minimum,
}
_LEAST_EXPONENT = -60  # Denormal numbers are slow.


def shares_a_pass(machines: Machines) -> bool:
    """Whether several others for each row cost little more than one."""
    return not machines.uses_w and machines.kernel.formula.term not in _TERMS


def changes(machines: Machines, rows: Matrix, others: Matrix, labels: np.ndarray) -> Matrix:
    """others × features: what the value of a row's class gains if that feature alone becomes the other row's.

    If there are more `others` than `rows`, they take the rows in turn.
    """
    if machines.uses_w:
        return _linear_changes(machines, others - rows, labels)
    kernel, vectors = machines.kernel, machines.vectors
    pulls = (machines.coefficients @ machines.signs(labels)).T
    if kernel.embedding is not None:
        return _embedded_changes(kernel.formula, kernel.embedding, vectors, rows, others, pulls)
    if not sparse.issparse(rows):
        others = others.reshape(-1, *rows.shape)
        return np.concatenate((others - rows) * _slopes(kernel.formula, vectors, rows, others, pulls))
    # Only the features that these rows hold can change. The others still count in a distance.
    held = np.union1d(rows.indices, others.indices)
    kept, rows, others = vectors[:, held], rows[:, held].toarray(), others[:, held].toarray()
    rest = _sums_at_zero(kernel.formula, vectors) - _sums_at_zero(kernel.formula, kept)
    others = others.reshape(len(others) // len(rows), *rows.shape)
    found = sparse.csr_array(np.concatenate((others - rows) * _slopes(kernel.formula, kept, rows, others, pulls, rest)))
    return sparse.csr_array((found.data, held[found.indices], found.indptr), (found.shape[0], vectors.shape[1]))


def _linear_changes(machines: Machines, steps: Matrix, labels: np.ndarray) -> Matrix:
    if len(machines.b) == 1:
        w, which = machines.w, labels
    else:
        classes, which = np.unique(labels, return_inverse=True)
        w = machines.signs(classes).T @ machines.w
    if isinstance(steps, np.ndarray):
        return steps * w[which]
    steps.data *= w[np.repeat(which, np.diff(steps.indptr)), steps.indices]
    return steps


def _embedded_changes(
    formula: Formula, embedding: Embedding, vectors: Matrix, rows: Matrix, others: Matrix, pulls: np.ndarray
) -> np.ndarray:
    curves, additive, n_rows = embedding.curves, embedding.additive, rows.shape[0]
    starts, ends = (as_dense(embedding.joint_points(each)) for each in (rows, others))
    points, ends = embedding.joint_points(vectors), ends.reshape(-1, *starts.shape)
    parts = zip(embedding.shares, embedding.parts, strict=True)
    joint = np.concatenate(
        [share * _slopes(formula, points[:, part], starts[:, part], ends[..., part], pulls) for share, part in parts],
        -1,
    )
    by_term = curves.basis(others).toarray().reshape(len(joint), n_rows, -1) - curves.basis(rows).toarray()
    slopes = (np.concatenate(joint) @ embedding.joint.T).reshape(by_term.shape)
    by_term *= slopes + pulls @ curves.basis(vectors) @ additive @ additive.T
    by_feature, by_hat = np.split(np.concatenate(by_term), [rows.shape[1]], axis=1)
    if len(curves.columns):
        by_feature[:, curves.columns] += np.add.reduceat(by_hat, curves.starts[:-1], axis=1)
    return by_feature


def _slopes(
    formula: Formula,
    vectors: Matrix,
    rows: np.ndarray,
    others: np.ndarray,
    pulls: np.ndarray,
    rest: np.ndarray | float = 0.0,
) -> np.ndarray:
    """In the shape of `others`, turns × rows × features: the slopes on the way from each row to its others.

    `pulls` are the vectors' coefficients, for each row or for all. `rest` is each vector's sum over other features.
    """
    size = np.abs(pulls).max(initial=1e-300)  # A regression's are in the target's units, which float32 may not hold.
    if formula.term in _TERMS:
        return np.asarray(size * _slopes_term_by_term(formula, vectors, rows, others[0], pulls / size, rest)[None])
    if formula.term == formulas.PRODUCT:  # A power may overflow float32.
        weights = _shape_slopes(formula, (formula.scale * rows) @ vectors.T + formula.constant) * pulls
        return np.broadcast_to(formula.scale * (weights @ vectors), others.shape)
    # Far from the origin, the squares would cancel.
    origin, unit = rows[0] if isinstance(vectors, np.ndarray) else 0.0, math.sqrt(-formula.scale)
    if isinstance(vectors, np.ndarray):
        points = np.multiply(vectors - origin, unit, out=np.empty(vectors.shape, np.float32))
        squares = np.einsum("ij,ij->i", points, points)
    else:
        points = (vectors * unit).astype(np.float32)
        squares = _sums_at_zero(formula, points)
    starts, ends = ((rows - origin) * unit).astype(np.float32), (others - origin) * unit
    arguments = (2 * starts) @ points.T
    arguments -= (squares - formula.scale * rest).astype(np.float32)
    arguments -= np.einsum("ij,ij->i", starts, starts)[:, None]
    weights = _shape_slopes(formula, arguments)
    weights *= (pulls / size).astype(np.float32)
    return np.asarray(size * unit * (2.0 * (weights @ points) - (starts + ends) * weights.sum(axis=1)[:, None]))


def _slopes_term_by_term(
    formula: Formula, vectors: Matrix, rows: np.ndarray, others: np.ndarray, pulls: np.ndarray, rest: np.ndarray | float
) -> np.ndarray:
    term, gains, unit = _TERMS[formula.term], np.zeros(rows.shape), abs(formula.scale)
    by_feature = (vectors.T * unit).astype(np.float32)
    is_sparse, ends = sparse.issparse(vectors), (np.stack([rows, others], 1)[..., None] * unit).astype(np.float32)
    by_feature = by_feature.tocsr() if is_sparse else np.ascontiguousarray(by_feature)
    rest = unit * (rest + _sums_at_zero(formula, vectors)) if is_sparse else 0.0
    for both, pull, gain in zip(ends, np.broadcast_to(pulls, (len(rows), pulls.shape[1])), gains, strict=True):
        held = np.flatnonzero(both.any(axis=0)) if is_sparse else slice(None)
        cells = as_dense(by_feature[held])
        beside = rest - _sums_at_zero(formula, cells.T) if is_sparse else 0.0
        terms, sign = term(both[:, held], cells), math.copysign(1, formula.scale)
        weights = _shape_slopes(formula, sign * (terms[0].sum(axis=0) + beside)) * pull
        gain[held] = sign * ((terms[1] - terms[0]) @ weights.astype(np.float32))
    return np.asarray(np.divide(gains, others - rows, out=gains, where=others != rows))


def _sums_at_zero(formula: Formula, vectors: Matrix) -> np.ndarray:
    """Each vector's sum of terms with a row of zeros."""
    if formula.term in (formulas.PRODUCT, formulas.MINIMUM):
        return np.zeros(vectors.shape[0])
    return np.asarray((vectors**2 if formula.term == formulas.SQUARED_DIFFERENCE else abs(vectors)).sum(axis=1))


def _shape_slopes(formula: Formula, arguments: np.ndarray) -> np.ndarray:
    """The derivative of `formulas.apply_shape`. It may overwrite `arguments`."""
    if formula.shape == formulas.MATERN:
        distances = np.sqrt(np.negative(arguments, out=arguments).clip(0, _LEAST_EXPONENT**2, arguments), out=arguments)
        return np.asarray(np.exp2(np.negative(distances, out=distances), out=distances) / (2 * LOG2_E**2))
    if formula.shape == formulas.EXPONENTIAL:
        return np.asarray(np.exp2(arguments.clip(_LEAST_EXPONENT, 0, arguments), out=arguments) / LOG2_E)
    if formula.shape == formulas.POWER:
        return np.asarray(formula.degree * arguments ** max(formula.degree - 1, 0))
    return np.asarray(1 - np.tanh(arguments) ** 2 if formula.shape == formulas.TANH else np.ones(arguments.shape))
