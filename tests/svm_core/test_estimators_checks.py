"""scikit-learn's own contract for estimators."""

import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from svm_core import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from svm_core.errors import InvalidSetting

ESTIMATORS = [SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM()]

# These checks weight the classes so unevenly that nu 0.5 has no solution, and NuSVC must refuse it.
UNEVEN_ROWS = (
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
)
UNEVEN_CLASSES = "check_class_weight_classifiers"


@parametrize_with_checks([*ESTIMATORS, SVC(multiclass="ovr"), SVR(kernel="precomputed")])
def test_passes_scikit_learns_check(estimator, check):
    if isinstance(estimator, NuSVC) and check.func.__name__ in (*UNEVEN_ROWS, UNEVEN_CLASSES):
        with pytest.raises(InvalidSetting, match=r"nu 0\.5 is infeasible"):
            check(estimator)
        if check.func.__name__ in UNEVEN_ROWS:
            check(NuSVC(nu=0.3))
    else:
        check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_holds_a_data_frame_to_its_training_columns(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
