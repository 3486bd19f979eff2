"""Each kind of rows reaches the server with its types, and comes back as a table of its own kind."""

import csv
import gzip
import io
import os
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from svm_client import InvalidData, InvalidSetting, SvmWarning
from tests.client.conftest import PREDICT_KEY, connect


def piped(content):
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(content)
    return open(reading, "rb")


def after_a_preamble(content):
    file = io.BytesIO(b"\x80not the table" + content)
    file.seek(len(b"\x80not the table"))
    return file


NAMED = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame: pa.Table.from_pandas(frame.rename_axis(None)),
    "batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
    "records": lambda frame: frame.to_dict("records"),
    "columns": lambda frame: frame.to_dict("list"),
    "structured": lambda frame: frame.to_records(index=False),
    "text": lambda frame: io.StringIO(frame.to_csv(index=False)),
    "pipe": lambda frame: piped(frame.to_csv(index=False).encode()),
    "part way": lambda frame: after_a_preamble(frame.to_csv(index=False).encode()),
}


@pytest.fixture(params=["with pyarrow", "without pyarrow"])
def either_way(request, monkeypatch):
    """Calls that are made within it cannot import pyarrow, though pandas has it already."""
    if request.param == "without pyarrow":

        def import_module(name):
            raise ModuleNotFoundError(name)

        monkeypatch.setattr("svm_client.frames.import_module", import_module)


@pytest.mark.parametrize("kind", NAMED)
def test_every_kind_of_named_rows_trains_the_same_model(client, fruit, model, kind):
    info = client.train(NAMED[kind](fruit), "fruit", probability=True, kernel="linear")
    assert [column.name for column in info.columns] == ["weight", "width"]
    assert (info.classes, info.w, info.b) == (model.classes, model.w, model.b)
    assert client.predict(info, NAMED[kind](fruit[["width", "weight"]])) == list(fruit.fruit)


def test_paths_and_files_are_read_in_small_pieces(client, fruit, model, tmp_path):
    class Watched(io.FileIO):
        def read(self, size=-1):
            assert 0 <= size <= 2**16
            return super().read(size)

    long = pd.concat([fruit] * 200)
    long.to_csv(path := tmp_path / "früit.csv", index=False)
    long.to_csv(packed := tmp_path / "fruit.csv.gz", index=False)
    with Watched(path) as file, gzip.open(packed) as unpacking:
        for rows in path, str(packed), file, unpacking:
            assert client.predict(model, rows) == list(long.fruit)
        assert not file.closed


@pytest.mark.parametrize("form", [np.ndarray.tolist, np.asarray, sparse.csr_array, sparse.coo_matrix, sparse.dok_array])
def test_arrays_take_labels_and_weights_beside_them(client, fruit, form):
    rows, labels = fruit[["weight", "width"]].to_numpy(), fruit.fruit.map({"=lime": "1", "orange": "2", "pomelo": "3"})
    info = client.train(form(rows), labels=labels, sample_weight=np.arange(60) > 9, validation=(rows[:9], labels[:9]))
    assert min(vector.row for vector in client.support_vectors(info)) > 9
    assert info.metrics.validation.n_rows == 9
    assert client.predict(info, form(rows)) == list(labels)
    assert client.evaluate(info, form(rows), labels=labels).accuracy == 1


def test_a_large_matrix_gives_the_model_that_its_lists_give(client):
    rows = np.random.default_rng(1).normal(size=(300, 40)).astype(np.float32)
    rows[3, 4] = np.nan
    labels = rows[:, 0] > 0
    binary, text = (client.train(each, labels=labels, kernel="linear") for each in (rows, rows.tolist()))
    assert (binary.w, binary.b, repr(binary.classes)) == (text.w, text.b, "[False, True]")
    with pytest.raises(InvalidData, match="labels is missing"):
        client.train(rows)


def test_strings_are_rows_of_text(client):
    texts, labels = ["win a free prize now", "free prize for you", "see you at lunch", "lunch is at noon"], [1, 1, 0, 0]
    info = client.train(texts, labels=labels)
    assert client.predict(info, np.array(texts)) == labels
    table = client.predict_table(info, pd.Series(texts, index=list("abcd")))
    assert table.prediction.to_dict() == dict(zip("abcd", labels, strict=True))


