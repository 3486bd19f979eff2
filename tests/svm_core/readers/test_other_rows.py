"""Rows that are not data are skipped and reported, and the rows that look like them are kept."""

import csv
import io
import random

import pytest

from svm_core.data.readers import Hints, limits
from svm_core.errors import InvalidData, InvalidSetting
from tests.svm_core.readers.conftest import rows_of, workbook

NAMES = ["firm", "city", "sales", "margin", "result"]
TARGET, MODEL = Hints(as_text=frozenset({"result"}), expected_names=("result",)), Hints(expected_names=tuple(NAMES[:4]))


def made_up(count):
    rng = random.Random(0)
    return [
        [f"firm{n}", rng.choice(["Lyon", "Oslo"]), rng.randint(10, 99), rng.randint(-9, 30) / 4, rng.choice("ab")]
        for n in range(count)
    ]


ROWS = made_up(60)


def text(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


def padded(*cells):
    return [*cells, *[""] * (len(NAMES) - len(cells))]


def sums(rows, *labels, over=1):
    return padded(*[*labels, "", ""][:2], *(round(sum(row[at] for row in rows) / over, 2) for at in (2, 3)))


def guesses(table):
    return {guess.code: guess.n_rows for guess in table.guesses}


QUESTIONS = ["Your firm", "Where is it?", "1. What did you sell last year?", "Margin", "How did it go?"]
IMPORT_IDS = [f'{{"ImportId":"QID{n}"}}' for n in range(5)]
A, B = ROWS[:25], ROWS[25:]
# The rows below the header, and how many are skipped.
EXTRAS = {
    "questions": ([QUESTIONS, *ROWS], 1),
    "questions and import ids": ([QUESTIONS, IMPORT_IDS, *ROWS], 2),
    "units": ([["", "", "$", "-", ""], *ROWS], 1),
    "rule": ([["----"] * 5, *ROWS], 1),
    "header again": ([*A, NAMES, *B], 1),
    "header again in capitals": ([*A, [name.upper() for name in NAMES], *B], 1),
    "header above every row": ([*(row for data in ROWS for row in (NAMES, data))][1:], 59),
    "both headers again": ([QUESTIONS, *A, NAMES, QUESTIONS, *B], 3),
    "title and header again": ([*A, ["Sales: second half"], NAMES, *B], 2),
    "blank": ([*A, [], padded(), *B], 2),
    "total": ([*ROWS, sums(ROWS, "Total")], 1),
    "total on top": ([sums(ROWS, "Total"), *ROWS], 1),
    "total in the second column": ([*ROWS, sums(ROWS, "", "TOTAL:")], 1),
    "total that is out of date": ([*ROWS, sums(A, "Total")], 1),
    "sums without a word": ([*ROWS, sums(ROWS)], 1),
    "sums under an unknown word": ([*ROWS, sums(ROWS, "Yhteensä")], 1),
    "subtotals": ([*A, sums(A, "Lyon Total"), *B, sums(B, "Oslo Total"), sums(ROWS, "Grand Total")], 3),
    "subtotals without a word": ([*A, sums(A), *B, sums(B)], 2),
    "mean": ([*ROWS, sums(ROWS, "Average", over=60)], 1),
    "statistics": ([*ROWS, sums(ROWS, "Mean", over=60), padded("Max", "", 99, 7.5), padded("SD", "", 2, 3)], 3),
    "short total": ([*ROWS, ["Total", 1234]], 1),
    "source": ([*ROWS, ["Source: our survey"]], 1),
    "source with commas": ([*ROWS, ["Source: our survey", " Lyon", " 2024"]], 1),
    "padded source": ([*ROWS, padded("Source: our survey")], 1),
    "row count": ([*ROWS, ["(60 rows)"]], 1),
    "total and notes": ([*ROWS, sums(ROWS, "Total"), [], ["Confidential"], ["* rounded"], []], 3),
}


@pytest.mark.parametrize("form", ["csv", "chunks", "xlsx"])
@pytest.mark.parametrize("extra", EXTRAS)
def test_rows_that_are_not_data_are_skipped_and_reported(read, monkeypatch, extra, form):
    rows, count = EXTRAS[extra]
    if form == "chunks":
        monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 300)
    table = read(workbook(data=[NAMES, *rows]) if form == "xlsx" else text([NAMES, *rows]), TARGET).table
    assert (table.names, rows_of(table), guesses(table)) == (tuple(NAMES), ROWS, {"skipped_rows": count})
    assert table.lines.tolist() == [line for line, row in enumerate(rows, 2) if row in ROWS]


