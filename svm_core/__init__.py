"""Fast, exact support vector machines. The estimators load on first use: scikit-learn is slow to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svm_core.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'svm_core' has no attribute {name!r}")
    return getattr(import_module("svm_core.estimators"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
