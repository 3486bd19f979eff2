"""Add the model files of a new format version, with their answers: `python -m tests.svm_core.write_model_files`.

The rows are made up. A file that exists is left as it is.
"""

import tempfile
from pathlib import Path

import numpy as np
import orjson

from svm_core.data.json_rows import table_from_rows
from svm_core.data.readers import Hints, read_file
from svm_core.dataset import make_dataset, text_columns
from svm_core.formats import files, native
from svm_core.model.support_vectors import support_page
from svm_core.params import FileOptions, TrainingSettings
from svm_core.selection import train
from svm_core.workflows.rows import hints_for

FOLDER = Path(__file__).with_name("model_files")
_ROWS, _LONG = 18, 60

_LIBSVM_MODEL = b"""svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 3
total_sv 3
rho 0.1 -0.2 0.05
label 7 2 4
probA -2 -1.5 -2.5
probB 0.1 0 -0.2
nr_sv 1 1 1
SV
1 0.8 1:-1 2:0.5
-1 0.6 1:0.2 2:-1
-0.8 -0.6 1:1 2:1
"""

_ON_NUMBERS = {
    "poly": {"kernel": "poly", "degree": 2, "coef0": 1, "scale": "minmax"},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.05, "scale": "standard"},
    "laplacian-nu": {"kernel": "laplacian", "nu": 0.4},
    "chi2-squared": {"kernel": "chi2", "loss": "squared_hinge"},
    "intersection": {"kernel": "intersection", "scale": "maxabs"},
    "hard-margin": {"C": "inf", "gamma": 2},
    "newton": {"kernel": "linear", "solver": "newton"},
    "trace": {"kernel": "linear", "solver": "platt"},
    "balanced-probability": {"class_weight": "balanced", "probability": True, "cv": 2},
    "threshold": {"threshold": 0.3, "positive_class": "a"},
    "fitted-threshold": {"threshold": {"recall": 0.9}, "probability": True, "class_weight": {"b": 3}, "cv": 2},
    "search": {"search": {"C": [0.5, 5]}, "cv": 2},
}
_ON_THREE_CLASSES = {
    "ovo-linear": {"kernel": "linear"},
    "ovo-weighted-probability": {"class_weight": {"c": 4}, "probability": True},
    "ovr-balanced-probability": {"multiclass": "ovr", "class_weight": "balanced", "probability": True},
}
_ON_MEASUREMENTS = {
    "epsilon-svr": {"task": "regression", "kernel": "linear"},
    "squared-svr": {"task": "regression", "loss": "squared_hinge", "scale": "none"},
    "nu-svr": {"task": "regression", "nu": 0.5},
    "novelty": {"task": "novelty", "nu": 0.3, "target": None},
}
# A column's cells in class a, its cells in class b, and those to predict.
_COLUMNS = {
    "units": (["1.5 mm", "2 mm", "3.5 mm"], ["7 mm", "9.5 mm"], ["2 mm", "8", ""]),
    "money": (["$1,200", "$900"], ["$45", "$310.50"], ["$1,000", "70"]),
    "clock": (["9:30", "10:15", "8:05"], ["17:45", "21:00"], ["9:00", "23:59", "12"]),
    "dates": (["25/02/2024", "01/03/2024"], ["14/09/2024", "02/11/2024"], ["03/04/2024", "2024-10-01", "NA"]),
    "far-dates": (["2024-01-05", "2024-02-11", "9999-12-31"], ["2024-09-14", "2024-11-02"], ["9999-12-31"]),
    "letter-case": (["Lyon", "Paris"], ["lyon", "Nice."], ["Lyon", "lyon", "LYON", "paris", "Nice", "Nice."]),
    "padded-codes": (["03011", "00420"], ["10115", "08001"], ["03011", "3011", "08001", "420"]),
    "marks-as-categories": (["None", "red", "inf"], ["-", "blue", "."], ["None", "-", "", "inf", ".", "NA", "Null"]),
    "sentinel": (["1.5", "2.5", "0.5", "1", "2", "-999"], ["7", "8.5", "9"], ["-999", "2", "", "99999999"]),
    "ranges": (["10-19", "20-29"], ["60-69", "70-79"], ["10-19", "70-79", "40-49"]),
    "periods": (["P1D", "P2D"], ["P1DT2H", "P9D"], ["P1D", "P9D", "P3D"]),
    "flags": (["true", "TRUE"], ["false"], ["True", "false", "1"]),
}


def _csv(**columns):
    quoted = ([f'"{cell}"' if "," in str(cell) else str(cell) for cell in cells] for cells in columns.values())
    return "".join(",".join(row) + "\n" for row in [columns, *zip(*quoted, strict=True)])


