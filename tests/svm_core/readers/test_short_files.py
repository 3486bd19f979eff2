"""A short file to predict gives little evidence, and chance gives much. It loses no row of data."""

import numpy as np
import pytest

from svm_core.data.readers import Hints
from tests.svm_core.readers.conftest import rows_of


def to_predict(read, data, as_text=()):
    names = tuple(data.partition("\n")[0].split(","))
    return read(data, Hints(as_text=frozenset(as_text), expected_names=names)).table


DATA = {
    "a value that is the column's name": "A\nI\nI\nA\nA\nI\n",
    "the name in another case": "Package\npackage\nlibrary\n",
    "values that are both names": "A,B\nA,A\nA,B\nB,B\nB,A\n",
    "signs": "left,right\n+,-\n-,-\n+,+\n",
    "ratings": "left,right\n++,--\n+,o\no,++\n",
    "a rare answer twice": "smokes,drinks\nNo,No\n" + "Yes,Yes\n" * 12,
    "a question": "text\nAre you there?\n" + "yes\nsee you\n" * 8,
    "average, with a gap": "rating,city,size\nGood,Lyon,1\nPoor,Oslo,2\nAverage,,8\n",
    "average, by chance": "rating,size\nGood,1\nPoor,3\nAverage,2\n",
    "Max, with gaps": "name,city,job,age\nAnn,Lyon,cook,31\nBob,Oslo,vet,45\nMax,,,28\n",
    "a total loss, first": "loss,city,claim\nTotal,,5\nPartial,Lyon,2\nPartial,Oslo,3\n",
    "a sum in one column": "a,b\n1,5\n1,3\n1,8\n1,2\n4,9\n",
    "a sum in the only column": "a\n1\n2\n1\n2\n6\n",
    "a receipt's line": "text\nCoffee\nSubtotal\nTax\nGrand total\n",
    "a receipt's line and its place": "text,place,x\nCoffee,top,1\nSubtotal,bottom,2\nTax,bottom,4\n",
    "a longer text, with a gap": "text,lang\nhello,en\nmerci,fr\nsee you at noon,\n",
    "a reply, with a gap": "text,lang\nsee you,en\nmerci bien,fr\nRe: lunch,\n",
    "Chinese, with a gap": "text,lang,n,m\n" + "今天天气很好我们出去吧,zh,1,2\n" * 12 + "明天下午三点在公司开会,,,\n",
}


@pytest.mark.parametrize("kind", DATA)
def test_every_row_is_kept(read, kind):
    table = to_predict(read, DATA[kind])
    assert (table.n_rows, table.guesses) == (DATA[kind].count("\n") - 1, ())


def test_words_above_numbers_are_data_in_the_models_categories(read):
    data = "grade,size\nK,XL\n1,8\n2,10\n"
    assert to_predict(read, data, as_text=["grade", "size"]).n_rows == 3
    assert to_predict(read, data).n_rows == 2


@pytest.mark.parametrize(
    "data",
    [
        "size\n1\n2\nsize\n4\n",
        "a,b\n--,---\n1,2\n3,4\n5,6\n",
        "a,b\n10,1\n22,5\n31,3\nTotal,9\n",
        "a,b\n10,1\n22,5\n31,3\nMean,3\n",
        "firm,a,b\nx,10,1\ny,22,5\nz,31,3\nTotal,63,9\n",
        "firm,a,b\nx,10,1\ny,22,5\nz,31,3\nAverage,21,3\n",
        "firm,a,b\nx,10,1\ny,22,5\nz,31,3\nSource: our survey,,\n",
    ],
)
def test_what_is_plainly_no_data_is_still_skipped(read, data):
    table = to_predict(read, data)
    assert (table.n_rows, [guess.n_rows for guess in table.guesses]) == (3, [1])


def test_a_row_of_types_is_no_rare_answer(read):
    assert to_predict(read, "smokes,drinks\nfactor,factor\n" + "Yes,No\n" * 12).n_rows == 12


def test_counts_are_not_taken_for_their_own_total(read):
    rng = np.random.default_rng(0)
    for _ in range(60):
        rows = rng.integers(1, 4, (rng.integers(2, 9), rng.integers(2, 4)))
        rows[-1, 0] = rows[:-1, 0].sum()
        data = "\n".join(",".join(map(str, row)) for row in ["abc"[: rows.shape[1]], *rows])
        assert rows_of(to_predict(read, data)) == rows.tolist()


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("Exported Monday,by Ann,draft only\nweight,height,result", ("weight", "height", "result")),
        ("Body mass,Wing length,result\ngrams,millimetres,", ("Body mass", "Wing length", "result")),
        ("Body mass,Wing length,result\nfloat,integer,string", ("Body mass", "Wing length", "result")),
        ("Body mass,Wing length,result\nkg,mm,class", ("Body mass", "Wing length", "result")),
    ],
)
def test_without_a_target_a_note_of_short_words_is_told_from_a_header_over_units(read, top, names):
    table = read(top + "\n" + "".join(f"{n},{n * n % 7},{'ab'[n % 2]}\n" for n in range(20))).table
    assert (table.names, table.n_rows) == (names, 20)


@pytest.mark.parametrize(
    ("expected", "names"),
    [(("result",), ("Result", "z", "result")), (("Result", "z", "result_2"), ("Result", "z", "result_2"))],
    ids=["the target", "a stored model"],
)
def test_a_name_that_differs_only_in_case_is_kept_if_it_is_expected(read, expected, names):
    assert read("Result,z,result\n1,2,3\n", Hints(expected_names=expected)).table.names == names


def test_a_models_decimal_comma_settles_a_doubtful_number(read):
    hints = Hints(expected_names=("a", "b"), decimal=",")
    assert rows_of(read("a;b\n1,911;2\n", hints).table) == [[1.911, 2]]
    assert rows_of(read("a;b\n1.5;2\n", hints).table) == [[1.5, 2]]
