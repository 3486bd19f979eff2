"""The libraries that are compared, and how each is set up to do its best."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sklearn.calibration import CalibratedClassifierCV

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

    @property
    def is_intel(self) -> bool:
        return self.module == "sklearnex.svm"

    def offers(self, case: Case) -> bool:
        return not (self.is_intel and case.estimator == "OneClassSVM")

    def build(self, case: Case) -> Any:
        estimator = getattr(import_module(self.module), case.estimator)
        if self == OURS:
            return estimator(tol=TOL, **({"probability": True} if case.probability else {}), **case.settings)
        svm = estimator(tol=TOL, cache_size=PEER_CACHE_MB, **case.settings)
        # LIBSVM uses one core, so its folds run side by side; Intel's fits use every core already.
        return (
            CalibratedClassifierCV(svm, ensemble=False, n_jobs=1 if self.is_intel else -1)
            if case.probability
            else svm
        )

    def fitted_svm(self, model: Any) -> Any:
        """The object that holds the fitted `dual_coef_`."""
        svm = (
            model.calibrated_classifiers_[0].estimator if isinstance(model, CalibratedClassifierCV) else model
        )
        if self.is_intel and not hasattr(svm, "_onedal_estimator"):
            raise RuntimeError("Intel's library silently handed this fit to LIBSVM.")
        return svm


OURS = Contender("svm_core", "svm_core")

# The usually fastest peer comes first, because its time limits the others'.
CONTENDERS = {
    "ours": OURS,
    "intel32": Contender("Intel float32", "sklearnex.svm", "float32"),
    "intel64": Contender("Intel float64", "sklearnex.svm"),
    "libsvm": Contender("LIBSVM", "sklearn.svm"),
}
