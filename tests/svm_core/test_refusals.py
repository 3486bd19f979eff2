"""Bad settings and bad data are refused with the cause, the place and the remedy."""

from math import inf, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svm_core.errors import InvalidData, InvalidSetting, NotSeparable, SvmError
from svm_core.formats import native
from tests.svm_core.helpers import FORMULATIONS, KERNELS, column, decide, fit, predict

GOOD = {"rows": [[0, 0], [1, 0], [3, 0], [4, 1]], "labels": ["a", "a", "b", "b"]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gama": 1}, "no setting 'gama'. Did you mean 'gamma'"),
        ({"c": 1}, "no setting 'c'. Did you mean 'C'"),
        ({"kernel": "gauss"}, "'kernel' cannot be 'gauss'.*'rbf'"),
        ({"C": 0}, "'C' cannot be 0.*greater than"),
        ({"C": nan}, "'C' cannot be nan"),
        ({"C": True}, "'C' cannot be True"),
        ({"gamma": -1}, "'gamma' cannot be -1.*'scale'"),
        ({"nu": 1.5}, "'nu' cannot be 1.5.*less than or equal to 1"),
        ({"tol": nan}, "'tol' cannot be nan"),
        ({"degree": 2.5}, "'degree' cannot be 2.5.*integer"),
        ({"max_iter": 0}, "'max_iter' cannot be 0"),
        ({"class_weight": {"a": -1}}, "'class_weight' cannot be"),
        ({"class_weight": {"z": 2}}, "names 'z', which is no label.*'a', 'b'"),
        ({"gamma": 1, "sigma": 1}, "gamma or sigma, not both"),
        ({"epsilon": 1}, "epsilon is a setting of regression"),
        ({"task": "regression", "nu": 0.5, "epsilon": 1}, "nu or epsilon, not both"),
        ({"nu": 0.5, "C": 2}, "C has no effect.*Remove C"),
        ({"task": "regression", "C": "inf"}, "hard margin, is for classification"),
        ({"nu": 0.5, "loss": "squared_hinge"}, "no nu formulation. Remove loss"),
        ({"task": "novelty", "probability": True}, "probability is a setting of classification"),
        ({"task": "regression", "class_weight": "balanced"}, "Use sample_weight"),
        ({"kernel": "spectrum", "degree": 0}, "k-mer length.*at least 1"),
        ({"kernel": "spectrum", "scale": "minmax"}, "no columns to scale"),
        ({"kernel": "chi2", "scale": "standard"}, "chi2 kernel cannot take. Use 'maxabs'"),
        ({"solver": "newton"}, "'newton' does not take C-SVC with the rbf kernel. Use 'smo'"),
        ({"solver": "platt", "nu": 0.5}, "'platt' does not take nu-SVC"),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_a_bad_setting(settings, message):
    with pytest.raises(InvalidSetting, match=message):
        fit(**GOOD, **settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": []}, "features has no rows"),
        ({"rows": [1, 2, 3, 4]}, "row 0 is 1. Each row must be a list"),
        ({"rows": [[], [], [], []]}, r"row 0 is \[\]"),
        ({"rows": [[0, 0], [1], [2, 2], [3, 3]]}, "row 1 has 1 columns, but row 0 has 2"),
        *(
            ({"rows": [[0, 0], [1, 1], [2, cell], [3, 3]]}, "row 2, column 1 is .*finite number")
            for cell in (nan, inf, 1e101, 10**400, [1])
        ),
        ({"rows": ["a", "b", [1], "d"]}, "row 2 is a list, but row 0 is a string"),
        ({"kernel": "spectrum"}, "spectrum kernel takes strings"),
        (
            {"kernel": "poly", "degree": 100, "gamma": 1e9},
            "poly kernel would overflow.*lower gamma or degree",
        ),
        ({"labels": None}, "labels is missing.*each of the 4 rows"),
        ({"labels": [0, 1]}, "labels has 2 entries for 4 rows"),
        ({"labels": ["a"] * 4}, "only one class, 'a'.*'novelty'"),
        ({"labels": [0, 1, "1", 0]}, "mix types: row 2 is a string"),
        ({"labels": [0, 1, True, 0]}, "mix types: row 2 is true or false"),
        ({"labels": ["a", "b", None, "a"], "all_rows": True}, "row 2 is null. A label is missing"),
        ({"labels": ["a", "b", "", "a"], "all_rows": True}, "row 2 is ''. A label is missing"),
        ({"labels": [0, 1, nan, 0]}, "row 2 is nan. A label is missing"),
        ({"labels": [0, 1, [1], 0]}, "row 2 is a list. Use a string"),
        ({"labels": [0, 1, 2**64, 0]}, "row 2.*Send the labels as strings"),
        ({"labels": [0.1, 0.25, 1.7, 3.2]}, "look like measurements.*'regression'"),
        ({"task": "regression"}, "labels is 'a' in row 0.*finite number"),
        ({"task": "novelty"}, "remove labels"),
        ({"weights": [1, 1]}, "sample_weight has 2 entries for 4 rows"),
        ({"weights": [1, -1, 1, 1]}, "sample_weight is -1 in row 1"),
        ({"weights": [1, None, 1, 1]}, "sample_weight is null in row 1"),
        ({"weights": [0, 0, 0, 0]}, "Every sample_weight is zero"),
        ({"weights": [1, 1, 0, 0]}, "only one class, 'a' with a weight above zero"),
        ({"class_weight": {"a": 0}}, "only one class, 'b' with a weight above zero"),
        (
            {"rows": column(*range(1001)), "labels": np.arange(1001), "task": "classification"},
            "1,001 classes, and the limit is 1,000",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data(change, message):
    with pytest.raises(InvalidData, match=message):
        fit(**GOOD | change)


def test_numbers_are_classes_when_the_task_says_so():
    labels = [0.1, 0.25, 1.7, 3.2]
    assert predict(fit(GOOD["rows"], labels, task="classification", gamma=1), GOOD["rows"]) == labels


def test_the_inseparable_pair_of_classes_is_named():
    with pytest.raises(NotSeparable, match="Class 'c' against 'b'"):
        fit(column(0, 1, 2, 3), list("abcb"), kernel="linear", C="inf")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("formulation", FORMULATIONS)
@given(
    cells=st.lists(st.sampled_from([0, 1, 2, 3, 1e-300, 1e-9, 1e9, 1e100]), min_size=6, max_size=6),
    kernel=st.sampled_from([name for name in KERNELS if name != "spectrum"]),
    scale=st.sampled_from(["none", "auto"]),
    weight=st.sampled_from([1, 1e-50, 1e50]),
)
def test_extreme_data_gives_a_finite_model_or_a_prompt_refusal(formulation, cells, kernel, scale, weight):
    settings, rows = FORMULATIONS[formulation] | {"kernel": kernel, "scale": scale}, np.reshape(cells, (3, 2))
    labels, refusal = None if formulation == "one-class" else [0, 1, 1], None
    try:
        model = native.loads(native.dumps(fit(rows, labels, [1, 1, weight], time_limit=2, **settings)))
    except SvmError as error:
        refusal = error.code
    else:
        assert np.isfinite(decide(model, rows)).all()
    assert refusal != "time_limit_reached"
