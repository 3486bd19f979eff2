import bz2
import csv
import gzip
import io
import random

import pytest

from svm_core.data.readers import Hints, limits
from svm_core.data.readers.source import Source
from svm_core.data.readers.splitting import split
from svm_core.errors import InvalidData, InvalidSetting
from tests.svm_core.readers.conftest import rows_of

CLEAN = "size,price,kind\n1.5,1200,a b\n-2,,c\n0.25,30,a b\n"
NAMES = ("size", "price", "kind")
ROWS = [[1.5, 1200, "a b"], [-2, None, "c"], [0.25, 30, "a b"]]
GERMAN = "size;price;kind\n1,5;1.200;a b\n-2;;c\n0,25;30;a b\n"

SAVED_FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "ctrl-z": CLEAN.rstrip() + "\x1a",
    "utf-8 bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "bars": CLEAN.replace(",", "|"),
    "german": GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands spaces": GERMAN.replace("1.200", "1\u202f200"),
    "other digits and signs": CLEAN.replace("1.5", "１．５").replace("-", "−"),
    "title": "Sales, first quarter\n\n" + GERMAN,
    "title with the delimiter": "Sales, first quarter\n" + CLEAN,
    "padded titles": "Sales,,\nExported,2024-01-31,\n,,\n" + CLEAN,
    "remark": "|1x3 Cross validator\n" + CLEAN,
    "comment": "# made by hand\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters but for the header": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(True)),
    "spaces": CLEAN.replace(",", " , "),
    "spaces round quotes": CLEAN.replace("a b", ' "a b" '),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question mark": CLEAN.replace(",,", ", ?,"),
    "aligned": 'size  price kind\n 1.5   1200 "a b"\n-2       NA c \n0.25     30 "a b"\n',
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_people_save_it_gives_the_clean_result(read, form):
    table = read(SAVED_FORMS[form]).table
    assert (table.names, rows_of(table)) == (NAMES, ROWS)


def test_numbers_alone_make_a_matrix(read):
    table = read("# remark\n1 2e3\t-1\n\n.5  +4 1\n").table
    assert table.cells.flags.c_contiguous
    assert (table.names, table.cells.tolist()) == (None, [[1, 2000, -1], [0.5, 4, 1]])
    assert table.lines.tolist() == [2, 4]


def test_quoted_cells_span_lines_and_chunks(read, small_chunks):
    text = 'one,\n\n"two"' * 20
    table = read('"a\nb",c\n' + f'1,"{text.replace(chr(34), 2 * chr(34))}"\n' * 2 + "2,x\n").table
    assert (table.names, rows_of(table)) == (("a b", "c"), [[1, text], [1, text], [2, "x"]])
    assert table.lines.tolist() == [3, 44, 85]


def test_r_escapes_a_quote_with_a_backslash(read):
    table = read('"text" "size"\n"1" "say \\"hi\\" now" 2\n\n"2" "C:\\" 3\n').table
    assert rows_of(table) == [[1, 'say "hi" now', 2], [2, "C:\\", 3]]


def test_stray_quotes_swallow_no_row(read):
    texts = ['"Keep it', "plain", 'ends"', '"Hi" he said', '5" nail', '"never closed']
    table = read("".join(f"ham\t{text}\n" for text in texts)).table
    assert rows_of(table) == [["ham", text] for text in texts]


@pytest.mark.parametrize("late", ["x", "007", "9007199254740993", "inf", "1e999", "1_0", "1,5"])
def test_a_late_cell_that_a_float_would_change_keeps_its_whole_column_as_text(read, small_chunks, late):
    table = read("a;b\n" + "1.50;2.5\n" * 40 + f"{late};3\n").table
    assert rows_of(table) == [["1.50", 2.5]] * 40 + [[late, 3]]


def test_columns_asked_for_as_text_are_verbatim(read):
    assert rows_of(read("Id,v\n1.0,2\nNA,3\n", Hints(as_text=frozenset({"ID"}))).table) == [
        ["1.0", 2],
        ["NA", 3],
    ]
    hints = Hints(as_text=frozenset({"x0"}), last_as_text=True)
    assert rows_of(read("1,2,+1\n", hints).table) == [["1", 2, "+1"]]
    assert rows_of(read("a,b\n1,+1\n", hints).table) == [[1, 1]]


def test_empty_and_repeated_names_are_made_distinct(read):
    assert read(",a,A,a_2,a,x0\n1,2,3,4,5,6\n").table.names == ("x0_2", "a", "A_3", "a_2", "a_4", "x0")


@pytest.mark.parametrize(
    ("text", "expected", "names", "rows"),
    [
        ("text,label\nhello,a\n", ["LABEL"], ("text", "label"), [["hello", "a"]]),
        ("hello,a\nbye,b\n", ["x1"], None, [["hello", "a"], ["bye", "b"]]),
        ("hello,a\nbye,a\n", [], None, [["hello", "a"], ["bye", "a"]]),
        ("t,l\nhi,a\nho,a\n", [], ("t", "l"), [["hi", "a"], ["ho", "a"]]),
        ("31,cook\n", ["age", "job"], None, [[31, "cook"]]),
        ("1,2,\n", ["x0", "x1", "x2"], None, [[1, 2, None]]),
        ("1,5,7\n", ["0", "1", "2"], None, [[1, 5, 7]]),
        ("win a prize\n", ["text"], None, [["win a prize"]]),
        ("text\nhi, you\nyes, me\n", ["text"], ("text",), [["hi, you"], ["yes, me"]]),
        ("a,,\nb,1,2\nc,3,4\n", ["x0"], None, [["a", None, None], ["b", 1, 2], ["c", 3, 4]]),
        ("a,2024-01-31 10:30\n", ["x1"], None, [["a", "2024-01-31 10:30"]]),
        ("1,5 2,5\n3,5 4\n", [], None, [[1.5, 2.5], [3.5, 4]]),
    ],
)
def test_finds_whether_there_is_a_header(read, text, expected, names, rows):
    table = read(text, Hints(expected_names=tuple(expected))).table
    assert (table.names, rows_of(table)) == (names, rows)


