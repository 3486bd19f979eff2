import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from svm_core.data.readers import Hints
from svm_core.data.readers.floats import is_widened
from svm_core.errors import InvalidData
from tests.svm_core.readers.conftest import rows_of, saved


def write_stream(table, file):
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


WRITERS = {"parquet": parquet.write_table, "feather": feather.write_feather, "stream": write_stream}


@pytest.fixture(params=WRITERS)
def stored(request, read):
    def stored(columns, **hints):
        table = pa.Table.from_pandas(columns) if isinstance(columns, pd.DataFrame) else pa.table(columns)
        return read(saved(lambda file: WRITERS[request.param](table, file)), Hints(**hints)).table

    return stored


def test_names_that_look_like_patterns_are_names(stored, small_chunks):
    frame = pd.DataFrame({"*": range(9), "^a$": list("abcdefghi"), "a": 0.5, "^.*$": pd.Timestamp(0).date()})
    table = stored(frame.set_axis([3, 1, 4, 15, 9, 2, 6, 5, 35]))
    assert table.names == tuple(frame)
    assert rows_of(table) == [[n, letter, 0.5, "1970-01-01"] for n, letter in enumerate("abcdefghi")]


UNREADABLE = {
    "List": pa.array([[1], [2, 3]]),
    "Struct": pa.array([{"k": 1}, None]),
    "Map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
    "Binary": pa.array([b"\xff\x00", b""]),
    "beyond any calendar": pa.array([0, 2**62], pa.timestamp("ms")),
    "'Mars/Olympus'": pa.array([0, 1], pa.timestamp("ms", "Mars/Olympus")),
    r"1e\+200 in row 1": pa.array([1, 1e200]),
}


@pytest.mark.parametrize("message", UNREADABLE)
def test_a_column_that_cannot_be_read_spoils_no_other(stored, message):
    table = stored({"odd": UNREADABLE[message], "size": [1, 2]})
    assert table.column("size").tolist() == [1, 2]
    with pytest.raises(InvalidData, match=f"'odd' .*{message}.* ignore"):
        table.column("odd")


@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_a_decimal_too_long_for_polars_is_never_decoded(read, form):
    columns = pa.table({"odd": pa.array([Decimal(1)], pa.decimal256(50, 0)), "size": [1]})
    table = read(saved(lambda file: WRITERS[form](columns, file))).table
    assert (rows_of(table), "more than 38 digits" in table.unreadable[0]) == ([[None, 1]], True)


@pytest.mark.parametrize(
    "column",
    [
        *(pd.period_range("1969-11-30", periods=3, freq=frequency) for frequency in "MQD"),
        pd.interval_range(0, 3),
        pd.interval_range(0.5, 3.5, closed="left"),
    ],
    ids=lambda column: str(column.dtype),
)
def test_periods_and_intervals_are_spelled_as_in_csv(stored, column):
    assert stored(pd.DataFrame({"a": column})).column("a").tolist() == list(map(str, column))


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+01:00", "Asia/Kathmandu"])
def test_a_time_keeps_its_zone(stored, zone):
    moments = pd.to_datetime(["2024-01-01 02:00", None]).tz_localize(zone)
    first, second = stored(pd.DataFrame({"at": moments})).column("at")
    assert (pd.Timestamp(first).isoformat(), second) == (moments[0].isoformat(), None)


def test_ids_keep_every_digit(stored):
    key, long = uuid.UUID(int=2**100 + 7), "12345678901234567890.0123456789"
    columns = {
        "uuid": pa.array([key.bytes, None], pa.uuid()),
        "whole": pa.array([Decimal(10**37 + 1), Decimal(5)], pa.decimal128(38, 0)),
        "long": pa.array([Decimal(long), Decimal("0.25")], pa.decimal128(38, 10)),
    }
    assert rows_of(stored(columns, as_text=frozenset(columns))) == [[str(key), 10**37 + 1, long], [None, 5, 0.25]]


def test_a_uuid_is_read_below_many_empty_cells(stored):
    key = uuid.UUID(int=7)
    table = stored({"id": pa.array([None] * 150 + [key.bytes], pa.uuid())})
    assert table.column("id").tolist() == [None] * 150 + [str(key)]


def test_float32_is_shortened_only_where_it_is_text(stored):
    values = np.array([0.1, 123456792, np.nan], np.float32)
    table = stored(dict.fromkeys("abc", values), as_text=frozenset("ab"), widened=frozenset("b"))
    wide = float(values[0])
    assert rows_of(table) == [[0.1, wide, wide], [123456792] * 3, [None] * 3]
    assert [text for text in (str(wide), "0.1", "0.5", "123456792", "red", "nan", "1e99") if is_widened(text)] == [
        str(wide)
    ]


def test_infinities_are_spelled_as_in_csv(stored, small_chunks):
    table = stored({"a": [np.inf, *[1] * 30, -np.inf]})
    assert rows_of(table) == [["inf"], *[[1]] * 30, ["-inf"]]