def _cases():
    """By name: the text of a file to train on, the settings, and the text of a file to predict."""
    random = np.random.default_rng(0)
    two, three = np.array([0] * 12 + [1] * 6), np.array([0] * 8 + [1] * 5 + [2] * 5)
    noise, letters = random.random((3, _ROWS)).round(2), np.array(list("abc"))
    new = _csv(x=[0.1, 0.7, 0.9, 1.1, 1.3, 1.9], z=[80, 10, 50, 30, 95, 60])
    for group, classes in (_ON_NUMBERS, two), (_ON_THREE_CLASSES, three), (_ON_MEASUREMENTS, three):
        x, z = (noise[0] + 0.6 * classes).round(2), (100 * noise[1]).round()
        y = (3 * x + noise[2]).round(2) if group is _ON_MEASUREMENTS else letters[classes]
        for name, settings in group.items():
            yield name, _csv(x=x, z=z) if name == "novelty" else _csv(x=x, z=z, y=y), settings, new
    y = letters[two]
    for name, (of_a, of_b, cells) in _COLUMNS.items():
        column = [(of_b[row % len(of_b)] if two[row] else of_a[row % len(of_a)]) for row in range(_ROWS)]
        yield name, _csv(cell=column, x=noise[0], y=y), {}, _csv(cell=cells, x=noise[1, : len(cells)])
    counted = {"": range(_ROWS), "n": range(1, _ROWS + 1)}
    yield "row-counter", _csv(**counted, x=noise[0], y=y), {}, _csv(**{"": [2, 16], "n": [3, 17]}, x=[0.5, 0.5])
    yield "target-copy", _csv(Y2=y, x=noise[0], y=y), {}, _csv(Y2=["a", "b"], x=[0.5, 0.5])
    spelled = np.array(["True", "TRUE", "None", "-"])[np.arange(_ROWS) % 4]
    yield "label-spellings", _csv(x=(np.arange(_ROWS) % 4 + noise[0] / 2).round(2), y=spelled), {}, _csv(x=range(4))
    far = _csv(p=(1013 + noise[0] + two).round(2), t=(20 + noise[1]).round(2), y=y)
    yield "offset", far, {}, _csv(p=[1013.2, 1014.8], t=[20.5, 20.1])
    notes = [f"{'so bad' if two[row] else 'so good'} {'xyz'[row % 3]}" for row in range(_ROWS)]
    yield "text", _csv(note=notes, y=y), {"types": {"note": "text"}}, _csv(note=["GOOD x", "bad", "None", "-"])
    genes = ["".join(random.choice(list("at"), 3 + row % 3)) + ("ggg" if two[row] else "ccc") for row in range(_ROWS)]
    yield "spectrum", _csv(gene=genes, y=y), {"kernel": "spectrum", "degree": 2}, _csv(gene=["atggg", "ttccca"])
    for name, step, kernel in ("sparse", 1, "rbf"), ("sparse-wide", 40, "linear"):
        lines = [f"{two[row]} {1 + two[row]}:{noise[0, row] + 1:g} {(3 + row % 4) * step}:1\n" for row in range(_ROWS)]
        yield name, "".join(lines), {"kernel": kernel, "target": None}, f"0 1:1.5 {3 * step}:1\n1 2:1 9:2 999:1\n"


