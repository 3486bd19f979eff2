"""On a small file, a command's time goes on loading libraries. This spares it the parts that it never uses."""

import atexit
import gc
import os
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

from service import collector


def load_offline_commands() -> None:
    # We keep BLAS on its caller's thread, and its own would only spin as they wait for work.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    for unused in "f2py", "testing":  # SciPy looks up every name in NumPy, which would import these.
        _defer("numpy", unused)
    collector.import_for_good("service.cli.offline")
    atexit.register(gc.freeze)  # Or Python searches all that was loaded once more as it exits.


def _defer(package: str, name: str) -> None:
    """The module is run only once something in it is asked for."""
    if (spec := find_spec(f"{package}.{name}")) and spec.loader:
        spec.loader = LazyLoader(spec.loader)
        sys.modules[spec.name] = vars(sys.modules[package])[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
