"""The libraries that are compared, and how each is set up to do its best."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import LinearSVC

from benchmarks.cases import TOL, Case
from benchmarks.judge import kernel_matrix
from benchmarks.results import OUR

PEER_CACHE_MB = 2000
PRECOMPUTED = ("laplacian", "chi2", "intersection")  # LIBSVM lacks these, and is given their matrix.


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
        if case.is_for_liblinear:
            return self in (OURS, LIBLINEAR)
        if self.is_intel:
            return case.estimator != "OneClassSVM" and case.settings.get("kernel") not in PRECOMPUTED
        return self in (OURS, LIBSVM)

    def build(self, case: Case) -> Any:
        if self == LIBLINEAR:
            return LinearSVC(loss="hinge", C=case.settings["C"], random_state=0)
        estimator, settings = getattr(import_module(self.module), case.estimator), case.settings
        if self == OURS:
            return estimator(tol=TOL, **({"probability": True} if case.probability else {}), **settings)
        if settings.get("kernel") in PRECOMPUTED:
            settings = settings | {"kernel": partial(kernel_matrix, settings, n_jobs=-1)}
        svm = estimator(tol=TOL, cache_size=PEER_CACHE_MB, **settings)
        return CalibratedClassifierCV(svm, ensemble=False, n_jobs=self.n_jobs) if case.probability else svm

    @property
    def n_jobs(self) -> int:
        """LIBSVM uses one core, so its folds run side by side; Intel's fits use every core already."""
        return 1 if self.is_intel else -1

    def fitted_svm(self, model: Any) -> Any:
        """The object that holds the fitted `dual_coef_`."""
        svm = model.calibrated_classifiers_[0].estimator if isinstance(model, CalibratedClassifierCV) else model
        if self.is_intel and not hasattr(svm, "_onedal_estimator"):
            raise RuntimeError("Intel's library silently handed this fit to LIBSVM.")
        return svm


OURS = Contender(OUR, "svm_core")
INTEL32 = Contender("Intel float32", "sklearnex.svm", "float32")
LIBSVM = Contender("LIBSVM", "sklearn.svm")
LIBLINEAR = Contender("LinearSVC", "sklearn.svm")
ONNX = Contender("FastAPI + onnxruntime", "skl2onnx")  # Its converter: the tests install onnxruntime alone.

# The usually fastest peer comes first, because its time limits the others'.
CONTENDERS = {
    "ours": OURS,
    "intel32": INTEL32,
    "intel64": Contender("Intel float64", "sklearnex.svm"),
    "libsvm": LIBSVM,
    "liblinear": LIBLINEAR,
    "onnx": ONNX,
}


@dataclass(frozen=True)
class Run:
    """What the command line asked for."""

    folder: Path
    contenders: tuple[Contender, ...]
    judge_peers: bool = False

    def offering(self, case: Case) -> list[Contender]:
        return [contender for contender in self.contenders if contender.offers(case)]