def _cases_of_format_2():
    """What that format added, as `_cases`."""
    random, two = np.random.default_rng(0), np.arange(_LONG) % 3 == 0
    x, y = (random.random(_LONG) + 0.6 * two).round(2), np.where(two, "b", "a")

    def column(of_a, of_b):
        return [(of_b if is_b else of_a)[row // 3 % len(of_b if is_b else of_a)] for row, is_b in enumerate(two)]

    def asked(**columns):
        return _csv(**columns, x=x[: len(next(iter(columns.values())))])

    with_some = np.where(np.arange(_LONG) % 20 == 1, -999, (x + random.random(_LONG)).round(2))
    days = [f"2024-{1 + row % 12:02}-{1 + row % 7:02}" if row % 20 else "9999-12-31" for row in range(_LONG)]
    question = asked(size=[-999, 1.5, 99999999], day=["2024-03-03", "9999-12-31", "0001-01-01"])
    yield "sentinels", _csv(size=with_some, day=days, x=x, y=y), {}, question
    marked = _csv(size=column([1, 2, -1, 3], [3, "n.d.", 5]), kind=column(["p", "q"], ["q", "n.d.", "r"]), x=x, y=y)
    yield "missing", marked, {"missing": ["-1", "n.d."]}, asked(size=[-1, "n.d.", 2], kind=["p", "r", "n.d."])
    cities = column(["Lyon", "Paris", "Lyon"], ["lyon", "Nice.", "Paris"])
    codes, spellings = column(["03011", "10115"], ["00420", "10115"]), ["LYON", "lyon", "Nice", "Lyon"]
    question = asked(loose=spellings, exact=spellings, code=["3011", "00420", "10115", "7"])
    text = _csv(loose=cities, exact=cities[1:] + cities[:1], code=codes, x=x, y=y)
    yield "categories", text, {"verbatim": ["exact"]}, question
    pressures = [f"{110 + step}/{70 + step * 7 % 31}" for step in range(_LONG)]
    amounts = {
        "pressure": (pressures[:40], pressures[25:], ["125/82", "165/99"]),
        "band": (["10-19", "20-29", "40-49"], ["40-49", "70-79"], ["10-19", "50-59"]),
        "lap": (["36:41", "38:05", "41:17"], ["41:17", "52:30"], ["37:00", "55:59"]),
    }
    columns = {name: column(of_a, of_b) for name, (of_a, of_b, _) in amounts.items()}
    yield "amounts", _csv(**columns, x=x, y=y), {}, asked(**{name: cells for name, (*_, cells) in amounts.items()})
    lines = "".join(f"{int(two[row])} 7:{x[row]} {1000 * (1 + row % 5)}:1 900000:0.5\n" for row in range(_ROWS))
    question = "0 7:0.3 2000:1\n1 7:1.4 55:0.5 3000:1 900000:1\n"
    yield "hashed", lines, {"kernel": "rbf", "gamma": 1, "C": 10, "target": None}, question
    three, new = np.array(list("abc"))[np.digitize(x, [0.5, 1])], _csv(x=[0.1, 0.45, 0.55, 0.95, 1.05, 1.5])
    yield "weighted-chances", _csv(x=x, y=three), {"class_weight": {"c": 4}, "probability": True, "cv": 2}, new
    gappy = _csv(size=column([1, 2, "", 30], [3, "", 500]), flag=column([0, 1], [1]), x=x, y=y)
    yield "robust", gappy, {"scale": "robust", "kernel": "rbf"}, asked(size=["", 2.5, 9000], flag=[0, 1, ""])
    prices = _csv(x=x, y=np.exp(3 * x + random.random(_LONG)).round(1))
    yield "log-target", prices, {"task": "regression", "kernel": "rbf", "target_scale": "log"}, new
    yield "kernel-parts", _csv(x=x, y=three), {"kernel_parts": 2}, new
    yield "regions", _csv(x=x, y=y), {"regions": 2}, new
    yield "weights-only", _csv(x=x, y=three), {"support_vectors": False, "search": {"C": [1, 10]}}, new


def current_models():
    """By name: a model of each kind of part that the current format holds, and a question for it."""
    unchanged = (case for case in _cases() if case[0] in ("novelty", "nu-svr", "trace", "text", "spectrum"))
    for name, text, settings, question in (*_cases_of_format_2(), *unchanged):
        yield name, _trained(text, settings), question
    yield "imported", files.loads(_LIBSVM_MODEL), "0 1:-1 2:0.5\n0 1:1 2:1 3:0.5\n"


def _read(text, options, hints):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rows")).write_text(text, encoding="utf-8")
        return read_file(path, options, hints)


def _trained(text, settings):
    params, options = TrainingSettings(**{"target": "y"} | settings).split()
    hints = Hints(None, frozenset(text_columns(params)), (params.target,) if params.target else ())
    contents = _read(text, options, hints)
    return train(make_dataset(contents.table, contents.labels, None, params, options), params, n_threads=1)


def table_for(model, question):
    """A question is rows of JSON, or the text of a file."""
    if isinstance(question, str):
        return _read(question, FileOptions(), hints_for(model, None, ())).table
    return table_from_rows(question)


def listings(model):
    vectors = support_page(model, 0, 2) if model.summary.keeps_support else []
    return {
        "support_vectors": [vector.model_dump(mode="json") for vector in vectors],
        "trace": [step.model_dump(mode="json") for step in model.trace_steps(0, 2)],
    }


def _write(name, model, question):
    if (path := FOLDER / f"{native.FORMAT_VERSION}-{name}.svm").exists():
        return
    include = ["decision_values", "explanations"] + ["probabilities"] * model.summary.params["probability"]
    answer = model.predict(table_for(model, question), include, top=1)
    expected = {"features": question} | {key: answer[key] for key in ("predictions", *include)} | listings(model)
    path.write_bytes(native.dumps(model))
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    path.with_suffix(".json").write_bytes(orjson.dumps(expected, option=options))


if __name__ == "__main__":
    for case in current_models():
        _write(*case)