def typed_frame():
    rng, n = np.random.default_rng(2), 48
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(rng.choice([10, 20, 30], n)),
            "dose": pd.Categorical(rng.choice(np.float32([0.1, 0.7]), n)),
            "member": pd.array(rng.choice([True, False], n), "boolean"),
            "visits": pd.array(rng.integers(0, 90, n), "Int64"),
            "seen": pd.Timestamp("2024-03-29", tz="Europe/Paris") + pd.to_timedelta(rng.integers(0, 99, n), "h"),
            "note": pd.array([None] * n, "string"),
            "height": rng.normal(size=n).astype(np.float32),
            "price": [Decimal(int(cents)) / 100 for cents in rng.integers(0, 999, n)],
            7: rng.normal(size=n),
        }
    )
    frame.iloc[0, :5] = None
    return frame.assign(y=frame[7] + (frame.grade == 20))


@pytest.mark.filterwarnings("ignore::svm_client.SvmWarning")
def test_a_frames_types_are_believed_and_mean_what_their_text_means(client, either_way):
    frame, settings = typed_frame(), {"target": "y", "task": "regression", "kernel": "linear", "tol": 1e-9}
    info = client.train(frame, **settings)
    kinds = {column.name: column.type for column in info.columns if column.used}
    assert kinds == dict.fromkeys(map(str, frame.columns[:-1].drop("note")), "number") | {
        "grade": "category",
        "dose": "category",
        "seen": "date",
    }
    as_text = frame.astype({"height": float, "dose": np.float32}).to_csv(index=False).encode()
    oracle = client.train(as_text, types={"grade": "category", "dose": "category"}, **settings)
    assert info.feature_names == oracle.feature_names
    assert client.predict(info, frame) == pytest.approx(client.predict(oracle, as_text), abs=1e-6)
    assert client.predict(info, frame.assign(extra=pd.Timedelta(1, "D"))) == client.predict(info, frame)


@pytest.mark.parametrize("form", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas, NAMED["records"]])
def test_durations_are_numbers_even_if_all_are_whole_days(client, form):
    days = np.array([1, 2, -3, 4, 2, 1] * 4)
    frame = pd.DataFrame({"stay": pd.to_timedelta(days, "D"), "hours": days * 24.0 + 0.5})
    info = client.train(form(frame), "hours", task="regression", kernel="linear", C=100, epsilon=0.01)
    assert info.w[0] == pytest.approx([1], abs=1e-3)


def test_categories_of_polars_and_arrow_are_believed_unless_types_says_otherwise(client, fruit):
    codes = [str(number) for number in range(60)]
    for frame in (
        pl.from_pandas(fruit).with_columns(bin=pl.Series(codes, dtype=pl.Enum(codes))),
        pa.table({**fruit.to_dict("list"), "bin": pa.array(range(60)).dictionary_encode()}),
    ):
        assert client.train(frame, "fruit").columns[-1].type == "category"
    assert client.train(frame, "fruit", types={"BIN": "number"}).columns[-1].type == "number"


@pytest.mark.parametrize("classes", [["1", "2"], [1, 2], [False, True], [0.5, 1.5], ["-a", "@b"]])
def test_labels_come_back_in_their_own_type(client, fruit, either_way, classes):
    labels, rows = [classes[heavy] for heavy in (fruit.weight > 150).tolist()], fruit.drop(columns="fruit")
    for info in client.train(rows, labels=labels), client.train(rows.assign(y=pd.Categorical(labels)), "y"):
        assert repr(client.predict_table(info, rows).prediction.tolist()) == repr(labels)
        assert client.evaluate(info, rows, labels=np.array(labels)).accuracy == 1


def test_columns_may_be_named_by_numbers_or_by_levels(client, fruit, either_way):
    for names in [0, 1, 2], [("size", "g"), ("size", "cm"), ("kind", "")]:
        frame = fruit.set_axis(pd.Index(names), axis=1)
        info = client.train(frame, target=names[2], ignore=[names[1]])
        assert [column.used for column in info.columns] == [True, False]
        assert client.predict(info, frame) == list(fruit.fruit)


def test_validation_is_a_share_or_rows_of_any_kind(client, fruit, tmp_path):
    fruit[:12].to_csv(path := tmp_path / "held-out.csv", index=False)
    records, rows = fruit.to_dict("records"), fruit[["weight", "width"]]
    for training, validation in [
        (fruit, np.float32(0.2)),
        (fruit, path),
        (records, path),
        (records, records[:12]),
        (fruit, {"features": rows[:12].to_dict("records"), "labels": fruit.fruit[:12]}),
    ]:
        assert client.train(training, "fruit", validation=validation).metrics.validation.n_rows == 12
    info = client.train(rows, labels=fruit[["fruit"]], validation=(rows[:12], fruit.fruit[:12]))
    assert (info.metrics.validation.n_rows, info.metrics.validation.accuracy) == (12, 1)


