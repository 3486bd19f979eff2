"""SciPy's BLAS and LAPACK, for compiled loops. The routines here use a matrix's lower triangle only."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from svm_core.runtime.compiled.jit import inlined

UPPER, AS_IT_IS, TRANSPOSED = (np.uint8(ord(letter)) for letter in "UNT")  # Fortran sees our matrices transposed.


def routine(library: str, name: str) -> Any:
    """Takes a tuple of arrays and numbers, passes each by address, and returns the last, such as a status."""
    symbol = f"svm_{name}"  # Linked by name, as code that holds an address cannot be cached.
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else cgutils.alloca_once_value(builder, value)
            for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
        ]
        prototype = ir.FunctionType(ir.VoidType(), [address.type for address in addresses])
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), addresses)
        return builder.load(addresses[-1])

    return intrinsic(lambda _, arguments: (types.int32(arguments), generate))


_dsyrk, _dposv = routine("blas", "dsyrk"), routine("lapack", "dposv")


@inlined
def add_gram(rows: np.ndarray, count: int, weight: float, out: np.ndarray) -> None:
    """Add weight × Σ x xᵀ over the first `count` rows."""
    size = np.int32(len(out))
    _dsyrk((UPPER, AS_IT_IS, size, np.int32(count), weight, rows, size, 1.0, out, size))


@inlined
def solve_in_place(matrix: np.ndarray, vector: np.ndarray) -> bool:
    """By Cholesky's method, which overwrites the matrix. If that fails, the vector stays as it was."""
    size = np.int32(len(vector))
    return not _dposv((UPPER, size, np.int32(1), matrix, size, vector, size, np.int32(0)))
