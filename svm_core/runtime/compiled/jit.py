"""Compile with numba, and cache the result where a read-only install can find it.

numba's own cache needs a writable folder even to read, and notices a change only in a function's own file.
Ours is stamped with every source file that holds compiled code.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching, codegen, config
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_CPU_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANE_BYTES = 512 if "+avx512f" in _CPU_FEATURES else 256

_PACKAGE = Path(__file__).parents[2]
# Without numba's runtime nothing can allocate, and no reference count is touched inside a loop.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def jit(function: Function, **options: Any) -> Function:
    """Compile a loop that Python calls, with the GIL released. `options` are numba's."""
    compiled = njit(**_OPTIONS | {"nogil": True} | options)(function)
    compiled._cache = _Caches(function, allocates=options.get("_nrt", False))
    return cast(Function, compiled)


def jit_reduction(function: Function, **options: Any) -> Function:
    """As `jit`, for sums and maxima over values that are never NaN: reordering lets them vectorise."""
    return jit(function, fastmath={"reassoc", "contract", "nsz", "nnan"}, **options)


def inlined(function: Function) -> Function:
    """Compile a helper into each compiled function that calls it."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


@cache
def _source_stamp() -> str:
    """Paths count too: a cached loop names the modules of its own function and of its arguments' types."""
    stamp = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        if b"numba" in (source := path.read_bytes()) or b"compiled.jit" in source:
            stamp.update(path.relative_to(_PACKAGE).as_posix().encode() + source)
    return stamp.hexdigest()


def _cache_in(folder: str, function: Callable[..., Any]) -> Any:
    class Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
        from_function = classmethod(lambda cls, *source: cls(*source))
        get_cache_path = staticmethod(lambda: folder)
        get_source_stamp = staticmethod(_source_stamp)

    class Layout(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = (Locator,)

    class Cache(caching.FunctionCache):  # type: ignore[misc]
        _impl_class = Layout

    opened = Cache(function)
    # numba checks its version before it unpickles an index, and the stamp only after. An older index may name
    # modules that have since moved.
    opened._cache_file._version += _source_stamp()
    return opened


class _Caches(caching.NullCache):  # type: ignore[misc]
    """Beside the package, then in the user's cache folder: read from either, write to the first that lets us."""

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        self._allocates = allocates
        user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        folders = (str(_PACKAGE / "__pycache__"), os.path.join(user_cache, "svm-service"))
        self._openers = [partial(_cache_in, folder, function) for folder in folders]

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first loads all that a compiler needs, which takes a fifth of a second."""
        if self._allocates:
            rtsys.initialize(context)
        for open_cache in self._openers:
            with contextlib.suppress(OSError):
                if (found := open_cache()._load_overload(signature, context)) is not None:
                    return found
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        for open_cache in self._openers:
            with contextlib.suppress(OSError):
                open_cache().save_overload(signature, result)
                return
