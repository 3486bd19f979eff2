"""Fast, exact support vector machines. docs/library.md and docs/estimators.md describe these names.

All but the errors load on first use: NumPy and scikit-learn are slow to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svm_core.errors import SvmError, SvmWarning

# Not lazy: a later import of the module `svm_core.train` would take the function's place.
from svm_core.train import train

if TYPE_CHECKING:
    from svm_core.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
    from svm_core.interface.estimators import TableClassifier, TableRegressor
    from svm_core.interface.model import Model, load

__all__ = [
    "SVC",
    "SVR",
    "Model",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "SvmError",
    "SvmWarning",
    "TableClassifier",
    "TableRegressor",
    "load",
    "train",
]

_HOMES = {
    "estimators": ("SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"),
    "interface.estimators": ("TableClassifier", "TableRegressor"),
    "interface.model": ("Model", "load"),
}

if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"svm_core.{module}"), name)
        raise AttributeError(f"module 'svm_core' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
