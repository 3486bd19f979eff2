"""The libraries that are compared, and how each is set up to do its best."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from benchmarks.suites import TOL, Case

PEER_CACHE_MB = 2000


@dataclass(frozen=True)
class Contender:
    title: str
    module: str
    dtype: str = "float64"

    @property
    def installed(self) -> bool:
        return find_spec(self.module.partition(".")[0]) is not None

    def build(self, case: Case) -> Any:
        cache = {} if self == OURS else {"cache_size": PEER_CACHE_MB}
        return getattr(import_module(self.module), case.estimator)(tol=TOL, **cache, **case.settings)

    def fitted_svm(self, model: Any) -> Any:
        """The object that holds the fitted `dual_coef_`."""
        if self.module == "sklearnex.svm" and not hasattr(model, "_onedal_estimator"):
            raise RuntimeError("Intel's library silently handed this fit to LIBSVM.")
        return model


OURS = Contender("svm_core", "svm_core")

# The usually fastest peer comes first, because its time limits the others'.
CONTENDERS = {
    "ours": OURS,
    "intel32": Contender("Intel float32", "sklearnex.svm", "float32"),
    "intel64": Contender("Intel float64", "sklearnex.svm"),
    "libsvm": Contender("LIBSVM", "sklearn.svm"),
}
