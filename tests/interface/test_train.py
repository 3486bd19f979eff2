"""`svm_core.train` takes rows and settings as Python users have them."""

import gzip
import io
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.svm import SVC

import svm_core
from svm_core.errors import InvalidData, InvalidSetting

NAMES = ["a", "b", "c"]
FORMS = {
    "array": lambda rows: rows,
    "by column": np.asfortranarray,
    "read-only": lambda rows: np.frombuffer(rows.tobytes()).reshape(rows.shape),
    "objects": lambda rows: rows.astype(object),
    "masked": np.ma.masked_invalid,
    "structured": lambda rows: np.rec.fromarrays(rows.T, names=NAMES),
    "csr": sparse.csr_array,
    "dok": sparse.dok_matrix,
    "lists": lambda rows: rows.tolist(),
    "arrays in a list": list,
    "generator": lambda rows: (tuple(row) for row in rows),
    "records": lambda rows: [dict(zip(NAMES, row, strict=True)) for row in rows],
    "columns": lambda rows: dict(zip(NAMES, rows.T, strict=True)),
    "lists in a dict": lambda rows: dict(zip(NAMES, rows.T.tolist(), strict=True)),
    "pandas": pd.DataFrame,
    "polars": lambda rows: pl.DataFrame(rows, NAMES),
    "lazy": lambda rows: pl.LazyFrame(rows, NAMES),
    "arrow": lambda rows: pa.table(list(rows.T), NAMES),
    "stream": lambda rows: pa.table(list(rows.T), NAMES).to_reader(25),
    "structured objects": lambda rows: np.rec.fromarrays(rows.T.astype(object), names=NAMES),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_rows_gives_libsvms_model(points, form):
    rows, labels = points
    settings = {"kernel": "rbf", "gamma": 0.5, "C": 3, "tol": 1e-8}
    model = svm_core.train(form(rows), labels=labels, scale="none", **settings)
    expected = SVC(**settings).fit(rows, labels).decision_function(rows)
    assert model.decision_function(form(rows)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "kind", [str, lambda path: path, lambda path: path.read_bytes(), lambda path: io.StringIO(path.read_text())]
)
def test_a_file_gives_the_frames_model(points, tmp_path, kind):
    frame = pd.DataFrame(points[0], columns=NAMES).assign(y=points[1])
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    model = svm_core.train(kind(path), "y")
    expected = svm_core.train(frame, "y").decision_function(frame)
    assert model.decision_function(io.BytesIO(gzip.compress(path.read_bytes()))) == pytest.approx(expected)


@pytest.mark.parametrize(
    "pair",
    [
        np.array([3, 7], np.int8),
        np.array([0.0, 1.0], np.float32),
        np.array([0.5, 2.5]),
        np.array([False, True]),
        np.array([1, 2**63 + 1], np.uint64),
        np.array(["01", "1"], object),
        np.array(["NA", "None"], object),
    ],
    ids=str,
)
def test_labels_come_back_in_their_own_dtype(points, pair):
    rows, labels = points[0], pair[points[1]]
    frame = pd.DataFrame(rows, columns=NAMES).assign(y=labels)
    settings = {"kernel": "linear", "C": 1000}
    models = [svm_core.train(frame[NAMES], labels=kind(labels), **settings) for kind in (np.array, pd.Series)]
    for model in *models, svm_core.train(frame, target="y", **settings):
        predicted = model.predict(frame[NAMES])
        assert (predicted.dtype, model.classes.dtype) == (pair.dtype, pair.dtype)
        assert predicted.tolist() == labels.tolist()


@pytest.mark.parametrize("kind", [list, tuple, iter, pl.Series, pa.array, pd.Categorical, pd.DataFrame, np.array])
def test_labels_may_be_any_sequence(points, kind):
    labels = np.array(["Spam", "spam"])[points[1]].tolist()
    model = svm_core.train(pd.DataFrame(points[0]), labels=kind(labels), kernel="linear", C=1000)
    assert model.predict(points[0]).tolist() == labels


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("pair", [pd.array(["a", "longer"]), pd.array([3, 7], "Int16"), pd.array([False, True])])
def test_a_missing_label_changes_no_other(points, kind, pair):
    frame = pd.DataFrame(points[0], columns=NAMES).assign(y=pair[points[1]]).sort_values("y")
    frame.loc[frame.index[-1], "y"] = None
    rows, expected = kind(frame.reset_index(drop=True)), np.asarray(pair)
    for model in svm_core.train(rows, "y"), svm_core.train(kind(frame[NAMES]), labels=frame["y"]):
        assert (model.classes.dtype, model.classes.tolist()) == (expected.dtype, expected.tolist())


@pytest.mark.parametrize("kind", [lambda cells: pd.array(cells, "Int64"), pl.Series, pa.array])
def test_large_labels_stay_apart_beside_a_missing_one(points, kind):
    labels = kind([None, *(2**60 + points[1][1:]).tolist()])
    assert svm_core.train(points[0], labels=labels).classes.tolist() == [2**60, 2**60 + 1]


@pytest.mark.parametrize("form", [pd.DataFrame, dict, lambda frame: {name: pa.array(frame[name]) for name in frame}])
def test_a_frames_types_are_believed(customers, form):
    frame = form(customers.assign(calls=customers["calls"].astype("category")))
    found = {column.name: column.type for column in svm_core.train(frame, "churn").summary.columns}
    assert {"id": "id", "spend": "number", "plan": "category", "calls": "category", "since": "date"}.items() <= (
        found.items()
    )


def test_pythons_own_values_are_read_in_records():
    days = np.random.default_rng(0).permutation(40).tolist()
    records = [
        {"day": date(2024, 1, 1) + timedelta(day), "sum": Decimal(day % 7) / 4, "count": np.int16(day % 5)}
        for day in days
    ]
    records[0]["sum"], records[1]["count"], records[2]["day"] = float("nan"), pd.NA, pd.NaT
    summary = svm_core.train(records, labels=[day > 20 for day in days]).summary
    assert [column.type for column in summary.columns] == ["date", "number", "number"]
    assert {one.column for one in summary.warnings if one.code == "empty_cells"} == {"day", "sum", "count"}


def test_texts_regression_and_novelty(points):
    texts = svm_core.train(["cheap pills now", "lunch at noon today"] * 5, labels=[1, 0] * 5, types={"x0": "text"})
    assert texts.predict(np.array(["cheap pills"])).tolist() == [1]
    rows, amounts = points[0], points[0] @ [3, -2, 1]
    line = svm_core.train(rows, labels=amounts, task="regression", kernel="linear", C=100, epsilon=0.01)
    assert line.predict(rows) == pytest.approx(amounts, abs=0.05)
    with pytest.warns(svm_core.SvmWarning):
        assert svm_core.train(rows, task="novelty").predict([[0, 0, 0], [90, 90, 90]])[1] == -1


def test_validation_is_a_share_or_other_rows(points):
    rows, labels = points
    frame = pd.DataFrame(rows, columns=NAMES).assign(y=labels)
    assert svm_core.train(frame, "y", validation=np.float64(0.25)).summary.metrics["validation"]["n_rows"] == 15
    on_frame = svm_core.train(frame[:40], "y", validation=frame[40:])
    assert on_frame.summary.metrics["validation"]["accuracy"] == (on_frame.predict(frame[40:]) == labels[40:]).mean()
    pair = rows[40:], labels[40:]
    for validation in pair, list(pair), {"features": rows[40:], "labels": labels[40:]}:
        model = svm_core.train(rows[:40], labels=labels[:40], validation=validation)
        assert model.summary.metrics == on_frame.summary.metrics
    with pytest.raises(InvalidData, match=r"In 'validation'.*'b'"):
        svm_core.train(frame, "y", validation=frame.drop(columns="b"))


def test_settings_may_be_numpys_and_columns_numbers(points):
    frame = pd.DataFrame(np.column_stack(points))
    settings = {"search": {"C": np.logspace(0, 1, 2)}, "cv": np.int64(3), "class_weight": {np.int64(1): np.float32(2)}}
    params = svm_core.train(frame, 3, ignore=2, **settings).summary.params
    assert (params["target"], list(params["ignore"]), params["class_weight"]) == ("3", ["2"], {"1": 2})
    assert svm_core.train(frame, 3, kernel="linear", C=np.inf).summary.params["C"] == "inf"


def test_a_weight_is_so_many_copies(points):
    rows, labels = points
    weights, settings = 1 + np.arange(60) % 3, {"kernel": "linear", "tol": 1e-9}
    weighed = svm_core.train(rows, labels=labels, sample_weight=pd.Series(weights), **settings)
    copied = svm_core.train(rows.repeat(weights, axis=0), labels=labels.repeat(weights), **settings)
    assert weighed.decision_function(rows) == pytest.approx(copied.decision_function(rows), abs=1e-6)


def test_the_users_rows_are_neither_changed_nor_shared(points):
    rows = points[0] * [1, 100, 10_000]
    given = rows.copy()
    model = svm_core.train(given, labels=points[1])
    values = model.decision_function(given)
    assert (given == rows).all()
    given[:] = 0
    assert (model.decision_function(rows) == values).all()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"kernal": "rbf"}, InvalidSetting, "no setting 'kernal'. Did you mean 'kernel'"),
        ({"kernal": None}, InvalidSetting, "no setting 'kernal'"),
        ({"y": [0, 1]}, InvalidSetting, "Did you mean 'labels'"),
        ({"random_state": 0}, InvalidSetting, "Did you mean 'seed'"),
        ({"alias": "churn"}, InvalidSetting, "without a server"),
        ({"C": float("nan")}, InvalidSetting, "'C' cannot be nan"),
        ({"target": ["a", "b"], "labels": None}, InvalidSetting, "Give labels= instead"),
        ({"labels": "y"}, InvalidSetting, "name their column in target"),
        ({"labels": None}, InvalidData, "labels is missing"),
        ({"labels": np.array([0, 1, 0])}, InvalidData, "3 entries for 2 rows"),
        ({"labels": np.eye(2)}, InvalidData, "just one column"),
        ({"rows": "rows.csv"}, InvalidSetting, "A file holds its own labels"),
        ({"rows": 7}, InvalidData, "Give a frame"),
        ({"rows": []}, InvalidData, "no rows"),
        ({"rows": {"a": 1}}, InvalidData, "put it in a list"),
        ({"rows": {"a": {0: 5.0, 1: 7.0}}}, InvalidData, "a list for each column"),
        ({"rows": sparse.csr_array(np.eye(2))[0]}, InvalidData, r"shape \(2,\)"),
        ({"rows": {"a": [1, 2], "b": [1]}}, InvalidData, "from 1 to 2 cells"),
        ({"rows": np.zeros(2)}, InvalidData, "Each row must be a list"),
        ({"rows": np.zeros((2, 2, 2))}, InvalidData, "shape"),
        ({"rows": np.zeros((2, 0))}, InvalidData, "shape"),
        ({"rows": pd.DataFrame()}, InvalidData, "no rows"),
    ],
)
def test_mistakes_are_refused_with_their_remedy(arguments, error, message):
    with pytest.raises(error, match=message):
        svm_core.train(**{"rows": [[0], [1]], "labels": ["a", "b"]} | arguments)


@pytest.mark.parametrize("first", ["import svm_core", "import svm_core.train", "from svm_core.train import train"])
def test_train_is_the_function_and_importing_it_loads_no_library(first):
    script = f"""
import sys
{first}
import svm_core, svm_core.train
from svm_core.train import train
assert svm_core.train is train and callable(train)
assert not {{"numpy", "pydantic"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