LOOK_ALIKES = {
    "a firm called Total": ["Total", "Lyon", 950, 7.5, "a"],
    "a firm called Total, with a gap": ["Total", "", 950, 7.5, "a"],
    "a longer name": ["Total Systems", "Oslo", 12, 1, "b"],
    "a person called Max": ["Max", "Oslo", 99, 7.5, "b"],
    "a value called Average": ["firm", "Average", 54, 2.5, "a"],
    "marks": ["firm", "Oslo", "-", "#DIV/0!", "a"],
    "a word among numbers": ["Wankel", "Oslo", "rotary", "", "a"],
    "rare values": ["other", "Rome", "", "", "c"],
    "a name of a column": ["firm", "city", 1, 2, "a"],
    "only a name": ["firm99", "", "", "", ""],
    "only numbers": ["", "", 40, 2, ""],
}


@pytest.mark.parametrize("at", [0, 25, 60])
@pytest.mark.parametrize("kind", LOOK_ALIKES)
def test_data_that_looks_like_them_is_kept(read, kind, at):
    table = read(text([NAMES, *ROWS[:at], LOOK_ALIKES[kind], *ROWS[at:]]), MODEL).table
    assert (table.n_rows, table.guesses) == (61, ())


@pytest.mark.parametrize(
    "data",
    [
        "firm,sales\n" + text([row[0], row[2]] for row in ROWS) + "Total,950\n",
        "loss,claims\n" + "Partial,1\nPartial,1\nTotal,2\nTotal,1\nTotal,3\n" * 8,
        "size\n" + "".join(f"{2**n}\n" for n in range(20)),
        "a,b\n1,2\n3,4\n4,6\n",
        "size,id\n1,7\n2,8\n3,9\n,new\n",
        "id,size\n7,1\n8,2\n9,3\nA17,\n",
        "rating,city,size\n" + "Good,Lyon,1\nAverage,Oslo,3\n" * 9 + "Average,,8\n",
        "commute,pet\nTram,Fish\n" + "Bus,Dog\nBike,Cat\n" * 10,
        "text,label\n" + "see you soon,ham\nNote: win a prize,spam\n" * 5 + "Reminder: pay now,spam\n",
        "text\nsee you soon\nwin a prize\nReminder: pay now\n",
    ],
)
def test_small_tables_keep_every_row(read, data):
    table = read(data, header=True).table
    assert (table.n_rows, table.guesses) == (data.count("\n") - 1, ())


def test_a_comment_among_the_rows_is_skipped(read):
    table = read(text([NAMES, *A, ["# second batch"], *B])).table
    assert (rows_of(table), guesses(table)) == (ROWS, {"skipped_rows": 1})


def test_a_total_is_found_below_a_firm_of_that_name(read):
    rows = [*A, ["Total", "Lyon", 950, 7.5, "a"], *B]
    assert rows_of(read(text([NAMES, *rows, sums(rows, "Total")])).table) == rows


def test_a_total_leaves_its_column_numeric(read):
    rows = [[n, row[2]] for n, row in enumerate(ROWS)]
    table = read(text([["id", "sales"], *rows, ["Total", sum(row[1] for row in rows)]])).table
    assert table.cells.tolist() == rows


@pytest.mark.parametrize(
    ("row", "footer"),
    [
        ('firm{0},"${2:,}"', 'Total,"${:,}"'),
        ("{2},{3}", "Mean,3\nSD,1\nN,60"),
        ("firm{0},{4}", "Total,60"),
        ("firm{0},{2}", "Grand total,5"),
        ("{2} {3}", "(60 rows)"),
    ],
)
def test_a_table_of_two_columns_loses_its_footer(read, row, footer):
    lines = [row.format(n, "", 100 * cells[2], *cells[3:]) for n, cells in enumerate(ROWS)]
    data = "\n".join(["a b" if " " in row else "a,b", *lines, footer.format(sum(100 * cells[2] for cells in ROWS))])
    table = read(data, header=True).table
    assert (table.n_rows, guesses(table)) == (60, {"skipped_rows": 1 + footer.count("\n")})


def test_a_survey_of_categories_loses_its_second_header(read):
    rows = [[5000 + n, row[1], row[4]] for n, row in enumerate(ROWS)]
    table = read(text([["id", "city", "result"], ["", "Response", "Response"], *rows]), TARGET).table
    assert (rows_of(table), guesses(table)) == (rows, {"skipped_rows": 1})


