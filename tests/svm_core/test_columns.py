"""A table's columns are typed, matched and filled as the manual says."""

import json
import re
import subprocess
import sys
from contextlib import suppress
from datetime import date, timedelta
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from svm_core.data.columns import dates
from svm_core.data.table import Table, objects
from svm_core.dataset import labelled, make_dataset
from svm_core.errors import InvalidData, InvalidSetting, SvmError
from svm_core.features import fit_features
from svm_core.formats import native
from svm_core.model.support_vectors import support_page
from svm_core.params import ColumnType, Params, TrainingSettings
from svm_core.selection import train
from svm_core.selection.defaults import Traits, with_defaults
from tests.svm_core.helpers import blobs, decide, fit, predict, table

N = 60
DAYS = [date(2023, 1, 1) + timedelta(9 * row) for row in range(N)]


def people():
    random = np.random.default_rng(0)
    return [
        {
            "customer_id": 7_000_000 + row,
            "age": None if row % 11 == 0 else int(random.normal(40 + 8 * (row % 2), 8)),
            "job": ["cook", "nurse", "pilot"][random.integers(2) + row % 2],
            "note": f"private-{row}",
            "y": ["no", "yes"][row % 2],
        }
        for row in range(N)
    ]


def file(header=True, **columns):
    """A table as a reader gives it."""
    cells = tuple(objects(cells) for cells in columns.values())
    return Table(cells, list(columns) if header else None, np.arange(len(cells[0])) + 1 + header, origin="untyped")


def dataset(rows, **settings):
    return make_dataset(rows, None, None, *TrainingSettings(**settings).split())


def beside_a_feature(name, cells):
    rows = np.arange(len(cells))
    return file(**{name: cells, "other": (rows / 7).tolist(), "y": (rows % 2).tolist()})


def letters(alphabet, length):
    return ["".join(np.random.default_rng(row).choice(list(alphabet), length)) for row in range(N)]


