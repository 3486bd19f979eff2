"""Small symmetric matrices of float32, by compiled calls that let other threads run meanwhile."""

import numpy as np

from svm_core.runtime.compiled.blas import AS_IT_IS, TRANSPOSED, UPPER, routine
from svm_core.runtime.compiled.jit import jit

_LEFT, _RIGHT = np.uint8(ord("L")), np.uint8(ord("R"))
_BLOCK = 32  # LAPACK's own inverse of a triangle takes three times as long, as it uses far larger blocks.
_MIRRORED = 16  # Rows at a time: a cache line of each column.
_ssyrk, _strmm = routine("blas", "ssyrk"), routine("blas", "strmm")
_spotrf, _strtri, _slauum = (routine("lapack", name) for name in ("spotrf", "strtri", "slauum"))


@jit
def add_products(points: np.ndarray, weight: float, out: np.ndarray) -> None:
    """Add weight × points @ points.T to the lower triangle."""
    size, width = np.int32(len(out)), np.int32(points.shape[1])
    if width:
        _ssyrk((UPPER, TRANSPOSED, size, width, np.float32(weight), points, width, np.float32(1), out, size))


@jit
def invert(matrix: np.ndarray) -> bool:
    """In place, from its lower triangle, if it is positive definite."""
    size, flat, status = np.int32(len(matrix)), matrix.reshape(matrix.size), np.int32(0)
    if _spotrf((UPPER, size, matrix, size, status)):
        return False
    for first in range(0, size, _BLOCK):
        done, count = np.int32(first), np.int32(min(_BLOCK, len(matrix) - first))
        strip, corner = flat[first * size :], flat[first * size + first :]
        _strtri((UPPER, AS_IT_IS, count, corner, size, status))
        _strmm((_LEFT, UPPER, AS_IT_IS, AS_IT_IS, done, count, np.float32(1), flat, size, strip, size))
        _strmm((_RIGHT, UPPER, AS_IT_IS, AS_IT_IS, done, count, np.float32(-1), corner, size, strip, size))
    _slauum((UPPER, size, matrix, size, status))
    mirror(matrix)
    return True


@jit
def mirror(matrix: np.ndarray) -> None:
    """Copy the lower triangle to the upper."""
    for first in range(0, len(matrix), _MIRRORED):
        last = min(first + _MIRRORED, len(matrix))
        for column in range(last):
            own = matrix[column]
            for row in range(np.uint64(max(first, column + 1)), np.uint64(last)):
                own[row] = matrix[row, np.uint64(column)]
