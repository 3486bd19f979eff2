"""Reused, aligned buffers: first touching a page costs more than the arithmetic on it."""

import threading

import numpy as np
from numpy.typing import DTypeLike

from svm_core.runtime.compiled.jit import LANE_BYTES

_CACHE_LINE = 64
_buffers = threading.local()


def aligned(n_bytes: int) -> np.ndarray:
    """Zero bytes that start on a cache line, so that no vector straddles two."""
    buffer = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    return buffer[-buffer.ctypes.data % _CACHE_LINE :][:n_bytes]


def scratch(name: str, size: int, dtype: DTypeLike) -> np.ndarray:
    """This thread's buffer of that name, holding whatever it last held (zeros when new)."""
    n_bytes = size * np.dtype(dtype).itemsize
    buffer: np.ndarray | None = getattr(_buffers, name, None)
    if buffer is None or len(buffer) < n_bytes:
        buffer = aligned(n_bytes + n_bytes // 4)
        setattr(_buffers, name, buffer)
    return buffer[:n_bytes].view(dtype)


def whole_lanes(count: int, dtype: np.dtype) -> int:
    """`count`, rounded up to fill its last `Lanes`."""
    return count + -count % (LANE_BYTES // dtype.itemsize)