@pytest.fixture(scope="module")
def model():
    return fit(people(), target="y", ignore=["note"], scale="auto", gamma=0.3, tol=1e-9)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("price", [" 1.5", "NA", "?", 2, None, "-3e2"] * 10, "number"),
        ("paid", [37 * row for row in range(N)], "number"),
        ("year", list(range(1960, 1960 + N)), "number"),
        ("store_id", [1, 2, 3] * 20, "category"),
        ("zip", ["02134", "10001", "94110"] * 20, "category"),
        ("seat", [f"{row % 5 + 1}{'ABCDEF'[row % 6]}" for row in range(N)], "category"),
        ("account", [f"{977 * row:08}" for row in range(N)], "id"),
        ("order_date", [int(f"{day:%Y%m%d}") for day in DAYS], "date"),
        ("days", list(range(N)), "number"),
        ("month", [f"{day:%b %Y}" for day in DAYS], "date"),
        ("month", [f"{day:%m/%Y}" for day in DAYS], "date"),
        ("share", ["1/2", "3/2", "5/2"] * 20, "category"),
        ("area", [f"{row} sq ft" for row in range(N)], "number"),
        ("dose", [f"{row} mg/100ml" for row in range(N)], "number"),
        ("genres", [f"g{row % 7}|g{row % 11}" for row in range(N)], "text"),
        ("headline", [f"Great {word.title()}" for word in letters("abcdefg", 6)], "text"),
        ("deck", ["1st", "2nd", "3rd"] * 20, "category"),
        ("employed", ["< 1 year", "1 year", *(f"{n} years" for n in range(2, 11)), "10+ years"] * 5, "category"),
        ("member", [True, False] * 30, "number"),
        ("colour", ["red", "dark green", ""] * 20, "category"),
        ("children", ["0", "1", "2", "3+"] * 15, "category"),
        ("version", ["1.2.10", "1.3.11"] * 30, "category"),
        ("seen", [str(day) for day in DAYS], "date"),
        ("seen", [f"{day:%d/%m/%Y} 9:30 PM" for day in DAYS], "date"),
        ("review", [f"the parcel came {row} days late" for row in range(N)], "text"),
        ("review", [f"味道很好，{chr(0x4E00 + row)}送餐很快" for row in range(N)], "text"),
        ("gene", letters("acgt", 12), "sequence"),
        ("protein", letters("ARNDCQEGHILKMFPSTWYV", 40), "sequence"),
        ("PassengerId", list(range(N)), "id"),
        ("customerid", list(range(N)), "id"),
        ("Unnamed: 0", list(range(N)), "id"),
        ("Name", [f"Smith, Mr. {word} van der Berg" for word in letters("abcdefg", 6)], "id"),
        ("token", letters("0123456789abcdef", 32), "id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_type_is_detected(name, cells, kind):
    schema = dataset(beside_a_feature(name, cells), target="y").schema
    assert (schema.types.get(0, "number"), 0 in schema.unused) == (kind, kind == "id")


def test_the_only_feature_is_no_id_and_types_overrule_detection():
    assert list(dataset(file(id=list(range(N)), y=[0, 1] * 30), target="y").schema.used) == [0]
    columns = fit(people(), target="y", types={"CUSTOMER_ID": "number", "age": "category"}).summary.columns
    assert [(column.type, column.used) for column in columns] == [
        ("number", True),
        ("category", True),
        ("category", True),
        ("id", False),
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            [*map(str, range(N - 1)), "ten"],
            r"'ten' is not a number \(row 59 \(line 61\), column 'c'\).*types",
        ),
        ([*(f"{row}.5 mm" for row in range(N - 1)), "4 cm"], r"'4 cm' is not a number in 'mm' \(row 59"),
        ([f"{'$€'[row % 3 // 2]}{row}" for row in range(N)], r"'€2' is not a number in '\$'"),
        ([*map(str, range(N - 9)), *(f"{row}.5 kg" for row in range(9))], r"'0.5 kg' is not a number \(row 51"),
        ([f"{row},5" for row in range(N)], "'0,5' is not a number.*decimal"),
        (["01/02/2024", "03/04/2024"] * 30, r"'01/02/2024' \(row 0 \(line 2\).*ambiguous.*date_format"),
        ([*map(str, DAYS[1:]), "soon"], r"'soon' is not a date \(row 59"),
        (["13/01/2024", "14/01/2024", "01/13/2024"] * 20, "'01/13/2024' is not a date in the order"),
        ([[1, 2]] * N, "row 0 .* is a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_column_is_refused_unless_ignored(cells, message):
    with pytest.raises(InvalidData, match=message):
        dataset(beside_a_feature("c", cells), target="y")
    assert list(dataset(beside_a_feature("c", cells), target="y", ignore=["c"]).schema.used) == [1]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["39.1 mm", "40mm", "NA", "-1e2\u00a0mm"], [39.1, 40, None, -100]),
        (["$1,200", "-$3.50", "($7)", "$ 1,000,000"], [1200, -3.5, -7, 1e6]),
        (["45%", "7.5 %", "100%", "0%"], [45, 7.5, 100, 0]),
        (["1 year", "2 years", "3 years", "30 years"], [1, 2, 3, 30]),
        (["9:30", "12:15 AM", "1:00 pm", "23:45:00"], [9.5, 0.25, 13, 23.75]),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_numbers_in_one_unit_are_numbers(cells, values):
    dressed, plain = (fit([[cell] for cell in rows], [0, 1, 0, 1], scale="auto") for rows in (cells, values))
    dressed = native.loads(native.dumps(dressed))
    for rows in cells, values:
        assert decide(dressed, [[rows[1]]]) == pytest.approx(decide(plain, [[values[1]]]))
    with pytest.raises(InvalidData, match="'3 km' is not a number in"):
        predict(dressed, [["3 km"]])
    with pytest.raises(InvalidData, match="is not a number without a unit"):
        predict(plain, [[cells[0]]])


@pytest.mark.parametrize("form", ["{:,}", "${:,}.00", "{:_} kg"])
def test_a_target_is_spelt_like_any_number(form):
    prices = [750 * row for row in range(N)]
    rows = file(x=list(range(N)), y=[form.format(price).replace("_", " ") for price in prices])
    trained = dataset(rows, target="y", task="regression")
    assert trained.targets.values.tolist() == labelled(trained, rows, None).targets.values.tolist() == prices
    with pytest.raises(InvalidData, match="look like measurements"):
        dataset(rows, target="y")


def test_a_row_of_totals_is_not_learnt():
    rows = file(shop=[*"ab" * 10, "Total"], y=[*range(20), 190])
    with pytest.raises(InvalidData, match=r"row 20 \(line 22\) is the total"):
        dataset(rows, target="y", task="regression")


@pytest.mark.parametrize("ranges", [[1, 1e6], [1, 1e6, 1e6], [1, 1e6, 1e6, 1e6]], ids=str)
def test_a_narrow_column_beside_a_few_wide_ones_is_scaled(ranges):
    rows = np.random.default_rng(0).random((200, len(ranges)))
    model = fit(rows * ranges, (rows[:, 0] > 0.5).tolist(), scale="auto")
    assert model.summary.metrics["train"]["accuracy"] > 0.95


def test_text_that_looks_the_same_is_one_category_and_one_class():
    cities = ["São Paulo", "São\u00a0Paulo", "Sa\u0303o  Paulo\u200b", "Rio"]
    rows = dataset(file(city=cities, y=["a b", "a\u00a0b", "c", "c"]), target="y", types={"city": "category"})
    assert (fit_features(rows, Params()).features.encoders[0].terms, rows.classes) == (
        ["Rio", "São Paulo"],
        ["a b", "c"],
    )


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%dT00:00:00Z", "%d.%m.%Y", "%m/%d/%y 12:00 AM", "%d-%b-%y", "%A, %B %d, %Y"),
        *("%Y%m%d", "%d%b%Y", "%a %b %d 00:00:00 +0000 %Y", "%Y-%m-%d 00:00 CET"),
    ],
)
def test_each_spelling_of_a_date_is_the_same_day(spelling):
    days = dates.days(file(day=[day.strftime(spelling) for day in DAYS]), 0, None)
    assert days.tolist() == [(day - date(1970, 1, 1)).days for day in DAYS]


