"""What a `Model` answers, shows and writes."""

import os
import pickle
import re
import warnings
from dataclasses import make_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pydantic import create_model
from sklearn import metrics

import svm_core
from svm_core.errors import InvalidData, InvalidModelFile, InvalidSetting, PlotNotFound
from svm_core.workflows import pieces

CHECKOUT = Path(__file__).parents[2]
OUTCOMES = ["prediction", "decision_value", "probability_no", "probability_yes"]

# Some of the customers have an empty cell.
pytestmark = pytest.mark.filterwarnings("ignore::svm_core.SvmWarning")


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame.itertuples(),
        lambda frame: [row for _, row in frame.iterrows()],
        lambda frame: [make_dataclass("Row", list(frame))(**row) for row in frame.to_dict("records")],
        lambda frame: [create_model("Row", **dict.fromkeys(frame, object))(**row) for row in frame.to_dict("records")],
    ],
    ids=["named tuples", "series", "dataclasses", "pydantic"],
)
def test_rows_that_name_their_cells_are_records(model, customers, form):
    rows = customers[customers.columns[::-1]].head(4)
    table = model.predict_table(form(rows), keep="spend")
    assert [row["decision_value"] for row in table] == pytest.approx(model.decision_function(rows))
    assert [row["spend"] for row in table] == rows["spend"].tolist()


def test_one_row_is_not_taken_for_a_column_or_a_path(model, customers):
    with pytest.raises(InvalidData, match="looks like a row"):
        model.predict(customers.iloc[0])
    with pytest.raises(FileNotFoundError, match="put it in a list"):
        model.predict("cheap pills now")


def test_probabilities_need_a_model_that_has_them(points):
    with pytest.raises(InvalidSetting, match="probability=True"):
        svm_core.train(points[0], labels=points[1]).predict_proba(points[0])


def test_columns_are_found_by_name(model, customers):
    expected = model.decision_function(customers)
    changed = customers[customers.columns[::-1]].drop(columns=["churn", "id"]).assign(extra=[[1]] * len(customers))
    assert (model.decision_function(changed.rename(columns=str.upper)) == expected).all()
    with pytest.raises(InvalidData, match="needs the column 'spend'"):
        model.predict(customers.drop(columns="spend"))


def test_every_kind_of_frame_and_its_records_get_the_same_answer(model, customers):
    expected, table = model.predict_proba(customers), pa.Table.from_pandas(customers)
    for rows in table, pl.from_pandas(customers), customers.to_dict("records"), customers.to_dict("list"):
        assert model.predict_proba(rows) == pytest.approx(expected)
    assert (model.classes[expected.argmax(axis=1)] == model.predict(customers)).all()
    assert model.predict_proba(customers.tail(1)) == pytest.approx(expected[-1:])


def test_a_pandas_table_keeps_the_index_and_the_types(model, customers):
    rows = customers.assign(prediction=pd.Series(1.5, customers.index, object))
    table = model.predict_table(rows, keep="*")

    assert list(table) == [*customers, "prediction_2", *OUTCOMES]
    pd.testing.assert_frame_equal(table.iloc[:, : rows.shape[1]].set_axis(rows.columns, axis=1), rows)
    assert table["prediction"].tolist() == model.predict(customers).tolist()
    assert table[OUTCOMES[2:]].to_numpy() == pytest.approx(model.predict_proba(customers))


@pytest.mark.parametrize("kind", [pl.from_pandas, pa.Table.from_pandas, pa.RecordBatch.from_pandas])
def test_other_frames_get_their_own_kind(model, customers, kind):
    rows = kind(customers)
    table = model.predict_table(rows, keep=["SINCE", "plan"], include="explanations", top=2)

    assert type(table) is type(rows)
    assert table["SINCE"].equals(rows["since"])
    assert table["plan"].equals(rows["plan"])
    found = pl.DataFrame(table)
    assert found.columns == ["SINCE", "plan", *OUTCOMES, "explanation"]
    assert found["prediction"].to_list() == model.predict(customers).tolist()
    first = found["explanation"][0]
    total = first["rest"] + sum(part["contribution"] for part in first["contributions"])
    assert total == pytest.approx(found["decision_value"][0])


def test_records_get_records_and_the_rest_a_dict(model, customers, points):
    records = customers.head(2).to_dict("records")
    assert [row["since"] for row in model.predict_table(records, keep="since")] == [row["since"] for row in records]
    whole = (points[0] * 100).astype(int)
    table = svm_core.train(whole, labels=points[1]).predict_table(whole, keep="x1")
    assert list(table) == ["x1", "prediction", "decision_value"]
    assert list(map(repr, table["x1"])) == list(map(repr, whole[:, 1].tolist()))


def test_a_file_with_a_skipped_row_gets_its_lines(points):
    model = svm_core.train(pd.DataFrame(points[0][:, :2], columns=["a", "b"]), labels=points[1])
    with pytest.warns(svm_core.SvmWarning):
        table = model.predict_table(b"id,a,b\n007,1,1\n\n008,-1,-1\n", keep="id")
    assert (table["id"], table["prediction"], table["line"]) == (["007", "008"], [1, 0], [2, 4])