def test_a_table_has_the_columns_and_numbers_of_the_csv_answer(server, fruit, model):
    frame = fruit.assign(prediction="=mine")
    asked = {"model_id": model.id, "keep": ["prediction", "WIDTH"], "include": "explanations"}
    text = server.client.post("/predict", params=asked, content=frame.to_csv(), headers={"Accept": "text/csv"}).text
    expected = pd.read_csv(io.StringIO(text)).set_axis(frame.index)
    with connect(server.url, PREDICT_KEY) as client:
        table = client.predict_table(model.id, frame, keep=asked["keep"], include="explanations")
    assert list(table.columns) == next(csv.reader(io.StringIO(text)))
    pd.testing.assert_frame_equal(table.select_dtypes(float), expected.select_dtypes(float))
    assert (set(table.prediction_2), list(table.prediction)) == ({"=mine"}, list(fruit.fruit))


def test_kept_cells_keep_their_types_in_a_frame_of_the_kind_given(client, fruit, model):
    frame = fruit.assign(code=pd.Categorical(["007"] * 60), day=date(2024, 1, 2), n=pd.array([2**60 + 1, None] * 30))
    frame = frame.astype({"fruit": object}).set_axis([5] * 60)
    pd.testing.assert_frame_equal(client.predict_table(model, frame, keep="*")[frame.columns], frame)
    for rows in pl.from_pandas(frame), NAMED["batch"](frame), pa.Table.from_pandas(frame):
        table = client.predict_table(model, rows, keep=["code", "day", "n"], include=["explanations"])
        assert type(table) is type(rows)
        assert table.select(["code", "day", "n"]).equals(rows.select(["code", "day", "n"]))
    records = client.predict_table(model, [{"weight": 100, "width": 5, "id": 3}], keep="id")
    assert list(records[0].items())[:2] == [("id", 3), ("prediction", "=lime")]
    columns = client.predict_table(model, b"id,weight,width\n=7,100,5\n", keep="id")
    assert (columns["id"], columns["prediction"]) == (["=7"], ["=lime"])


def test_the_servers_warnings_are_raised_where_the_call_was_made(client, model):
    for call in client.predict, client.predict_table:
        with pytest.warns(SvmWarning, match="width") as caught:
            call(model, [{"weight": 100, "width": float("nan")}])
        [warning] = caught
        assert (warning.message.code, warning.message.column, warning.filename) == ("empty_cells", "width", __file__)


def test_rows_that_cannot_be_sent_are_refused_with_a_remedy(client, fruit, model):
    with pytest.raises(InvalidData, match="2 columns are named 'weight'"):
        client.predict(model, fruit[["weight", "weight"]])
    with pytest.raises(InvalidData, match="put it in a list"):
        client.predict(model, {"weight": 100, "width": 5})
    with pytest.raises(InvalidData, match="needs the column 'width'"):
        client.predict(model, fruit[["weight"]])
    with pytest.raises(InvalidData, match="keep needs the column 'id'"):
        client.predict_table(model, fruit, keep=["id"])
    with pytest.raises(InvalidData, match="no rows"):
        client.predict(model, fruit[:0])
    with pytest.raises(InvalidData, match="2 entries for 60 rows"):
        client.train(fruit, labels=[1, 2])
    with pytest.raises(InvalidSetting, match="Give labels="):
        client.train(fruit, fruit.fruit)
    with pytest.raises(InvalidSetting, match="holds its own labels"):
        client.train(sys.executable, labels=[1])


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame.itertuples, lambda frame: [row for _, row in frame.iterrows()], lambda f: pa.table(f).to_reader(25)],
    ids=["named tuples", "series", "stream"],
)
def test_rows_that_name_their_cells_are_read_by_name(client, model, fruit, form):
    assert client.predict(model, form(fruit[["width", "weight"]])) == fruit["fruit"].tolist()


def test_a_dict_of_series_keeps_its_categories_and_validation_may_be_a_list(client, fruit):
    rows = fruit[["weight"]].assign(shelf=pd.Categorical(np.arange(60) % 4))
    info = client.train(dict(rows), labels=fruit["fruit"], validation=[rows[:20], fruit["fruit"][:20]])
    assert [column.type for column in info.columns] == ["number", "category"]
    assert info.metrics.validation.n_rows == 20


def test_a_dict_of_dicts_and_a_flat_sparse_array_are_refused(client, model, fruit):
    with pytest.raises(InvalidData, match="a list for each column"):
        client.predict(model, fruit.to_dict())
    with pytest.raises(InvalidData, match="For one row"):
        client.predict(model, sparse.csr_array(np.eye(2))[0])
