import json
import random

import numpy as np
import pandas as pd
import pytest

from svm_core.data.readers import Hints, limits
from svm_core.errors import InvalidData
from tests.svm_core.readers.conftest import rows_of

FRAME = pd.DataFrame({"size": [1.5, None, 3.25, 4.0], "count": [7, 8, 9, 7], "kind": ["a", "b", None, "a"]})
ROWS = [[1.5, 7, "a"], [None, 8, "b"], [3.25, 9, None], [4, 7, "a"]]
INDEXES = {
    "counted": [0, 1, 2, 3],
    "shuffled": [30, 4, 17, 2],
    "words": list("pqrs"),
    "two levels": pd.MultiIndex.from_product([[1, 2], ["u", "v"]]),
}


@pytest.mark.parametrize("expected", [(), ("kind",), ("size", "count", "kind")])
@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("orient", ["columns", "split", "index", "table", "records"])
def test_every_orient_of_pandas_gives_the_columns_without_the_index(read, small_chunks, orient, index, expected):
    text = FRAME.set_axis(INDEXES[index]).to_json(orient=orient, indent=len(expected))
    table = read(text, Hints(expected_names=expected)).table
    assert (table.names, rows_of(table)) == (tuple(FRAME), ROWS)


@pytest.mark.parametrize("orient", ["columns", "split", "index", "table", "records"])
def test_a_frame_of_one_row(read, orient):
    assert rows_of(read(FRAME[:1].to_json(orient=orient), Hints(expected_names=tuple(FRAME))).table) == ROWS[:1]


def test_values_and_a_dict_of_lists_and_records_beside_other_keys(read):
    assert rows_of(read(FRAME.to_json(orient="values")).table) == ROWS
    records = FRAME.to_dict("records")
    for document in FRAME.to_dict("list"), {"count": 4, "results": records}, {"data": records, "next": None}:
        table = read(json.dumps(document)).table
        assert (table.names, rows_of(table)) == (tuple(FRAME), ROWS)
    with pytest.raises(InvalidData, match="'b' has 1 cells, but 'a' has 2"):
        read('{"a": [1, 2], "b": [3]}')


def test_a_frame_without_names_is_not_turned_over(read):
    frame = pd.DataFrame(np.arange(12).reshape(6, 2) / 4)
    assert rows_of(read(frame.to_json()).table) == frame.to_numpy().tolist()
    with pytest.raises(InvalidData, match="columns or its rows"):
        read(frame.to_json(orient="index"))
    frame[2] = [0, 1] * 3
    assert rows_of(read(frame.to_json(orient="index")).table) == frame.to_numpy().tolist()


def test_one_nested_record_is_no_frame(read):
    text = '{"home": {"x": 1, "y": 2}, "work": {"x": 3, "y": 4}}'
    names = ("home.x", "home.y", "work.x", "work.y")
    table = read(text, Hints(expected_names=names)).table
    assert (table.names, rows_of(table)) == (names, [[1, 2, 3, 4]])
    assert read('{"a": {"b": 1}}').table.names == ("a.b",)
    assert read('{"x": 1, "tags": [{"k": 2}]}', Hints(expected_names=("x",))).table.names == ("x", "tags")


def test_pythons_nan_is_empty_and_its_infinity_a_mark(read, small_chunks):
    records = [{"a": value, "b": "NaN or Infinity"} for value in [1, np.nan, np.inf, 2, 3, -np.inf]]
    table = read(json.dumps(records)).table
    assert [row[0] for row in rows_of(table)] == [1, None, "inf", 2, 3, "-inf"]
    assert set(table.column("b")) == {"NaN or Infinity"}


@pytest.mark.parametrize(
    ("cell", "message"),
    [("[1, 2]", "several values"), ('[{"k": 1}]', "several values"), ("1e999", "is inf"), (r'"\ud800"', "surrogate")],
)
def test_a_cell_that_is_no_value_spoils_only_its_column(read, small_chunks, cell, message):
    table = read('{"a": null, "b": 2}\n' * 9 + f'{{"a": {cell}, "b": 3}}\n').table
    assert table.column("b").tolist() == [2] * 9 + [3]
    with pytest.raises(InvalidData, match=f"'a' of the item on line 10 .*{message}"):
        table.column("a")


def test_lines_of_records_that_begin_with_a_list_of_records(read):
    assert read('{"tags": [{"k": 1}], "b": 2}\n{"tags": [], "b": 3}').table.column("b").tolist() == [2, 3]


@pytest.mark.parametrize("size", [13, 64, 1000])
def test_items_and_their_lines_wherever_the_text_is_cut(read, monkeypatch, size):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", size)
    rng = random.Random(size)
    texts = ["x" + "".join(rng.choices('\\"[]{}:,\n猫', k=rng.randrange(9))) for _ in range(60)]
    records = [{"text": text, "n": {"id": rng.choice([1, -(2**63) - 1, 10**30 + 1])}} for text in texts]
    items = [json.dumps(record, ensure_ascii=False) for record in records]
    for text in "\n" + "\n".join(items), "[\n" + ",\n".join(items) + "]", '{"data": [\n' + ",\n".join(items) + "]\n}\n":
        table = read(text).table
        assert rows_of(table) == [[record["text"], record["n"]["id"]] for record in records]
        assert table.lines.tolist() == list(range(2, 62))


@pytest.mark.parametrize("joint", ["\n", ",\n"])
@pytest.mark.parametrize(
    "fault", ['{"a": tru}', '{"a": 1,}', '{"a": 1, "a": 2}', '{"a": {"b": 1, "b": 2}}', '{"a": "1}', '{"a": 1}}']
)
def test_a_fault_far_into_a_file_names_its_line(read, small_chunks, joint, fault):
    text = joint.join(['{"a": 1}'] * 40 + [fault] + ['{"a": 1}'] * 5)
    with pytest.raises(InvalidData, match="line 41:"):
        read(f"[{text}]" if "," in joint else text)


@pytest.mark.parametrize("text", ['[{"a": 1}, 2, {"a": 3}]', '[{"a": 1}, 2]', '{"a": 1}\n2\n{"a": 3}', '{"a": 1}\n2'])
def test_a_stray_value_is_not_passed_over(read, text):
    with pytest.raises(InvalidData, match="line"):
        read(text)
