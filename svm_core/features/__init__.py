"""From a table to the matrix that a kernel sees. Fitted on training rows, stored, and applied to every query."""

from svm_core.dataset import Dataset
from svm_core.features.scaling import Scaling, fit_scaling
from svm_core.features.spectrum import Spectrum
from svm_core.params import Params

Features = Scaling | Spectrum


def choose_kernel(dataset: Dataset, params: Params) -> str:
    return "rbf" if params.kernel == "auto" else params.kernel


def fit_features(dataset: Dataset, params: Params) -> Features:
    if params.kernel == "spectrum":
        return Spectrum.of(dataset.table, params.degree)
    return fit_scaling(dataset.table, dataset.targets.weights, params.scale, params.kernel)