def test_warnings_are_pythons_and_point_at_the_caller(model, customers, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 10_000)
    rows = customers.dropna()
    with warnings.catch_warnings(action="error"):
        model.predict(rows)
    with pytest.warns(svm_core.SvmWarning, match="Column 'plan': A category not seen") as caught:
        model.predict(rows.assign(plan="gold"))
    [warning] = caught
    assert (warning.message.code, warning.message.count, warning.filename) == ("unseen_category", len(rows), __file__)


def test_a_threshold_moves_the_labels(model, customers):
    expected = np.where(model.predict_proba(customers)[:, 1] >= 0.9, "yes", "no")
    assert model.predict(customers, threshold=0.9).tolist() == expected.tolist() != model.predict(customers).tolist()
    with pytest.raises(InvalidSetting, match="Did you mean 'threshold'"):
        model.predict(customers, treshold=0.9)
    with pytest.raises(InvalidSetting, match="call predict_table"):
        model.predict(customers, keep="id")


def test_the_scores_are_scikit_learns(model, customers):
    truth = np.roll(customers["churn"].to_numpy(), 1)
    weights, rows = 1 + np.arange(len(truth)) % 2, customers.drop(columns="churn")
    scores = model.evaluate(rows, labels=truth, sample_weight=weights)

    assert scores.accuracy == pytest.approx(metrics.accuracy_score(truth, model.predict(rows), sample_weight=weights))
    chances = model.predict_proba(rows)[:, 1]
    assert scores.auc == pytest.approx(metrics.roc_auc_score(truth, chances, sample_weight=weights))
    assert model.evaluate(rows.assign(left=truth, w=weights), "left", sample_weight="w") == scores.model_dump()
    assert model.evaluate(customers).accuracy == (model.predict(customers) == customers["churn"]).mean()


def test_a_saved_or_pickled_model_answers_the_same(model, customers, tmp_path):
    loaded, unpickled = svm_core.load(model.save(str(tmp_path / "churn.svm"))), pickle.loads(pickle.dumps(model))
    for copy in loaded, unpickled:
        assert copy.summary.model_dump(mode="json") == model.summary.model_dump(mode="json")
        pd.testing.assert_frame_equal(copy.predict_table(customers), model.predict_table(customers))
    assert set(loaded.plots()) < set(model.plots()) == set(unpickled.plots())
    assert [one.row for one in loaded.support_vectors()] == model.summary.support.rows


def test_a_save_that_fails_leaves_the_old_file(model, tmp_path, monkeypatch):
    (path := tmp_path / "churn.svm").write_text("old")
    path.chmod(0o600)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: os.write(-1, b""))
        with pytest.raises(OSError, match="Bad file"):
            model.save(path)
    assert (os.listdir(tmp_path), path.read_text()) == (["churn.svm"], "old")
    with pytest.raises(InvalidModelFile, match=r"churn\.svm: This is not"):
        svm_core.load(path)
    assert model.save(path).stat().st_mode & 0o777 == 0o600
    for wrong, message in (tmp_path, "is not a file"), (tmp_path / "gone" / "m.svm", "folder that is missing"):
        with pytest.raises(InvalidSetting, match=message):
            model.save(wrong)


def test_a_libsvm_export_has_its_ranges_beside_it(points, tmp_path):
    rows = points[0] * [1, 100, 10_000]
    model = svm_core.train(rows, labels=points[1], kernel="rbf", scale="minmax")
    path = model.export("libsvm", tmp_path / "m.model")
    assert (tmp_path / "m.model.range").exists()
    assert svm_core.load(path).predict(rows).tolist() == model.predict(rows).tolist()
    with pytest.raises(InvalidSetting, match="no format 'pmml'"):
        model.export("pmml", tmp_path / "m")


def test_a_plot_shows_itself_and_is_saved_in_either_format(model, customers, tmp_path):
    plot = pickle.loads(pickle.dumps(model.plot("roc")))
    assert "held-out rows" in plot._repr_svg_()
    assert plot._repr_png_() is None
    assert plot.save(tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")

    loaded = svm_core.load(model.save(tmp_path / "churn.svm"))
    with pytest.raises(PlotNotFound, match="needs rows"):
        loaded.plot("roc")
    assert loaded.plot("roc", tmp_path / "roc.svg", rows=customers).content == (tmp_path / "roc.svg").read_bytes()
    with pytest.raises(InvalidSetting, match="svg or png"):
        model.plot("roc", tmp_path / "roc.pdf")


def test_a_model_shows_itself_with_its_users_text_escaped(points, model):
    attack = "<script>alert(1)</script>"
    frame = pd.DataFrame({attack: points[0][:, 0], f"{attack} too": None})
    shown = svm_core.train(frame, labels=np.array([attack, "a&b"])[points[1]], kernel="linear", cv=2)._repr_html_()

    assert set(re.findall(r"</?(\w+)", shown)) == {"div", "table", "thead", "tbody", "tr", "th", "td", "p"}
    assert "&lt;script&gt;alert(1)" in shown
    assert "a&amp;b" in shown
    assert re.fullmatch(r"<Model: classification, linear kernel, \d+ support vectors, held-out .{,40}>", repr(model))


def test_the_manuals_examples_print_what_their_comments_say(capsys, monkeypatch, tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/library.md").read_text("utf-8"), re.DOTALL))
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