def test_the_order_of_a_date_is_remembered_and_the_weekend_is_learnt():
    rows = [{"day": f"{day:%m/%d/%Y}", "y": day.weekday() >= 5} for day in DAYS]
    model = native.loads(native.dumps(fit(rows, target="y", scale="auto", C=10)))
    assert predict(model, ["03/02/2024", "02/03/2024", "03/06/2024", "2024-03-02"]) == [
        True,
        True,
        False,
        True,
    ]


@pytest.mark.parametrize(("months", "terms"), [([1], []), ([1, 2], ["time of year (cos)", "time of year (sin)"])])
def test_months_and_years_have_no_weekday(months, terms):
    days = [f"{year}-{month:02}-01" for year in range(2000, 2020) for month in months]
    assert (
        fit_features(dataset(beside_a_feature("day", days), target="y"), Params()).features.encoders[0].terms == terms
    )


def test_a_mixed_table_matches_a_scikit_learn_pipeline(model):
    rows = np.array([[np.nan if row["age"] is None else row["age"], row["job"]] for row in people()], object)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), [0]), (OneHotEncoder(handle_unknown="ignore"), [1])
    )
    oracle = make_pipeline(columns, SVC(gamma=0.3, tol=1e-9)).fit(rows, [row["y"] for row in people()])
    expected = oracle.decision_function(np.array([[30, "cook"], [np.nan, "pilot"], [50, "poet"]], object))
    assert decide(model, [[30, "cook"], [None, "pilot"], [50, "poet"]]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "row",
    [
        {"JOB ": " cook", "extra": [1], "Age": "30"},
        [1, 30, "cook", "", "no"],
        [1, 30, "cook", ""],
        [30, "cook"],
    ],
    ids=str,
)
def test_columns_match_by_name_or_by_position(model, row):
    assert decide(model, [row]) == decide(model, [{"age": 30, "job": "cook"}])


def test_a_missing_column_is_named(model):
    with pytest.raises(InvalidData, match="column 'job', which is missing"):
        predict(model, [{"age": 30}])
    twins = fit([{"a": 0, "A": 1}, {"a": 1, "A": 0}], [0, 1])
    with pytest.raises(InvalidData, match="column 'A', which is missing"):
        predict(twins, [{"a": 0}])


def test_drift_is_counted(model):
    assert "warnings" not in model.predict(table([[30, "cook"]]))
    warnings = model.predict(table([[None, "poet"], [4000, "poet"], [30, "cook"]]))["warnings"]
    assert [(warning["code"], warning["column"], warning["count"]) for warning in warnings] == [
        ("empty_cells", "age", 1),
        ("out_of_range", "age", 1),
        ("unseen_category", "job", 2),
    ]
    assert [(warning.code, warning.column) for warning in model.summary.warnings] == [
        ("id_column", "customer_id"),
        ("empty_cells", "age"),
    ]


