"""Add the model files of a new format version, with their answers: `python -m tests.svm_core.write_model_files`.

The rows are made up. A file that exists is left as it is.
"""

import tempfile
from pathlib import Path

import numpy as np
import orjson

from svm_core.data.readers import Hints, read_file
from svm_core.data.table import table_from_rows
from svm_core.dataset import make_dataset, text_columns
from svm_core.formats import files, native
from svm_core.model.support_vectors import support_page
from svm_core.params import FileOptions, TrainingSettings
from svm_core.selection import train
from svm_core.workflows.rows import hints_for

FOLDER = Path(__file__).with_name("model_files")
_ROWS = 18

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
_RANGES = b"x\n-1 1\n1 0 10\n2 100 900\n"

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
    return {
        "support_vectors": [vector.model_dump(mode="json") for vector in support_page(model, 0, 2)],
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
    for name, text, settings, question in _cases():
        _write(name, _trained(text, settings), question)
    _write("imported-ranges", files.loads(_LIBSVM_MODEL, _RANGES), [[1, 700], [6, 150], [9, 880], [None, 500]])
