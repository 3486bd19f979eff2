import datetime
import io

import pytest
import xlsxwriter
import xlwt

from svm_core.data.readers import Hints
from svm_core.errors import InvalidData
from tests.svm_core.readers.conftest import rows_of, saved, workbook

TABLE = [["size", "kind"], [1.5, "a"], [0, "b"], [3, "a"]]


def xlsx(rows, merged=(), results=None):
    """`merged` holds first and last rows, and first and last columns. `results` are of formulas, by row."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet("data")
        for top, bottom, left, right in merged:
            sheet.merge_range(top, left, bottom, right, "")
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                sheet.write(row, column, cell, None, *([results[row]] if results and str(cell)[0] == "=" else []))
    return file.getvalue()


def xls(rows, merged=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    for area in merged:
        sheet.merge(*area)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            style = xlwt.easyxf(num_format_str="DD/MM/YYYY" if isinstance(cell, datetime.date) else "General")
            sheet.write(row, column, xlwt.Formula(cell[1:]) if str(cell)[0] == "=" else cell, style)
    return saved(book.save)


def test_xls_is_read_as_xlsx_is(read):
    day = datetime.date(2024, 1, 31)
    table = read(
        xls([["Survey"], [], ["n", "day", "code", "ok"], [0.1, day, "007", True], [2, day, "猫", False]])
    ).table
    assert table.names == ("n", "day", "code", "ok")
    assert rows_of(table) == [[0.1, "2024-01-31", "007", "TRUE"], [2, "2024-01-31", "猫", "FALSE"]]


def test_an_encrypted_workbook_is_named_as_such(read):
    # In place of the record that follows the first, the one that announces a password.
    locked = xls(TABLE).replace(b"\xe1\x00\x02\x00\xb0\x04", b"\x2f\x00\x02\x00\x01\x00", 1)
    with pytest.raises(InvalidData, match=r"encrypted.*without a password"):
        read(locked)


WITH_FORMULAS = [[*TABLE[0], "double"], *([*cells, f"=2*A{line}"] for line, cells in enumerate(TABLE[1:], 2))]


@pytest.mark.parametrize("write", [xlsx, xls, lambda rows: workbook(data=rows)])
def test_a_formula_that_was_never_calculated_spoils_only_its_column(read, small_chunks, write):
    table = read(write(WITH_FORMULAS)).table
    assert table.column("size").tolist() == [1.5, 0, 3]
    with pytest.raises(InvalidData, match="Cell C2 of sheet 'data' holds a formula"):
        table.column("double")
    with pytest.raises(InvalidData, match="Cell A21 of sheet 'data' holds a formula"):
        read(write([*TABLE, *[TABLE[1]] * 16, ["=1+1", "a"]])).table.column("size")
    with pytest.raises(InvalidData, match="Cell B1 of sheet 'data' holds a formula"):
        read(write([["size", "=1+1"], *TABLE[1:]]), header=True)
    assert rows_of(read(write([["=1+1"], [], *TABLE])).table) == TABLE[1:]


def test_stored_results_are_read_though_some_are_zero(read):
    assert read(xlsx(WITH_FORMULAS, results=[None, 3, 0, 6])).table.column("double").tolist() == [3, 0, 6]


@pytest.mark.parametrize("write", [xlsx, xls])
def test_a_cell_merged_over_rows_gives_each_its_value(read, write):
    rows = [["Survey"], [], ["site", "size"], ["north", 1], [None, 2], [None, 3], [None, 4], ["south", 5], [None, 6]]
    table = read(write(rows, [(0, 1, 0, 1), (3, 5, 0, 0), (7, 9, 0, 0)])).table
    assert rows_of(table) == [["north", 1], ["north", 2], ["north", 3], [None, 4], ["south", 5], ["south", 6]]
    assert [(guess.n_rows, "A4:A6" in guess.detail) for guess in table.guesses if guess.code == "merged_cells"] == [
        (3, True)
    ]
    as_stored = read(write(rows, [(3, 5, 0, 0)]), fill_merged=False).table
    assert (rows_of(as_stored), [guess.code for guess in as_stored.guesses]) == (rows[3:], ["skipped_titles"])


@pytest.mark.parametrize("expected", [(), ("kind",), ("low", "high")])
def test_a_header_of_two_rows_gives_the_lower_names(read, expected):
    rows = [["site", "Pressure", None, "kind"], [None, "low", "high"], *(["x", n, n + 1, "a"] for n in range(5))]
    table = read(xlsx(rows, [(0, 1, 0, 0), (0, 0, 1, 2), (0, 1, 3, 3)]), Hints(expected_names=expected)).table
    assert (table.names, rows_of(table)) == (("site", "low", "high", "kind"), rows[2:])
