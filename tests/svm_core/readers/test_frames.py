import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from svm_core.data.readers import Hints, read_file
from svm_core.data.readers.frames import is_frame, table_from_frame
from svm_core.errors import InvalidData
from svm_core.params import FileOptions

MOMENTS = pd.to_datetime(["2024-01-31 10:00", None, "2024-07-01 23:30"])
CATEGORIES = {
    "grade": pd.Categorical([3, None, 1]),
    "dose": pd.Categorical(np.array([0.1, 0.2, 0.1], np.float32)),
    "city": pd.Categorical(["Lyon", None, "Oslo"]),
}
COLUMNS = CATEGORIES | {
    "count": [1, 2, 3],
    "narrow": np.array([0.1, np.nan, np.inf], np.float32),
    "id": [2**60 + 1, 2, 3],
    "flag": [True, False, True],
    "maybe": pd.array([True, None, False], "boolean"),
    "gappy": pd.array([1, None, 3], "Int64"),
    "gappy float": pd.array([0.5, None, 3], "Float32"),
    "zip": pd.array(["01234", None, " 7 "], pd.StringDtype("python")),
    "words": np.array(["a", None, "b"], object),
    "naive": MOMENTS,
    "seconds": MOMENTS.as_unit("s"),
    "zoned": MOMENTS.tz_localize("Europe/Paris"),
    "offset": MOMENTS.tz_localize(timezone(-timedelta(hours=3, minutes=30))),
    "never": pd.to_datetime([None] * 3, utc=True),
    "day": [date(2024, 1, 31), None, date(2020, 2, 29)],
    "wait": pd.to_timedelta(["1 day", None, "90s"]),
    "month": MOMENTS.to_period("M"),
    "band": pd.arrays.IntervalArray.from_breaks([0, 1, 2, 5]),
    "price": [Decimal("1.10"), None, Decimal("2.25")],
    "key": [UUID(int=1), None, UUID(int=2)],
    "nothing": [None] * 3,
    "tags": [["a"], [], None],
}


def described(table):
    cells = {
        name: "unreadable" if at in table.unreadable else [None if c != c else c for c in table.column_at(at).tolist()]
        for at, name in enumerate(table.names)
    }
    return cells, table.categories, table.guesses


@pytest.mark.parametrize("hints", [Hints(), Hints(all_as_text=True)])
def test_a_frame_gives_the_table_of_its_parquet_file(tmp_path, hints):
    frame = pd.DataFrame(COLUMNS, index=[9, 4, 7])
    frame.to_parquet(tmp_path / "rows.parquet")
    expected = described(read_file(tmp_path / "rows.parquet", FileOptions(), hints).table)
    assert expected[1] == {0, 1, 2}
    assert described(table_from_frame(frame, hints)) == expected
    assert described(table_from_frame(pa.Table.from_pandas(frame), hints)) == expected


def test_pandas_needs_no_pyarrow(monkeypatch):
    frame = pd.DataFrame(COLUMNS).astype({"words": object})
    frame["city"] = pd.Categorical.from_codes([0, -1, 1], pd.Index(["Lyon", "Oslo"], dtype=object))
    expected = described(table_from_frame(frame))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.setattr("polars._dependencies._PYARROW_AVAILABLE", False)
    assert described(table_from_frame(frame)) == expected


def test_a_frames_own_types_are_believed():
    cells = described(table_from_frame(pd.DataFrame(COLUMNS)))[0]
    assert cells["grade"] == [3, None, 1]
    assert cells["dose"] == [0.1, 0.2, 0.1]
    assert cells["id"][0] == 2**60 + 1
    assert cells["zip"] == ["01234", None, "7"]
    assert cells["maybe"] == [True, None, False]
    assert datetime.fromisoformat(cells["zoned"][2]).isoformat() == "2024-07-01T23:30:00+02:00"
    assert cells["tags"] == "unreadable"
    assert cells["narrow"] == [np.float32(0.1).item(), None, "inf"]


@pytest.mark.parametrize("form", [pl.DataFrame, pl.LazyFrame])
def test_polars_frames(tmp_path, form):
    frame = pl.DataFrame({"*": [1.5, None], " a ": ["x", "y"], "A": [[1], [2]]}).cast({" a ": pl.Enum(["x", "y"])})
    frame.write_parquet(tmp_path / "rows.parquet")
    table = table_from_frame(frame.lazy() if form is pl.LazyFrame else frame)
    assert described(table) == ({"*": [1.5, None], "a": ["x", "y"], "A_2": "unreadable"}, {1}, ())
    assert described(table) == described(read_file(tmp_path / "rows.parquet", FileOptions(), Hints()).table)


def test_names_become_distinct_text():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=[7, ("a", "b"), "x", "x"])
    assert table_from_frame(frame).names == ("7", "a.b", "x", "x_2")
    assert table_from_frame(pa.table([[1], [2]], ["x", "x"])).names == ("x", "x_2")
    assert table_from_frame(pd.Series(["some text"])).names == ("x0",)


def test_mixed_cells_keep_their_own_types():
    mixed = [1, "two", 3.5, None, np.nan, True, date(2024, 1, 31), np.float32(0.5), pd.NA, np.inf]
    cells = described(table_from_frame(pd.DataFrame({"a": mixed, "b": [1] * 9 + [[2]]})))[0]
    assert cells == {"a": [1, "two", 3.5, None, None, True, "2024-01-31", 0.5, None, "inf"], "b": "unreadable"}


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_numbers_become_one_matrix(form):
    frame = form({"a": [1, 2], "b": [0.5, None]})
    assert is_frame(frame)
    cells = table_from_frame(frame).cells
    assert cells.flags.c_contiguous
    np.testing.assert_array_equal(cells, [[1, 0.5], [2, np.nan]])


def test_an_infinite_decimal_is_a_mark():
    assert table_from_frame(pd.Series([Decimal("Inf"), Decimal("1.5")])).column("x0").tolist() == ["Infinity", "1.5"]


def test_a_decimal_too_long_for_polars_is_read_as_text():
    frame = pa.table({"a": pa.array([10**45], pa.decimal256(50, 0))})
    assert table_from_frame(frame).column("a").tolist() == [str(10**45)]


def test_what_is_no_frame_or_is_empty():
    assert not any(map(is_frame, [[[1]], np.ones((2, 2)), "rows.csv", {"a": [1]}]))
    with pytest.raises(InvalidData, match="no rows"):
        table_from_frame(pd.DataFrame({"a": []}))
