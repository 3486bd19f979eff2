"""The scikit-learn faces of the core. docs/estimators.md describes them."""

from svm_core.estimators.classifiers import SVC, NuSVC
from svm_core.estimators.import_hook import when_imported
from svm_core.estimators.novelty import OneClassSVM
from svm_core.estimators.regressors import SVR, NuSVR

when_imported("skl2onnx", "svm_core.estimators.onnx_converters")

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
