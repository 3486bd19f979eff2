"""What training guesses about a file: each guess is right, is shown, can be overruled, and spares its look-alike."""

import csv
import json
from datetime import date, timedelta

import numpy as np
import onnxruntime
import pytest
from scipy import sparse
from sklearn.svm import SVC

from service.forms import DataFile, Form
from service.work.training import read_training
from svm_core.data.readers import read_file
from svm_core.data.table import Table
from svm_core.dataset import labelled, make_dataset
from svm_core.errors import CannotExport, InvalidData
from svm_core.formats import native
from svm_core.formats.libsvm import exporting as libsvm_export
from svm_core.formats.libsvm import importing as libsvm_import
from svm_core.formats.onnx import exporting as onnx_export
from svm_core.model.support_vectors import support_page
from svm_core.params import FileOptions, Params
from svm_core.selection import train
from svm_core.workflows.rows import hints_for
from tests.svm_core.helpers import decide, fit, predict, table

N = 160
_RANDOM = np.random.default_rng(5)
SIGNAL, NOISE, OTHER = _RANDOM.uniform(0, 1, N), _RANDOM.normal(size=N).round(2), _RANDOM.normal(size=N).round(2)
SIDES = np.where(SIGNAL > 0.5, "high", "low").tolist()
SORTED = ["bad"] * (N // 2) + ["good"] * (N // 2)
DAYS = [date(2018, 1, 1) + timedelta(int(1400 * share)) for share in SIGNAL]


@pytest.fixture
def saved(tmp_path):
    def save(columns, header=True):
        with (path := tmp_path / "rows.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([*[list(columns)] * header, *zip(*columns.values(), strict=True)])
        return path

    return save


@pytest.fixture(params=["rbf", pytest.param("auto", marks=pytest.mark.slow)])
def trained(saved, request):
    """A model of a CSV file, as its own file gives it back. Learning a kernel in each fold takes the longer."""

    def run(columns, header=True, **settings):
        settings = {"kernel": request.param, "cv": 5, **({"target": "result"} if header else {})} | settings
        fields = [(name, value if isinstance(value, str) else json.dumps(value)) for name, value in settings.items()]
        return native.loads(native.dumps(read_training(Form(fields, DataFile(saved(columns, header)))).run()))

    return run


def beside_noise(cells, name="c", labels=SIDES):
    return {name: cells, "noise": NOISE, "result": labels}


def score(model):
    scores = model.summary.metrics["validation"]
    return scores.get("accuracy", scores.get("r2"))


def warned(model):
    return {(warning.code, warning.column) for warning in model.summary.warnings}


def warning(model, code):
    (found,) = [warning for warning in model.summary.warnings if warning.code == code]
    return found


def with_some(cells, mark, rows=slice(3, 8)):
    cells = list(cells)
    cells[rows] = [mark] * len(cells[rows])
    return cells


def value(model, cell, name="c"):
    return decide(model, [{name: cell, "noise": 0}])[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("", range(N)),
        ("", [*range(N // 2), *range(N // 2)]),
        ("", np.cumsum(np.arange(N) % 7 + 1)),
        ("", [f"Car model {row}" for row in range(N)]),
        ("k", np.argsort(SIGNAL)),
        ("obs", range(1, N + 1)),
        ("ticket", range(5000, 5000 + N)),
        ("n", range(N, 0, -1)),
        ("X", [row + row // 9 for row in range(N)]),
        ("Unnamed: 0.1", [f"{row}.0" for row in range(N)]),
        ("__index_level_0__", range(N)),
        ("rank", range(1, N + 1)),
        ("n", with_some(range(N), "", slice(2))),
        ("n", [*range(40), *range(39, N - 1)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_row_counter_is_left_out(trained, name, cells):
    model = trained({name: cells, "noise": NOISE, "other": OTHER, "result": SORTED})
    first = model.summary.columns[0]
    assert (first.used, first.reason, warned(model)) == (False, "row_number", {("id_column", first.name)})
    assert score(model) < 0.65
    assert len(predict(model, [{"noise": 0, "other": 0}])) == 1


def test_a_row_counter_is_left_out_without_a_header_and_types_brings_it_back(trained):
    columns = {"a": range(N), "noise": NOISE, "result": SORTED}
    assert [column.used for column in trained(columns, header=False).summary.columns] == [False, True]
    assert not fit(np.column_stack([np.arange(N), NOISE]), SORTED, scale="auto").summary.columns[0].used
    assert score(trained(columns, types={"a": "number"})) > 0.9


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("width", np.sort(SIGNAL).round(4)),
        ("load", np.sort((SIGNAL * 5000).astype(int))),
        ("count", np.sort((SIGNAL * 200).astype(int))),
        ("built", range(1850, 1850 + N)),
        ("temperature", range(N)),
        ("x0", np.sort((SIGNAL * 5000).astype(int))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sorted_measurement_or_a_year_is_kept(trained, name, cells):
    model = trained(beside_noise(cells, name, SORTED))
    assert model.summary.columns[0].used
    assert score(model) > 0.9


def test_numbered_names_are_an_id(trained):
    assert not trained(beside_noise([f"trial {row}" for row in range(N)], labels=SORTED)).summary.columns[0].used


def test_a_rank_is_kept(trained):
    assert score(trained({"noise": NOISE, "wealth": np.argsort(np.argsort(SIGNAL)), "result": SIDES})) > 0.9


@pytest.mark.parametrize("name", ["result ", "RESULT", "verdict"])
def test_a_copy_of_the_target_is_left_out(trained, name):
    model = trained({"noise": NOISE, "result": SORTED, "other": OTHER, name: [label.upper() for label in SORTED]})
    assert (model.summary.columns[-1].reason, [code for code, _ in warned(model)]) == ("target_copy", ["target_copy"])
    assert score(model) < 0.65


def test_a_copy_with_gaps_or_a_unit_is_left_out(trained):
    prices = [f"${int(9000 * share):,}" for share in SIGNAL]
    gappy, priced = (
        trained(beside_noise(with_some(SIDES, ""))),
        trained(beside_noise(prices, labels=prices), task="regression"),
    )
    assert gappy.summary.columns[0].reason == priced.summary.columns[0].reason == "target_copy"


def test_a_copy_of_a_numeric_target_is_left_out_unless_it_is_given_a_type(trained):
    columns = beside_noise(OTHER, "price", OTHER)
    assert score(trained(columns, task="regression")) < 0.2
    assert score(trained(columns, task="regression", types={"price": "number"})) > 0.9


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        ([side[0] + str(row % 3) for row, side in enumerate(SIDES)], {}),
        (SIGNAL, {}),
        ([str(day) if side == "high" else "" for day, side in zip(DAYS, SIDES, strict=True)], {}),
        (np.log(SIGNAL), {"task": "regression"}),
    ],
    ids=["category", "threshold", "emptiness", "logarithm"],
)
def test_a_column_that_gives_the_target_away_is_named_and_kept(trained, cells, settings):
    model = trained(beside_noise(cells, labels=SIGNAL if settings else SIDES), **settings)
    assert (warning(model, "gives_target_away").column, model.summary.columns[0].used) == ("c", True)


def test_a_strong_honest_predictor_earns_no_warning(trained):
    model = trained(beside_noise(SIGNAL + 0.05 * OTHER))
    assert (warned(model), score(model) > 0.9) == (set(), True)
    assert not warned(trained(beside_noise(SIGNAL + 0.02 * OTHER, labels=SIGNAL), task="regression"))


@pytest.mark.parametrize(
    ("cells", "sentinel"),
    [
        (DAYS, "9999-12-31"),
        (DAYS, "1900-01-01"),
        (SIGNAL, -999),
        (SIGNAL * 90, 99999999),
        (SIGNAL - 0.5, -99.9),
        (DAYS, "9999-09-09"),
        (DAYS, "2262-04-11"),
        (SIGNAL, 8888),
        (SIGNAL, 100_000_000),
    ],
    ids=lambda value: str(value) if np.isscalar(value) else "",
)
def test_a_sentinel_is_an_empty_cell(trained, cells, sentinel):
    model, clean = (trained(beside_noise(with_some(cells, mark))) for mark in (sentinel, ""))
    assert score(model) == score(clean) >= 0.9
    assert value(model, sentinel) == value(clean, None)
    assert (model.summary.columns[0].missing, warning(model, "sentinel").count) == ([str(sentinel)], 5)
    kept = trained(beside_noise(with_some(cells, sentinel)), verbatim=["c"])
    assert value(kept, sentinel) != value(kept, None)


def test_a_models_params_train_it_again_with_the_same_guesses(trained):
    columns = {"n": range(N), **beside_noise(with_some(SIGNAL, -999))}
    model = trained(columns, kernel="auto")
    again = trained(columns, **{name: given for name, given in model.summary.params.items() if given is not None})
    assert (again.summary.params["scale"], warned(again), value(again, 0.3)) == (
        "robust",
        warned(model),
        value(model, 0.3),
    )


@pytest.mark.parametrize(
    ("cells", "sentinel"), [(SIGNAL, -999), (SIGNAL, 99999999), (DAYS, "9999-12-31")], ids=["low", "high", "date"]
)
def test_a_sentinel_that_training_never_met_is_an_empty_cell(trained, cells, sentinel):
    model, kept = (trained(beside_noise(cells), kernel="linear", verbatim=names) for names in ([], ["c"]))
    assert value(model, sentinel) == value(model, None) != value(kept, sentinel)
    answer = model.predict(table([{"c": sentinel, "noise": 0}]))
    assert {(one["code"], one["count"]) for one in answer["warnings"]} == {("sentinel", 1), ("empty_cells", 1)}
    assert value(model, 9999) == value(kept, 9999)


def test_powers_of_ten_are_kept_among_their_like(trained):
    assert ("sentinel", "c") not in warned(trained(beside_noise([10 ** (row % 12) for row in range(N)])))


@pytest.mark.parametrize("mark", [0, 99999999, 99991231])
def test_a_placeholder_among_numbered_dates_is_an_empty_cell(trained, mark):
    model = trained(beside_noise(with_some([f"{day:%Y%m%d}" for day in DAYS], mark), "end_date"))
    assert (model.summary.columns[0].type, score(model) >= 0.9) == ("date", True)
    assert value(model, mark, "end_date") == value(model, None, "end_date")


def test_a_sentinel_needs_no_unit(trained):
    model = trained(beside_noise(with_some([f"{9 * share:.1f} kg" for share in SIGNAL], -999)))
    assert (model.summary.columns[0].unit, warning(model, "sentinel").count) == ("kg", 5)


def test_a_sentinel_that_tells_of_the_target_stays_apart(trained):
    open_ended = np.arange(N) % 4 == 0
    labels = np.where(open_ended, "active", SIDES)
    model = trained(beside_noise(np.where(open_ended, "9999-12-31", list(map(str, DAYS))), labels=labels))
    assert (score(model) > 0.9, warning(model, "sentinel").count) == (True, N // 4)


@pytest.mark.parametrize("cells", [SIGNAL * 9000, SIGNAL * 4000, SIGNAL * 20_000], ids=["top", "capped", "within"])
def test_an_honest_9999_is_kept(trained, cells):
    # Robust scaling reads an empty cell as the median, which may be 9999 itself.
    model = trained(beside_noise(with_some(cells.round(), 9999)), scale="standard")
    assert ("sentinel", "c") not in warned(model)
    assert value(model, 9999) != value(model, None)


def test_a_sentinel_in_the_target_is_no_label(trained, saved):
    columns = beside_noise(SIGNAL + 0.05 * OTHER, labels=with_some(SIGNAL, -999))
    model = trained(columns, task="regression")
    assert (model.summary.n_rows, score(model) > 0.8) == (N - 5, True)
    rows = read_file(saved(columns), FileOptions(), hints_for(model, None, [])).table
    assert labelled(model, rows, None).table.n_rows == N - 5


@pytest.mark.parametrize(
    ("spellings", "classes"),
    [
        (["True", "True", "TRUE", "false", "false", "False"], ["True", "false"]),
        (["1", "1.0", "0", "0.00"], [0, 1]),
        (["Yes", "Yes", "yes.", "NO", "NO", "no"], ["NO", "Yes"]),
        (["PayPal", "PayPal", "payPal", "by card", "by card", "by  card"], ["PayPal", "by card"]),
        (["a", "A"], ["A", "a"]),
        (["01", "1"], ["01", "1"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["None", "Low", "High"], ["High", "Low", "None"]),
        (["NA", "EU", "AS"], ["AS", "EU", "NA"]),
        (["+", "-"], ["+", "-"]),
    ],
    ids=str,
)
def test_spellings_of_a_label_are_one_class_and_look_alikes_are_not(trained, spellings, classes):
    model = trained(beside_noise(OTHER, labels=(spellings * N)[:N]))
    assert (model.classes, model.summary.n_rows) == (classes, N)
    assert (("joined_spellings", "result") in warned(model)) == (len(classes) < len(set(spellings)))


def test_labels_of_a_json_file_are_joined_whatever_their_types(tmp_path):
    labels = [1, "1.0", 0, "0", 1, 0, "-"] * 4
    (path := tmp_path / "rows.json").write_text(json.dumps([{"x": row % 5, "y": y} for row, y in enumerate(labels)]))
    model = read_training(Form([("target", "y")], DataFile(path))).run()
    assert (model.classes, model.summary.n_rows) == ([0, 1], 24)


def test_another_spelling_of_a_class_is_scored_and_shown(trained, saved):
    model = trained(beside_noise(SIGNAL))
    path = saved(beside_noise(SIGNAL, labels=[side.replace("low", "LOW") for side in SIDES]))
    scored = labelled(model, read_file(path, FileOptions(), hints_for(model, None, [])).table, None)
    assert [model.classes[number] for number in scored.targets.values] == SIDES
    assert [(guess.code, guess.n_rows) for guess in scored.guesses] == [("joined_spellings", SIDES.count("low"))]


def test_verbatim_keeps_spellings_apart(trained):
    model = trained(beside_noise(["Lyon", "lyon", "NA", ""] * 40, labels=["yes", "Yes"] * 80), verbatim=["c", "result"])
    assert (model.classes, model.features.encoders[0].terms) == (["Yes", "yes"], ["", "Lyon", "NA", "lyon"])


def test_spellings_of_a_category_are_one_in_training_and_prediction(trained):
    clean = ["Lyon" if side == "high" else "Nice" for side in SIDES]
    spell = [str, str, str.lower, str.upper, "{}.".format]
    model, plain = (
        trained(beside_noise([spell[row % 5](city) for row, city in enumerate(clean)])),
        trained(beside_noise(clean)),
    )
    assert model.features.encoders[0].terms == ["Lyon", "Nice"]
    assert warning(model, "joined_spellings").count == N * 3 // 5
    for either in model, plain:
        assert {value(either, city) for city in ("Lyon", "lYON", "Ｌｙｏｎ", "lyon.")} == {value(plain, "Lyon")}


@pytest.mark.parametrize("codes", [["a", "A"], ["Aa", "AA", "aa", "aA"], ["AaBb", "AABb", "aaBb", "aabb"]], ids=str)
def test_codes_that_differ_in_case_stay_apart(trained, codes):
    model = trained(beside_noise(codes * (N // len(codes))))
    assert (model.features.encoders[0].terms, warned(model)) == (sorted(codes), set())


def test_a_code_is_known_without_its_leading_zeros(trained):
    model = trained(beside_noise([("77310", "51200", "04522", "03011")[int(4 * share)] for share in SIGNAL], "zip"))
    assert model.summary.columns[0].type == "category"
    assert {value(model, cell, "zip") for cell in ("03011", 3011, "3011", 3011.0)} == {value(model, "03011", "zip")}
    twins = trained(beside_noise(["007", "07", "x", "y"] * 40))
    assert twins.predict(table([{"c": 7, "noise": 0}]))["warnings"][0]["code"] == "unseen_category"


SECONDS = (600 + SIGNAL * 5000).astype(int).tolist()
SPELT_NUMBERS = {
    "stopwatch": [f"{second // 120}:{second % 60:02}" for second in SECONDS],
    "race": [f"{s // 60}:{s % 60:02}" if s < 3600 else str(timedelta(seconds=s)) for s in SECONDS],
    "days": [str(timedelta(minutes=second)) for second in SECONDS],
    "iso": [f"PT{second // 60}M{second % 60}S" for second in SECONDS],
    "spoken": [f"{second // 600}h {second % 60}m" for second in SECONDS],
    "mixed": [f"{second // 60} min" if second < 3600 else f"{second / 3600:.1f} hours" for second in SECONDS],
    "money": [f"${s // 3}K" if s < 3000 else f"${s / 3000:.1f}M" for s in SECONDS],
    "views": [str(s // 3) if s < 3000 else f"{s / 3000:.1f}k" for s in SECONDS],
    "bands": [f"{second // 50 * 5}-{second // 50 * 5 + 4}" for second in SECONDS],
    "decades": [f"{s // 310 * 10} to {s // 310 * 10 + 9}" if s < 5000 else "160+" for s in SECONDS],
    "intervals": [f"({second // 310}, {second // 310 + 1}]" for second in SECONDS],
    "heights": [f"{4 + second // 100 // 12}'{second // 100 % 12}\"" for second in SECONDS],
    "balance": [f"{(s - 3000) / 7:.2f}" if s > 3000 else f"({(3000 - s) / 7:.2f})" for s in SECONDS],
    "ledger": [f"{abs(second - 3000) / 7:.2f}{'-' * (second < 3000)}" for second in SECONDS],
    "whole days": [f"P{second // 600}D" for second in SECONDS],
    "ages": [
        f"{s // 100} weeks" if s < 1200 else f"{s // 100} months" if s < 3100 else f"{s // 600} years" for s in SECONDS
    ],
    "latency": [f"{s // 3} ms" if s < 3000 else f"{s / 3000:.2f} s" for s in SECONDS],
    "laps": [f"{second // 120}:{second % 60:02},5" for second in SECONDS],
    "waits": [f"{second // 100} days" for second in SECONDS],
    "weights": [f"{second // 100 * 5} kg - {second // 100 * 5 + 4} kg" for second in SECONDS],
    "turnover": [f"${second // 100}M-${second // 100 + 1}M" for second in SECONDS],
    "assay": [f"{second / 100}" if second > 900 else "<9" for second in SECONDS],
    "accounts": [f"${second:,}" if second > 900 else "$ -" for second in SECONDS],
    "Reynolds No.": [7 * second for second in SECONDS],
    "Reynolds number": [7 * second for second in SECONDS],
}


@pytest.mark.parametrize("name", SPELT_NUMBERS)
def test_a_number_in_any_dress_is_used_as_one(trained, name):
    model = trained(beside_noise(SPELT_NUMBERS[name], name))
    assert (model.summary.columns[0].type, model.summary.columns[0].used, score(model) >= 0.9) == ("number", True, True)


@pytest.mark.parametrize(
    ("name", "alike"),
    [
        ("race", ["90:00", "1:30:00", "PT1H30M", "1h 30m", "0 days 01:30:00", 90]),
        ("days", ["36:30", "36:30:00", "1 day, 12:30:00", "P1DT12H30M", 36.5]),
        ("waits", ["14 days", "P14D", "2 weeks", "14 days, 0:00:00", 14]),
        ("turnover", ["$1M-$2M", "$1-2M", 1.5e6]),
        ("accounts", ["$ -", "$0", 0]),
        ("money", ["$1.2M", "$1200K", "$1,200,000", 1.2e6]),
        ("balance", ["(92.53)", "92.53-", -92.53]),
        ("bands", ["10-14", "10 to 14", "10–14", 12]),
    ],
)
def test_equal_amounts_are_read_alike(trained, name, alike):
    model = trained(beside_noise(SPELT_NUMBERS[name], name))
    assert [value(model, cell, name) for cell in alike] == pytest.approx([value(model, alike[-1], name)] * len(alike))


@pytest.mark.parametrize("form", ["{0}/{1}", "{1}/{0}"])
def test_both_numbers_of_a_pair_count(trained, form):
    cells = [
        form.format(int(100 + 60 * share), int(80 + 9 * other)) for share, other in zip(SIGNAL, OTHER, strict=True)
    ]
    model = trained(beside_noise(with_some(cells, "-", slice(1))), kernel="linear")
    assert (model.summary.columns[0].type, score(model) >= 0.9) == ("pair", True)
    assert model.summary.top_features[0][0].feature == ("c: first" if form[1] == "0" else "c: second")
    with pytest.raises(InvalidData, match="'120' is not a pair of numbers"):
        value(model, "120")


@pytest.mark.parametrize(
    "cells",
    [
        [f"{1995 + row % 20}{('PASS', 'FAIL')[row % 3 > 0]}" for row in range(N)],
        [f"{1995 + row % 25}PASS" for row in range(N)],
        [f"{2000 + row % 16}-{row % 16 + 1:02}" for row in range(N)],
        [f"{2000 + row % 16}/{2001 + row % 16}" for row in range(N)],
        ["Career", "-", *(f"{2000 + row % 16}-{row % 16 + 1:02}" for row in range(N - 2))],
        ["studio", *(str(1 + row % 5 / 2) for row in range(N - 1))],
        ["2w", "1m", "6m", "1y"] * 40,
        ["rotary", *(str((3, 4, 5, 6, 8, 12)[row % 6]) for row in range(N - 1))],
        [f"{row // 4}{'A' * (row // 4 == 30)}" for row in range(N)],
        [f"{row % 4}-{row % 3}" for row in range(N)],
        ["1" if row % 3 else "" for row in range(N)],
    ],
    ids=lambda cells: cells[0] or "ticks",
)
def test_codes_are_categories(trained, cells):
    assert trained(beside_noise(cells)).summary.columns[0].type == "category"


def test_a_model_remembers_its_decimal_mark(trained, saved):
    model = trained({"c": [f"{3 * share:.2f}".replace(".", ",") for share in SIGNAL], "result": SIDES}, decimal=",")
    expected = decide(model, [{"c": 1.911}]).tolist()
    in_file = read_file(saved({"c": ["1,911"], "note": ["new"]}), FileOptions(), hints_for(model, None, [])).table
    assert model.predict(in_file, ["decision_values"])["decision_values"].tolist() == expected
    assert decide(model, [{"c": "1,911"}]).tolist() == decide(model, [{"c": "1.911"}]).tolist() == expected


def test_an_account_number_is_still_an_id(trained):
    assert not trained(beside_noise(SPELT_NUMBERS["Reynolds number"], "Account number")).summary.columns[0].used


@pytest.mark.parametrize(
    "mark", ["-", ".", "None", "Null", "inf", "-Infinity", "#DIV/0!", "—", "0000-00-00", "#WERT!", "(null)"]
)
@pytest.mark.parametrize("cells", [SIGNAL, DAYS, SPELT_NUMBERS["money"]], ids=["numbers", "dates", "money"])
def test_a_mark_among_numbers_or_dates_is_an_empty_cell(trained, cells, mark):
    model, clean = (trained(beside_noise(with_some(cells, each)), cv=None) for each in (mark, ""))
    assert value(model, mark) == value(clean, mark) == value(clean, None)
    assert (model.summary.columns[0].missing, warning(model, "missing_marks").count) == ([mark], 5)


def test_a_mark_among_words_is_a_category(trained):
    assert trained(beside_noise(["None", "-", "Gravel", "Paved"] * 40)).features.encoders[0].terms == [
        "-",
        "Gravel",
        "None",
        "Paved",
    ]


@pytest.mark.parametrize("mark", ["refused", "-1", "0"])
def test_missing_names_more_marks_and_the_model_remembers_them(trained, mark):
    model, clean = (
        trained(beside_noise(with_some(SIGNAL, each), labels=with_some(SIDES, each, slice(1))), missing=[mark])
        for each in (mark, "")
    )
    assert (model.summary.n_rows, model.classes) == (N - 1, ["high", "low"])
    rows = [[cell, 1] for cell in (mark, 0.2)]
    assert decide(model, rows).tolist() == decide(clean, [[None, 1], [0.2, 1]]).tolist()


def test_rows_without_a_label_are_left_out_and_the_others_keep_their_numbers(trained):
    labels = [*with_some(with_some(SIDES, "", slice(2, 4)), "#N/A", slice(9, 10)), ""]
    model = trained({"c": [*SIGNAL, "see the notes"], "noise": [*NOISE, 0], "result": labels})
    skipped = warning(model, "missing_labels")
    assert (model.summary.n_rows, skipped.count) == (N - 3, 4)
    assert "lines 4, 5, 11, 162" in skipped.detail
    vectors = support_page(model, 0, N)
    assert [one.vector for one in vectors] == [[SIGNAL[one.row], NOISE[one.row]] for one in vectors]
    assert model.summary.support.rows == [one.row for one in vectors]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_null_label_in_a_request_is_left_out_with_its_weight(task):
    rows, weights = [[0], [1], [9], [2], [3]], [1, 2, 5, 3, 1]
    gappy = fit(rows, [0, 0, None, 1, 1], weights, task=task)
    clean = fit(rows[:2] + rows[3:], [0, 0, 1, 1], weights[:2] + weights[3:], task=task)
    assert decide(gappy, rows).tolist() == decide(clean, rows).tolist()


@pytest.mark.parametrize("origin", [(date(1899, 12, 30), 1), (date(1970, 1, 1), 86_400_000)], ids=["serial", "epoch"])
def test_numbers_under_a_dates_header_are_dates(trained, origin):
    counted = [(day - origin[0]).days * origin[1] for day in DAYS]
    model, clean = (trained(beside_noise(cells, "order_date")) for cells in (counted, DAYS))
    cells = counted[0], str(DAYS[0])
    assert len({value(either, cell, "order_date") for either in (model, clean) for cell in cells}) == 1
    for name in "salary", "sales to date", "update":
        assert trained(beside_noise(counted, name), cv=None).summary.columns[0].type == "number"


@pytest.mark.parametrize("gamma", ["scale", "auto", 0.3])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_hashed_columns_cost_only_as_much_as_those_that_occur(kernel, gamma):
    rows = sparse.random_array((60, 5_000_000), density=1e-6, format="csr", rng=0)
    rows = sparse.hstack([sparse.csr_array(np.c_[np.zeros(60), NOISE[:60]]), rows], format="csr")
    labels, params = NOISE[:40] > 0, Params(kernel=kernel, gamma=gamma, scale="none", tol=1e-9)
    file = native.dumps(train(make_dataset(Table(rows[:40], first_index=1), labels, None, params), params))
    assert len(file) < 100_000
    oracle = SVC(kernel=kernel, gamma=gamma, tol=1e-9).fit(rows[:40], labels)
    answer = native.loads(file).predict(Table(rows[40:], first_index=1), ["decision_values"])
    assert answer["decision_values"] == pytest.approx(oracle.decision_function(rows[40:]), abs=1e-5)


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "poly", "intersection"])
def test_a_column_that_never_occurred_counts_as_it_does_in_narrow_rows(kernel):
    narrow = np.random.default_rng(0).random((30, 6))
    narrow[:20, [0, 3, 4]] = 0
    wide = sparse.hstack([sparse.csr_array(narrow), sparse.csr_array((30, 10**6))], format="csr")
    settings = {"kernel": kernel, "gamma": 0.5, "tol": 1e-9}
    values = [decide(fit(rows[:20], [0, 1] * 10, **settings), rows[20:]) for rows in (narrow, wide)]
    assert values[1] == pytest.approx(values[0], abs=1e-7)


def onnx_values(model, **inputs):
    session = onnxruntime.InferenceSession(onnx_export.dumps(model))
    return session.run(["decision_values"], inputs)[0].ravel()


def test_an_export_reads_cells_as_the_model_does_or_is_refused(trained):
    cities = ["Lyon", "LYon", "Nice", "03011"] * 40
    model = trained({"c": with_some(SIGNAL, -999), "city": cities, "result": SIDES}, missing=["7"])
    rows = [[-999, "lyon"], [7, "LYon"], [0.3, "3011"], [0.8, "7"]]
    numbers, words = np.array(rows, object).T[..., None]
    assert onnx_values(model, features=numbers.astype(float), categories=words) == pytest.approx(decide(model, rows))
    with pytest.raises(CannotExport, match="takes some for empty cells"):
        libsvm_export.dumps(trained(beside_noise(with_some(SIGNAL, -999), labels=np.arange(N) % 2), kernel="rbf"))


def test_a_model_of_hashed_columns_is_exported_and_imported_whole():
    rows = sparse.random_array((30, 100_000), density=1e-4, format="csr", rng=0)
    model = fit(rows[:20], [0, 1] * 10, gamma=0.2)
    expected = decide(model, rows[15:])
    assert onnx_values(model, features=rows[15:].toarray()) == pytest.approx(expected)
    imported = native.dumps(libsvm_import.loads(libsvm_export.dumps(model)))
    assert len(imported) < 100_000
    answer = native.loads(imported).predict(Table(rows[15:], first_index=1), ["decision_values"])
    assert answer["decision_values"] == pytest.approx(expected)
