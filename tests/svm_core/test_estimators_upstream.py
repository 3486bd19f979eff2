"""Run the installed scikit-learn's SVM tests on our classes, in a process where they stand in for its own."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.slow

RUNNER = """
import sys, pytest, sklearn.svm, svm_core.estimators
for name in svm_core.estimators.__all__:
    estimator = getattr(svm_core, name)
    estimator.__init__.__kwdefaults__["tol"] = float(sys.argv[1])
    setattr(sklearn.svm, name, estimator)
pytest.main(["--pyargs", "sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse", *sys.argv[2:]])
"""

# By test, or by the start of a case's name. docs/estimators.md explains each kind of difference.
MUST_DIFFER = {
    "test_bad_input": "a model fitted on dense rows also takes sparse ones",
    "test_custom_kernel_not_array_input[SVR]": "wants two kernels' scores equal to the last bit",
    "test_libsvm_convergence_warnings": "we solve its problem within its max_iter, so there is no warning",
    "test_timeout": "we solve its problem within its max_iter, so there is no warning",
    "test_n_iter_libsvm[42-4-NuSVC": "its nu leaves two classes no margin, which we refuse",
    "test_negative_sample_weights_mask_all_samples": "refused in other words",
    "test_negative_weights_svc_leave_just_one_label": "refused in other words",
    "test_svc_nonfinite_params": "refused in other words, before training",
    "test_svr_errors": "a callable's wrong shape is refused by fit, not by predict",
    "test_negative_weights_svc_leave_two_labels[partial-mask-label-1": "a negative weight is refused",
    "test_negative_weight_equal_coeffs[partial-mask-label-1": "a negative weight is refused",
    "test_probability_raises_futurewarning": "probability is not deprecated",
    "test_svc_nusvc_probA_probB_deprecated": "there is no probA_ or probB_",
    "test_svc_invalid_break_ties_param": "ties are always broken, whatever decision_function_shape is",
    "test_svc_ovr_tie_breaking": "ties are always broken",
    "test_svm_with_infinite_C[42-inf0-SVR": "C=inf is for classification",
    "test_svm_with_infinite_C[42-inf1-SVR": "C=inf is for classification",
    "test_svc_raises_error_internal_representation": "edits a private attribute",
    "test_tweak_params": "edits a private attribute",
}
# These want the linear kernel and its Gram matrix to give alphas equal to six digits. We reach the two by
# different steps, so they agree only as far as tol asks.
NEED_A_TIGHT_TOL = ("test_precomputed", "test_svc_clone_with_callable_kernel")


def run(folder, tol, *options):
    """The names of the cases that passed, and of those that failed."""
    command = [sys.executable, "-c", RUNNER, str(tol), "--junit-xml=report.xml", "--tb=no", "-q", *options]
    subprocess.run(command, cwd=folder, check=True, timeout=600)
    cases = list(ElementTree.parse(folder / "report.xml").iter("testcase"))
    passed = {case.get("name") for case in cases if not len(case)}
    return passed, {case.get("name") for case in cases if {"failure", "error"} & {part.tag for part in case}}


def test_only_the_listed_tests_differ(tmp_path):
    passed, failed = run(tmp_path, 1e-3)
    assert len(passed) > 200
    assert {name for name in failed if not name.startswith((*MUST_DIFFER, *NEED_A_TIGHT_TOL))} == set()
    assert {listed for listed in MUST_DIFFER if not any(name.startswith(listed) for name in failed)} == set()


def test_the_comparisons_of_alphas_pass_at_a_tight_tol(tmp_path):
    assert run(tmp_path, 1e-9, "-k", " or ".join(NEED_A_TIGHT_TOL)) == (set(NEED_A_TIGHT_TOL), set())
