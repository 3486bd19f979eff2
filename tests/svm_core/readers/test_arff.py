import io

import pytest
from scipy.io import arff

from svm_core.errors import InvalidData
from tests.svm_core.readers.conftest import rows_of

HEADER = """% Parts, measured
@RELATION 'the parts'

@attribute 'outer width' REAL % in mm
@ATTRIBUTE grade{1,2,3}
@attribute\tnote string
@attribute "made on" date "dd/MM/yyyy"
@attribute kind { 'no, never' , yes }
@DATA
"""


def test_every_type_of_attribute(read, small_chunks):
    rows = [
        r"""1.5, 2, 'it\'s 5% {off}, "now"', 01/02/2024, yes % checked""",
        "% left out",
        "?,?,?,?,?",
        "",
        "2\t3\tplain\t'13/02/2024'\t'no, never'",
        "{}",
        "{0 4, 2 'a, b', 4 yes}",
    ]
    table = read(HEADER + "\n".join(rows)).table
    assert table.names == ("outer width", "grade", "note", "made on", "kind")
    assert rows_of(table) == [
        [1.5, "2", """it's 5% {off}, "now\"""", "2024-02-01", "yes"],
        [None] * 5,
        [2, "3", "plain", "2024-02-13", "no, never"],
        [0, "1", None, None, "no, never"],
        [4, "1", "a, b", None, "yes"],
    ]
    assert (table.lines.tolist(), table.categories) == ([10, 12, 14, 15, 16], {1, 4})


def test_agrees_with_scipy(read, small_chunks):
    text = "@relation r\n@attribute a numeric\n@attribute b {x,y}\n@data\n"
    text += "".join(f"{n / 7!r},{'xy'[n % 2]}\n" for n in range(40))
    assert rows_of(read(text).table) == [[a, b.decode()] for a, b in arff.loadarff(io.StringIO(text))[0].tolist()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,2\n", "Line 10 has 2 cells, but the header declares 5"),
        (HEADER + "1,2,a,?,yes,{3}\n", "Line 10 .*weight"),
        (HEADER + "{5 1}\n", "Line 10 .*indices below 5"),
        (HEADER + "{0 1}, {3}\n", "Line 10 .*weight"),
        (HEADER, "no rows"),
        ("@relation r\n@attribute bag relational\n", "Line 2 of the ARFF header"),
        ("@relation r\n@attribute a real\n", "no line `@data`"),
    ],
)
def test_refuses_with_the_cause(read, text, message):
    with pytest.raises(InvalidData, match=message):
        read(text)


def test_a_table_whose_first_name_begins_with_a_per_cent_sign_is_no_arff(read):
    assert read("% fat,kind\n1,a\n2,b\n").table.names == ("% fat", "kind")
