import datetime
import decimal
import gzip
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from svm_core.data.readers import Hints
from svm_core.errors import InvalidData, InvalidSetting
from tests.svm_core.readers.conftest import rows_of, saved, workbook

X, Y = np.arange(30.0).reshape(10, 3) / 4, np.arange(10) % 2
TABLE = [["size", "kind"], [1.5, "a"], [2, "b"], [3, "a"]]


def test_a_sheet_is_read_past_titles_margins_and_notes(read):
    day = datetime.date(2024, 1, 31)
    rows = [["n", "day", "code", "ok"], [0.1, day, "007", True], [], ["#N/A", None, 12, False], ["2,5", day]]
    data = [["Survey"], [], *rows]
    notes = [["Column", "Meaning"], ["n", "a count"]]
    table = read(workbook(notes=notes, empty=[], data=[[None, *row] for row in data])).table
    assert table.names == ("n", "day", "code", "ok")
    assert rows_of(table) == [
        [0.1, "2024-01-31", "007", "TRUE"],
        [None, None, "12", "FALSE"],
        [2.5, "2024-01-31", None, None],
    ]
    assert table.lines.tolist() == [4, 6, 7]


def test_two_tables_in_a_workbook_need_a_name(read):
    book = workbook(train=TABLE, test=[["size", "other"], [7, "c"], [8, "d"]])
    with pytest.raises(InvalidData, match=r"'train', 'test'.*`sheet`"):
        read(book)
    with pytest.raises(InvalidSetting, match="'train', 'test'"):
        read(book, sheet="tset")
    assert read(book, sheet="TEST").table.n_rows == 2
    assert read(book, Hints(expected_names=("kind",))).table.n_rows == 3


def test_a_cell_with_an_error_or_no_result_is_not_taken_for_empty(read):
    assert rows_of(read(workbook(data=[*TABLE, ["#DIV/0!", "a"]])).table)[-1] == ["#DIV/0!", "a"]
    with pytest.raises(InvalidData, match="Cell A5 of sheet 'data' holds a formula"):
        read(workbook(data=[*TABLE, ["=1+1", "a"]])).table.column("size")
    assert read(workbook(data=TABLE, sums=[["=1+1"]])).table.n_rows == 3


def test_a_sheet_with_a_cell_in_the_far_corner_is_refused_before_it_is_loaded(read):
    book = openpyxl.load_workbook(io.BytesIO(workbook(data=TABLE)))
    book.active["XFD1048576"] = 1
    with pytest.raises(InvalidData, match="row 1,048,576 and column 16,384"):
        read(saved(book.save))


def test_parquet_keeps_its_types(read, small_chunks):
    columns = {
        "id": [1, 2, 2**60 + 1],
        "ok": [True, None, False],
        "day": [datetime.date(2024, 1, 31), None, None],
        "at": pd.to_datetime(["2024-01-31 10:30", None, None]),
        "kind": pd.Categorical([" a", "", "b"]),
        "price": [decimal.Decimal("1.25"), None, decimal.Decimal(2)],
    }
    table = read(saved(pd.DataFrame(columns, index=[7, 3, 4]).to_parquet)).table
    assert table.names == tuple(columns)
    first, *rest = rows_of(table)
    assert datetime.datetime.fromisoformat(first.pop(3)) == datetime.datetime(2024, 1, 31, 10, 30)
    assert first == [1, True, "2024-01-31", "a", 1.25]
    assert rest == [[2, None, None, None, None, None], [2**60 + 1, False, None, None, "b", 2]]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ('[{"a": 1, "b": "01"}, {"b": true, "c": 2}]', ("a", "b", "c"), [[1, "01", None], [None, True, 2]]),
        ('{"a": 1}\n\n{"a": "NA"}\n', ("a",), [[1], [None]]),
        ('{"data": [{"a": {"b": 1}}]}', ("a.b",), [[1]]),
        ('[[1, "a"], [null, "b"]]', None, [[1, "a"], [None, "b"]]),
        ('["a", 1]\n["b", 2]\n', None, [["a", 1], ["b", 2]]),
        ('["hi", "ho"]', None, [["hi"], ["ho"]]),
        ('[{"id": 1152921504606846977}]', ("id",), [[2**60 + 1]]),
    ],
)
def test_json_shapes(read, text, names, rows):
    table = read(text).table
    assert (table.names, rows_of(table)) == (names, rows)


def test_a_key_or_a_word_that_comes_late_in_json_applies_to_every_chunk(read, small_chunks):
    table = read(json.dumps([{"a": 1}] * 30 + [{"a": "x", "b": 2}], indent=1)).table
    assert rows_of(table) == [[1, None]] * 30 + [["x", 2]]
    assert table.lines.tolist() == list(range(2, 93, 3))


def test_libsvm_columns_are_their_indices(read, small_chunks):
    text = "# made by hand\n-1\n+1 qid:3 3:0.5 1:2 # note: 4:1\n\n" + "2 1:1\n" * 20 + "1 0:7 5:0\n"
    contents = read(text)
    assert contents.table.first_index == 0
    assert contents.labels.tolist() == [-1, 1, *[2] * 20, 1]
    assert rows_of(contents.table)[:2] == [[0] * 6, [0, 2, 0, 0.5, 0, 0]]
    assert rows_of(contents.table)[-1] == [7, 0, 0, 0, 0, 0]
    assert contents.table.lines[:3].tolist() == [2, 3, 5]
    unlabelled = read("1:2 3:0.5\n")
    assert (unlabelled.labels, rows_of(unlabelled.table)) == (None, [[2, 0, 0.5]])
    assert (unlabelled.table.first_index, read("1 0:0 1:1\n").table.first_index) == (1, 0)
    assert read("1 1:1\n" * 20 + "spam 1:1\n").labels.tolist() == ["1"] * 20 + ["spam"]