def test_the_file_holds_the_model_and_nothing_of_unused_columns(model):
    data = native.dumps(model)
    copy = native.loads(data)
    np.testing.assert_array_equal(decide(copy, people()), decide(model, people()))
    assert b"private" not in data
    assert not re.search(rb"(?<![.\d])70000\d\d", data)  # The seconds that the fit took may hold these digits.
    for vector in support_page(copy, 0, N):
        assert vector.vector == [people()[vector.row][name] for name in ("age", "job")]


def test_the_resolved_params_train_the_same_model(model):
    again = fit(people(), **json.loads(json.dumps(model.summary.params)))
    np.testing.assert_array_equal(decide(again, people()), decide(model, people()))


def test_features_see_only_the_rows_that_count():
    rows = file(x=[1, 3, 1000, 500], job=["a", "b", "c", "d"], w=[1, 3, 0, 1], y=[0, 1, 0, 1])
    params = Params(target="y", sample_weight="w", kernel="rbf")
    features = fit_features(make_dataset(rows, None, None, params).take(np.arange(3)), params).features
    assert (features.scaling.mean.tolist(), features.encoders[1].terms) == ([2.5], ["a", "b"])


def test_groups_and_times_are_set_aside():
    rows = file(x=[1, 2, 3], who=["01", "1", "01"], when=["2024-03-01", "1 Jan 2024", "2024-02-01"], y=[0, 1, 0])
    grouped, ordered = dataset(rows, target="y", group_by="who"), dataset(rows, target="y", order_by="when")
    assert (list(grouped.schema.used), list(grouped.groups)) == ([0, 2], [0, 1, 0])
    assert (list(ordered.schema.used), list(ordered.order.argsort())) == ([0, 1], [1, 2, 0])


@pytest.mark.parametrize(
    ("cells", "settings", "classes"),
    [
        (["10", " 2", "2.5"], {"task": "classification"}, [2, 2.5, 10]),
        (["01", "1", "2"], {}, ["01", "1", "2"]),
        (["+1", "-1", "+1"], {"positive_class": "-1"}, [1, -1]),
        ([str(2**60), str(2**60 + 1), "0"], {}, [0, 2**60, 2**60 + 1]),
        (["NA", "EU", "EU"], {"types": {"x1": "category"}}, ["EU", "NA"]),
    ],
    ids=str,
)
def test_a_files_labels_are_typed(cells, settings, classes):
    assert repr(dataset(file(header=False, x=[1, 2, 3], y=cells), **settings).classes) == repr(classes)


def test_a_missing_label_or_target_is_named():
    with pytest.raises(InvalidData, match=r"label in row 1 \(line 3\).*missing"):
        dataset(file(x=[1, 2, 3], y=["a", "NA", "b"]), target="y", all_rows=True)
    with pytest.raises(InvalidData, match="No row has a label in the column 'y'"):
        dataset(file(x=[1, 2], y=["NA", None]), target="y")
    with pytest.raises(InvalidSetting, match="target is missing"):
        dataset(file(x=[1, 2], y=["a", "b"]))


def test_other_labelled_rows_keep_the_numbering(model):
    def other(*labels):
        return labelled(model, file(Y=labels, job=["cook"] * 3, age=[30] * 3), None).targets.values.tolist()

    assert other("yes", "maybe", "no") == [1, 2, 0]
    assert other("No", "yes.", "YES") == [0, 1, 1]
    with pytest.raises(InvalidData, match=r"'y_es' in row 1 .*another spelling of 'yes'"):
        other("no", "y_es", "no")
    with pytest.raises(InvalidData, match=r"'1' in row 0 .*classes: 'no', 'yes'"):
        other("1", "0", "1")


def test_a_file_without_a_header_is_scored_by_its_last_column():
    model = fit([[0, 0], [5, 5]], [1, 2])
    rows = labelled(model, file(header=False, a=[5, 0], b=[5, 0], y=["2.0", "1"]), None)
    assert model.outcome(rows.table).predictions.tolist() == rows.targets.values.tolist() == [1, 0]


