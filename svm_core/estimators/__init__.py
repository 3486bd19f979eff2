"""The scikit-learn faces of the core. docs/library.md describes them."""

from svm_core.estimators.classifiers import SVC, NuSVC
from svm_core.estimators.novelty import OneClassSVM
from svm_core.estimators.regressors import SVR, NuSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