ARRAY_FILES = {
    "npz": saved(np.savez, X=X, y=Y),
    "npz of splits": saved(np.savez_compressed, X_test=X[:2], y_test=Y[:2], X_train=X, y_train=Y[:, None]),
    "npz by column": saved(np.savez, np.asfortranarray(X), Y),
    "mat": saved(savemat, {"X": X, "y": Y, "Xval": X[:2]}, do_compression=True),
    "sparse mat": saved(savemat, {"X": sparse.csc_array(X), "y": Y[:, None]}),
    "npy": saved(np.save, X.astype(">f4")),
    "npy by column": saved(np.save, np.asfortranarray(X)),
    "sparse npz": saved(sparse.save_npz, sparse.coo_array(X)),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", ARRAY_FILES)
def test_arrays(read, small_chunks, form, pack):
    contents = read(pack(ARRAY_FILES[form]))
    assert rows_of(contents.table) == X.tolist()
    assert (contents.table.lines, contents.table.origin) == (None, "untyped")
    if "npy" in form or form == "sparse npz":
        assert contents.labels is None
    else:
        assert contents.labels.tolist() == Y.tolist()


def test_sheet_picks_an_array_and_its_labels(read):
    contents = read(ARRAY_FILES["npz of splits"], sheet="X_test")
    assert (rows_of(contents.table), contents.labels.tolist()) == (X[:2].tolist(), [0, 1])


def test_a_structured_array_has_names(read):
    table = read(saved(np.save, np.array([(1.5, "a", 2**60 + 1)], "f8,U3,i8"))).table
    assert (table.names, rows_of(table)) == (("f0", "f1", "f2"), [[1.5, "a", 2**60 + 1]])


def test_a_structured_array_s_durations_are_read_and_its_lists_spoil_no_other_column(read):
    rows = np.array([(2201500, [1, 2]), ("NaT", [3, 4])], [("wait", "m8[ms]"), ("pair", "f8", 2)])
    table = read(saved(np.save, rows)).table
    assert table.column("wait").tolist() == ["PT2201.5S", None]
    with pytest.raises(InvalidData, match="'pair' holds several values"):
        table.column("pair")


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_names_beyond_latin_1_in_npy(read):
    table = read(saved(np.save, np.array([(1.5, 2)], [("長さ", "f8"), ("größe", "i4")]))).table
    assert (table.names, rows_of(table)) == (("長さ", "größe"), [[1.5, 2]])


def test_an_array_s_infinities_are_marks_and_its_float32_labels_short(read):
    table = read(saved(np.save, np.array([[np.inf, 0.1], [2, 0.7]], np.float32)), Hints(last_as_text=True)).table
    assert rows_of(table) == [["inf", 0.1], [2, 0.7]]


def test_the_bytes_in_which_matlab_keeps_objects_are_no_data(read):
    # Such a variable has no name, which SciPy will not write.
    named = saved(savemat, {"w": np.zeros((1, 64), np.uint8)})
    nameless = named.replace(b"\1\0\1\0w\0\0\0", b"\1\0\0\0\0\0\0\0")
    with pytest.raises(InvalidData, match="no matrix"):
        read(nameless)
    assert rows_of(read(saved(savemat, {"rows": X}) + nameless[128:]).table) == X.tolist()


def test_a_number_out_of_range_spoils_only_its_column(read):
    table = read(saved(np.save, np.array([[1, 2], [1e200, 3]]))).table
    assert table.column("x1").tolist() == [2, 3]
    with pytest.raises(InvalidData, match=r"'x0' is 1e\+200 in row 1"):
        table.column("x0")


REFUSED = {
    "Python objects": saved(np.save, np.array([{}], object)),
    "Python objects, which": saved(np.savez, X=X, y=Y.astype(object)),
    r"shape \(2, 2, 2\)": saved(np.save, np.zeros((2, 2, 2))),
    r"Row 1 holds 1e\+200": saved(sparse.save_npz, sparse.csr_array([[1], [1e200]])),
    "a PNG picture": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "complex128": saved(np.save, X + 1j),
    "one label": saved(np.savez, X=X, y=Y[1:]),
    "'a', 'b'.*`sheet`": saved(np.savez, a=X, b=X),
    "no matrix.*struct": saved(savemat, {"X": {"a": 1}}),
    "version 7.3": b"MATLAB 7.3".ljust(124) + b"\0\2IM",
    "'2:x' on line 2": "1 1:1\n1 2:x\n",
    "'2:nan' on line 1": "1 2:nan\n",
    "'1:3' on line 1 repeats": "1 1:1 1:3\n",
    "'1,2' on line 1 is more than one label": "1,2 1:1\n",
    "line 2 begins the line": "1 1:1\n2:1\n",
    "line 2: expecting value": '{"a": 1}\n{"a": }\n',
    "line 1: expecting ','": '[{"a": 1}',
    "line 1: extra data": '[{"a": 1}] 1',
    "key 'a' is repeated": '{"a": 1, "a": 2}',
    "line 3: the key 'é' is repeated": '{"é": {"é": 1},\n"b": "é",\n"\\u00e9": 2}',
    "line 2 has 1 cells": "[[1, 2],\n[1]]",
    "line 2 is not a record": '{"a": 1}\n[1]',
    "comment on line 1": '// mine\n[{"a": 1}]',
    "no rows": "[]",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses_with_the_cause(read, message):
    with pytest.raises(InvalidData, match=message):
        read(REFUSED[message])