@pytest.mark.parametrize(
    ("data", "message", "remedy", "rows"),
    [
        ("a;b\n1,234;x\n", "'1,234' on line 2.*`decimal`", {"decimal": ","}, [[1.234, "x"]]),
        ("a;b\n1.234;x\n", "'1.234' on line 2.*`decimal`", {"decimal": ","}, [[1234, "x"]]),
        ("a,b\nc,d\n", "Line 1 may be a header.*`header`", {"header": True}, [["c", "d"]]),
        ("one,a\n1,a\n", "Line 1 may be a header", {"header": False}, [["one", "a"], ["1", "a"]]),
        ("id,2019,2020\n1,2,3\n", "Line 1 may be a header", {"header": True}, [[1, 2, 3]]),
        ("0,1,2\n" + "5,6,7\n" * 10, "counts 0, 1, 2", {"header": True}, [[5, 6, 7]] * 10),
        ("a,b\n1,€\n".encode("cp1252"), "Line 2 is not valid UTF-8", {"encoding": "cp1252"}, [[1, "€"]]),
        ("a,b\n1,2\n".encode("utf-16-le"), "NUL", {"encoding": "utf-16-le"}, [[1, 2]]),
        ("a::b,c\n1::2\n3::4,5,6\n", "Line", {"delimiter": "::", "header": True}, [[1, "2"], [3, "4,5,6"]]),
    ],
)
def test_doubt_is_refused_and_the_remedy_works(read, data, message, remedy, rows):
    with pytest.raises(InvalidData, match=message):
        read(data)
    assert rows_of(read(data, **remedy).table) == rows


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no rows"),
        ("\n \n", "no rows"),
        ("size,price\n", "no rows"),
        (CLEAN + "1,2\n", "Line 5 has 2 cells, but the table has 3"),
        (CLEAN + "1,2,3,4\n", "Line 5 has 4 cells"),
        (CLEAN + "Source: us\n3,4,c\n", "Line 5 has 1 cell"),
        ("a,b\n" + 'a","b\n' * 5000 + "1,2\n" * 5, "Line 2"),
        ("1,2\n1,2,3\n4,5,6\n7,8,9\n", "Line 2 has 3 cells"),
        ("ham\nham\thi\nspam\tho\nham\tha\n", "Line 2 has 2 cells"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (b"\x80\x04\x95", "pickle"),
        ("<!DOCTYPE html>\n<html>", "web page"),
        ("```csv\n" + CLEAN + "```", "Markdown"),
    ],
)
def test_refuses_with_the_cause(read, data, message):
    with pytest.raises(InvalidData, match=message):
        read(data)


@pytest.mark.parametrize("option", [{"encoding": "klingon"}, {"encoding": "zip"}, {"delimiter": '"'}])
def test_refuses_an_option_that_cannot_work(read, option):
    with pytest.raises(InvalidSetting, match=next(iter(option))):
        read(CLEAN, **option)


@pytest.mark.parametrize("encoding", [None, "cp1252"])
@pytest.mark.parametrize("start", [b"\x7fELF\2\1\1\0", b"\0\0\0\x18ftyp", b"\xfa\xfb"])
def test_a_binary_file_is_not_told_to_set_an_encoding(read, start, encoding):
    with pytest.raises(InvalidData, match="binary") as refusal:
        read(start + random.Random(0).randbytes(3000), encoding=encoding)
    assert "encoding" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_overrules_the_setting(read, encoding):
    assert rows_of(read("a,b\n1,猫\n".encode(encoding), encoding="cp1252").table) == [[1, "猫"]]


@pytest.mark.parametrize("delimiter", [",", "\t", "|", "§"])
@pytest.mark.parametrize("size", [40, 2**20])
def test_cells_and_lines_are_those_of_pythons_csv_module(put, delimiter, size):
    rng, pieces = random.Random(0), ["x^", "a", "猫", '"', "\n", delimiter, "1", "", "\\"]
    rows = [["".join(rng.choices(pieces, k=rng.randrange(4))) for _ in range(rng.randint(2, 4))] for _ in range(150)]
    if delimiter == "\t":  # A cell with as many tabs on each line is taken for rows with stray quotes.
        rows = [row for row in rows if "\n" not in "".join(row) or "\t" not in "".join(row)]
    file, expected = io.StringIO(), []
    for row in rows:
        expected.append((1 + file.getvalue().count("\n"), [cell.strip() for cell in row]))
        csv.writer(file, delimiter=delimiter, lineterminator="\n").writerow(row)
    blocks = split(Source(put(file.getvalue())).blocks(size), delimiter)
    assert [row for block in blocks for row in block.listed()] == expected


@pytest.mark.parametrize("first", ["x^2", '"never closed', '5" nail'])
def test_an_odd_first_cell_changes_no_other_row(read, monkeypatch, first):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 10_000)
    table = read(f"{first},1\n" + "word,2\n" * 12_000, header=False).table
    assert rows_of(table) == [[first, 1]] + [["word", 2]] * 12_000