@pytest.mark.parametrize("last", [2, 3, 5])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("trained_from", [0, 1, None])
def test_libsvm_columns_line_up_with_training(trained_from, first, last):
    (rows, labels), params = blobs(40, 3), Params(scale="standard", kernel="linear")
    rows = Table(sparse.csr_array(rows), first_index=trained_from)
    model = native.loads(native.dumps(train(make_dataset(rows, labels, None, params), params)))
    # Each cell holds its own index + 1.
    query = Table(sparse.csr_array(np.arange(first, last + 1)[None] + 1.0), first_index=first)
    start = first if trained_from is None else trained_from
    plain = [(index + 1) * (first <= index <= last) for index in range(start, start + 3)]
    assert model.predict(query, ["decision_values"])["decision_values"] == pytest.approx(decide(model, [plain]))


def test_a_million_sparse_columns_stay_sparse_and_are_summed_up_briefly():
    rows = sparse.random_array((40, 10**6), density=2e-5, format="csr", rng=0) * 100
    params = Params(scale="standard")
    model = train(make_dataset(Table(rows), np.arange(40) % 2, None, params), params)
    assert (model.summary.params["kernel"], model.summary.n_columns) == ("linear", 10**6)
    assert len(model.summary.model_dump_json()) < 10**6
    assert sparse.issparse(model.machines.vectors)
    assert predict(model, rows) == [0, 1] * 20
    assert support_page(model, 0, 1)[0].vector == {f"x{at}": rows[0, at] for at in rows[[0]].indices}


@pytest.mark.parametrize(
    ("cells", "kernel"),
    [
        ([*letters("acgt", 30)[1:], "acgt"], "spectrum"),
        (letters("acgt", 30), "linear"),
        (letters("abc  ", 30), "linear"),
        (["a", "b"] * 30, "matern"),
    ],
    ids=["sequence", "aligned", "text", "category"],
)
def test_auto_picks_the_kernel(cells, kernel):
    assert with_defaults(Traits(dataset(file(header=False, x=cells, y=[0, 1] * 30))), Params()).kernel == kernel


def test_aligned_sequences_are_read_by_position():
    genes = letters("ac", 8)
    model = fit(genes, [gene[3] for gene in genes], kernel="auto", degree=1)
    assert {top.feature for top in model.summary.top_features[0][:2]} == {"a@3", "c@3"}


def test_aligned_sequences_show_a_motif_wherever_it_lies():
    genes = [gene[: row // 2] + "ggg" * (row % 2) + gene[row // 2 :] for row, gene in enumerate(letters("act", 40))]
    model = fit([gene[:40] for gene in genes], [0, 1] * 30, kernel="auto")
    assert model.summary.top_features[0][0].feature == "ggg"


CELLS = [
    None,
    "",
    "NA",
    True,
    0,
    -2.5,
    2**70,
    "1e999",
    "a",
    "two words",
    "!",
    "acgtacgt",
    "2024-01-31",
    "31/01/24",
    "-",
    "36:41",
    "10-19",
    "120/80",
    "$1.2M",
    [],
]


@pytest.mark.filterwarnings("error")
@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=2), min_size=5, max_size=5),
    types=st.dictionaries(st.sampled_from(["x0", "x1"]), st.sampled_from(get_args(ColumnType))),
    kernel=st.sampled_from(["auto", "linear", "chi2", "spectrum"]),
    task=st.sampled_from(["classification", "regression"]),
)
def test_any_cells_give_a_model_or_a_refusal(rows, types, kernel, task):
    try:
        model = fit(rows[:4], [0, 1, 0, 1], types=types, kernel=kernel, task=task, scale="auto")
    except SvmError:
        return
    copy = native.loads(native.dumps(model))
    assert len(support_page(copy, 0, 4)) == model.summary.n_support
    assert copy.predict(table(rows[:4]), ["explanations"]) == model.predict(table(rows[:4]), ["explanations"])
    with suppress(InvalidData):  # The fifth row is new, and may not fit its columns' types.
        assert copy.predict(table(rows), ["explanations"]) == model.predict(table(rows), ["explanations"])


def test_predicting_imports_no_scikit_learn(model, tmp_path):
    (tmp_path / "model").write_bytes(native.dumps(model))
    code = (
        "import sys; from svm_core.formats import native; from svm_core.data.json_rows import table_from_rows\n"
        "native.loads(open(sys.argv[1], 'rb').read()).predict(table_from_rows([[30, 'cook']]))\n"
        "print('sklearn' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True)
    assert output == "False\n"
