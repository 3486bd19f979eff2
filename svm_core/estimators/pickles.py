"""A fit as a pickle holds it: arrays and dicts under names of their own, so that our classes are free to move.

The first release pickled the objects themselves. Its pickles load only while these names can be imported:
`estimators.attributes.Fitted`, the classes of `estimators.spaces`, `machines.Machines`, `kernels.formulas.Kernel`
and `features.spectrum.Spectrum`. `as_plain` reads no more of them than their attributes.
"""

import sys
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.estimators.attributes import Fitted
from svm_core.estimators.spaces import CallableSpace, StringSpace, space_for
from svm_core.features.spectrum import Spectrum
from svm_core.kernels.formulas import Kernel
from svm_core.model.machines import Machines

_ARRAYS = "centre", "vectors", "coefficients", "b", "sides", "sigmoids", "class_weights"  # Of the machines.

sys.modules["svm_core.machines"] = sys.modules[Machines.__module__]


def as_plain(fitted: Fitted) -> dict[str, Any]:
    space, machines, kernel = fitted.space, fitted.machines, fitted.machines.kernel
    plain = {
        "space": space.kernel,
        "kernel": {"name": kernel.name, "gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0},
        # The first release has no `class_weights`: its sigmoids hold them.
        **{name: getattr(machines, name, None) for name in _ARRAYS},
        "rows": fitted.rows,
        "classes": fitted.classes,
    }
    if isinstance(space, StringSpace):
        plain |= {"kmers": space._spectrum.terms, "kmer_length": space._spectrum.length, "strings": space._support}
    if isinstance(space, CallableSpace):
        plain["training_rows"] = space._training
    return plain


def restored(stored: dict[str, Any] | Fitted) -> Fitted:
    plain = stored if isinstance(stored, dict) else as_plain(stored)
    space = space_for(plain["space"])
    if isinstance(space, StringSpace):
        space._spectrum, space._support = Spectrum(plain["kmers"], plain["kmer_length"]), plain["strings"]
    if isinstance(space, CallableSpace):
        space._training = plain["training_rows"]
    machines = Machines(Kernel(**plain["kernel"]), **{name: _writable(plain[name]) for name in _ARRAYS})
    return Fitted(space, machines, plain["rows"], plain["classes"])


def _writable(array: Any) -> Any:
    """joblib's mmap_mode gives read-only arrays, for which every compiled loop would be compiled again."""
    if sparse.issparse(array):
        return array if array.data.flags.writeable else array.copy()
    return None if array is None else np.require(array, requirements=["W", "E"])