def test_joined_files_keep_their_byte_order_marks(read):
    parts = [text([NAMES, *part], quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig") for part in (A, B)]
    assert rows_of(read(b"".join(parts)).table) == ROWS


def test_the_report_gives_the_count_and_the_first_lines(read):
    [guess] = read(text([NAMES, *A, *[[]] * 7, *B, sums(ROWS, "Total")])).table.guesses
    assert guess.detail == (
        "8 rows were skipped, since they are not data: lines 27, 28, 29, 30, 31 and 2 more (blank); "
        "line 69 (totals or other summaries). To read such rows as data, set `all_rows`."
    )


def test_all_rows_keeps_them(read):
    table = read(text([NAMES, QUESTIONS, *A, NAMES, padded(), *B, sums(ROWS, "Total")]), TARGET, all_rows=True).table
    assert (table.n_rows, table.guesses) == (64, ())


def test_in_one_column_a_blank_line_is_skipped_and_an_empty_cell_is_kept(read):
    table = read('size\n1\n\n2\n""\n3\n').table
    assert (rows_of(table), table.lines.tolist()) == ([[1], [2], [None], [3]], [2, 4, 5, 6])
    assert guesses(table) == {"skipped_rows": 1}
    assert rows_of(read("size\n1\n\n2\n", all_rows=True).table) == [[1], [None], [2]]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (["firm60", "Lyon", 4], "Line 62 has 3 cells"),
        (["firm60"], "Line 62 has 1 cell"),
        (["firm60", "Lyon", 4, 5, "a", "b"], "Line 62 has 6 cells"),
        (NAMES[::-1], "Line 62 repeats the header of line 1 with its columns in another order"),
    ],
)
def test_a_row_that_does_not_fit_is_no_footer(read, last, message):
    with pytest.raises(InvalidData, match=message):
        read(text([NAMES, *ROWS, last]))


NOTES = {
    "as wide": [["Exported on Monday by Ann", "for the board", "do not pass on", "figures are in euros", "draft only"]],
    "wider": [["Exported", "Monday", "by Ann", "for the board", "euros", "draft", "v2"]],
    "one cell short": [["Exported on Monday by Ann", "for the board", "do not pass on", "figures are in euros"]],
    "with a date": [["Exported", "2024-01-31", "by", "Ann", "draft"]],
    "with numbers": [["Exported", 2024, 1, 31, 60]],
    "groups": [["Firm", "Firm", "Money", "Money", "Outcome"]],
    "title and note": [["result"], ["Exported: Monday", "by Ann", "for the board", "euros", "draft"]],
}


@pytest.mark.parametrize("hints", [TARGET, MODEL, Hints()], ids=["training", "prediction", "preview"])
@pytest.mark.parametrize("note", NOTES)
def test_a_wide_note_is_not_the_header(read, note, hints):
    table = read(text([*NOTES[note], NAMES, *ROWS]), hints).table
    assert (table.names, rows_of(table), guesses(table)) == (tuple(NAMES), ROWS, {"skipped_titles": len(NOTES[note])})


@pytest.mark.parametrize("save", [text, lambda rows: workbook(data=rows)])
def test_header_line_says_where_the_table_starts(read, save):
    data = save([*[[1, 2]] * 200, [], NAMES, *ROWS])
    table = read(data, header_line=202).table
    assert (table.names, rows_of(table), table.guesses) == (tuple(NAMES), ROWS, ())
    assert rows_of(read(data, header_line=203, header=False).table) == ROWS
    for line in 201, 999:
        with pytest.raises(InvalidSetting, match=f"`header_line` is {line}"):
            read(data, header_line=line)


@pytest.mark.parametrize("count", [1, 60])
@pytest.mark.parametrize("delimiter", ", \t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_NONNUMERIC, csv.QUOTE_MINIMAL])
def test_a_header_one_cell_short_is_over_row_names(read, delimiter, quoting, count):
    rows = [[str(n), *row[1:]] for n, row in enumerate(ROWS[:count], 1)]
    table = read(text([NAMES[1:], *rows], delimiter=delimiter, quoting=quoting), TARGET).table
    assert (table.names, rows_of(table)) == (("x0", *NAMES[1:]), [[int(row[0]), *row[1:]] for row in rows])
    assert [(guess.code, guess.column) for guess in table.guesses] == [("row_names", "x0")]


@pytest.mark.parametrize("first", [1, 3])
def test_a_first_column_of_data_is_not_row_names(read, first):
    with pytest.raises(InvalidData, match="Line 2 has 3 cells"):
        read(text([["a", "b"], *([row[first], n, row[4]] for n, row in enumerate(ROWS))]))


@pytest.mark.parametrize("delimiter", ", ;")
@pytest.mark.parametrize("mark", ["-", ".", "None", "inf", "#DIV/0!"])
def test_marks_among_numbers_do_not_hide_whether_there_is_a_header(read, mark, delimiter):
    rows = [[mark if n % 2 == 0 else n / 4, mark if n % 3 == 0 else n] for n in range(9)]
    for header in [], [["a", "b"]]:
        table = read(text(header + rows[1:] + rows[:1], delimiter=delimiter)).table
        assert (table.names, table.n_rows, table.n_columns) == (("a", "b") if header else None, 9, 2)
    assert read(text(rows[2:], delimiter=delimiter)).table.n_rows == 7
