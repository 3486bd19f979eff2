"""Records become the same columns in a request and in a file, and names are matched by one rule."""

import json

import numpy as np
import pytest

from svm_core.data.json_rows import table_from_rows
from svm_core.data.readers import Hints, read_file
from svm_core.data.table import Table
from svm_core.params import FileOptions

NESTED = [{"age": 31, "home": {"city": "Lyon", "at": {"floor": 2}}}, {"age": 40, "home": None}]


def test_nested_records_give_the_same_columns_in_a_request_and_in_a_file(tmp_path):
    (tmp_path / "rows").write_text(json.dumps(NESTED))
    for table in table_from_rows(NESTED), read_file(tmp_path / "rows", FileOptions(), Hints()).table:
        assert list(table.names) == ["age", "home.city", "home.at.floor", "home"]
        assert table.column("home.city").tolist() == ["Lyon", None]


@pytest.mark.parametrize("records", [NESTED, NESTED[:1]])
def test_an_objects_name_stands_for_its_columns(records):
    assert table_from_rows(records).positions_within("home", "ignore") == [1, 2]


def test_a_columns_name_does_not_stand_for_its_copy():
    assert table_from_rows([{"price": 1, "price.1": 2}]).positions_within("price", "ignore") == [0]


def test_a_long_key_is_not_repeated_for_every_key_inside_it():
    table = table_from_rows([{"k" * 1000: dict.fromkeys(map(str, range(100)), 1)}])
    assert table.names == ["k" * 1000]


def test_a_reader_and_a_table_find_the_same_names():
    names = ["m²", "m2", "Pre\u0301nom du client"]
    table = Table(np.zeros((1, 3)), names)
    for wanted, position in ("M²", 0), ("M2", 1), (" prénom\xa0du  client", 2):
        assert table.find(wanted) == position
        assert Hints(as_text=frozenset({wanted})).text_columns(names, 3) == {position}


def test_rows_keep_their_numbers_through_any_cut():
    piece = Table(np.zeros((10, 1))).keeping(np.array([1, 4, 6, 9])).keeping(slice(1, 4))
    assert (piece.first_row, piece.place(1), piece.take(np.array([2])).place(0)) == (4, "row 6", "row 9")
