"""A broken model file, even under a good checksum, is refused cleanly or else is a model that works."""

import json
import random
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
import safetensors.numpy

from svm_core.data.table import Table
from svm_core.errors import InvalidModelFile, SvmError
from svm_core.formats import files as portable
from svm_core.formats import native
from svm_core.model.support_vectors import support_page
from tests.svm_core.helpers import blobs, fit, table
from tests.svm_core.test_released_files import FILES
from tests.svm_core.write_model_files import table_for

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]
ODD_JSON = [
    None,
    True,
    -1,
    0,
    1,
    2,
    10**9,
    2**63,
    0.5,
    1e308,
    "",
    "x",
    "NaN",
    "date",
    "rbf",
    [],
    [0],
    ["x"],
    {},
    {"9": "x"},
]
ODD_NUMBERS = [-1, 0, 1, 3, 10**6, 2**31 - 1, np.nan, np.inf, 1e300, 1e140, 1e-320]
ODD_WORDS = [
    b"",
    b"-1",
    b"0",
    b"3",
    b"0.5",
    b"nan",
    b"1e99",
    b"1e-99",
    b"1e999",
    b"99999999999",
    b"x",
    b"y",
    b"SV",
    b"\xff",
]
ODD_WORDS += [b"0:1", b"7:1e99", b"1:", b":", b"9999999999:1", b"\n", b"\0", b"one_class", b"linear", b"polynomial"]


def opened(data):
    arrays = {name: array.copy() for name, array in sorted(safetensors.numpy.load(data).items())}
    del arrays["checksum"]
    return json.loads(arrays.pop("manifest").tobytes()), arrays


def sealed(manifest, arrays):
    arrays = arrays | {"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)}
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(arrays | {"checksum": np.frombuffer(native._checksum(arrays), np.uint8)})


def break_json(node, luck):
    key = luck.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], list | dict) and node[key] and luck.random() < 0.85:
        break_json(node[key], luck)
    elif luck.random() < 0.2:
        del node[key]
    else:
        node[key] = luck.choice(ODD_JSON)


def break_array(arrays, luck):
    array = np.atleast_1d(arrays.pop(name := luck.choice(list(arrays))))  # It may have been broken already.
    with np.errstate(all="ignore"):
        if array.size and luck.random() < 0.6:
            array.flat[luck.randrange(array.size)] = np.array(luck.choice(ODD_NUMBERS)).astype(array.dtype)
            arrays[name] = array
        elif luck.random() < 0.9:
            dtype = luck.choice(["f4", "f8", "i1", "i4", "u4", "i8", "u8", "?"])
            shapes = [array[1:], array[:0], array[::-1], array[None], array.T, np.concatenate([array, array])]
            arrays[name] = luck.choice([*shapes, np.zeros((), array.dtype), *[array.astype(dtype)] * 3])


def break_text(text, luck):
    lines = [line.split(b" ") for line in text.split(b"\n")]
    at = min(luck.randrange(len(lines)), luck.randrange(len(lines)))
    if (way := luck.random()) < 0.1:
        return text[: luck.randrange(len(text))]
    if way < 0.3:
        lines[at : at + 1] = [lines[at]] * luck.choice([0, 2])
    else:
        lines[at][luck.randrange(len(lines[at]))] = luck.choice(ODD_WORDS)
    return b"\n".join(map(b" ".join, lines))


def works(files, rows=None):
    """False if it is refused."""
    try:
        model = portable.loads(*files)
    except InvalidModelFile:
        return False
    rows = rows or Table(np.ones((20, len(model.schema.used))))
    with np.errstate(all="ignore"):
        with suppress(SvmError):
            extras = ["decision_values", "explanations", *["probabilities"] * model.summary.params["probability"]]
            answer = model.predict(rows, extras)
            assert len(answer["predictions"]) == rows.n_rows
            assert np.isfinite(answer["decision_values"]).all()
            assert np.isfinite(answer.get("probabilities", 0)).all()
            assert len(support_page(model, 0, 1000)) == model.summary.n_support
        assert len(model.trace_steps(0, 1000)) == len(model.trace)
        for format in "native", "libsvm", "libsvm-range", "onnx":
            with suppress(SvmError):
                portable.dumps(model, format)
    return True


@cache
def sound_files():
    files = [(path.read_bytes(), json.loads(path.with_suffix(".json").read_bytes())["features"]) for path in FILES]
    rows, labels = blobs(12)
    others = [
        fit(rows, labels, solver="platt", threshold=0.1),
        fit(rows, task="novelty", kernel="laplacian"),
        fit(rows, labels, kernel="linear", support_vectors=False, probability=True, class_weight={"1": 2}),
    ]
    released = [(data, table_for(native.loads(data), question)) for data, question in files]
    return released, [(native.dumps(model), table(np.tile(rows, (2, 1)))) for model in others]


@pytest.mark.parametrize("seed", SEEDS)
def test_our_file(seed):
    luck, outcomes = random.Random(seed), set()
    released, others = sound_files()
    for data, rows in luck.choices(released, k=160) + others * 40:
        manifest, arrays = opened(data)
        for _ in range(luck.choice([1, 1, 2])):
            break_json(manifest, luck) if luck.random() < 0.5 else break_array(arrays, luck)
        outcomes.add(works([sealed(manifest, arrays)], rows))
    assert outcomes == {True, False}


@pytest.mark.parametrize("seed", SEEDS)
def test_libsvms_files(seed):
    (rows, labels), luck, outcomes = blobs(9, 2, 3), random.Random(seed), set()
    for settings in {"probability": True}, {"kernel": "poly"}, {"task": "regression", "kernel": "linear"}:
        model = fit(rows, labels, scale="standard", **settings)
        file, ranges = portable.dumps(model, "libsvm"), portable.dumps(model, "libsvm-range")
        ranges = b"y\n0 1\n5 9\n" * (model.task.continuous) + ranges
        for _ in range(50):
            outcomes.add(works([break_text(file, luck), luck.choice([None, ranges])]))
            outcomes.add(works([file, break_text(ranges, luck)]))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("name", "value", "part"),
    [
        ("coefficients.machines", 1, "coefficients"),
        ("coefficients.starts", -1, "coefficients"),
        ("coefficients.values", np.nan, "coefficients"),
        ("support.indices", 300, "support vectors"),
        ("support.indptr", 10**6, "support vectors"),
        ("sides", 7, "classes"),
        ("b", np.inf, "intercepts"),
        ("scaling.spread", 0, "scaling"),
    ],
)
def test_what_would_lead_a_compiled_loop_astray_is_refused(name, value, part):
    manifest, arrays = opened(FILES[0].with_name("1-regression.svm").read_bytes())
    native.loads(sealed(manifest, arrays))
    arrays[name].flat[-1] = value
    with pytest.raises(InvalidModelFile, match=f"inconsistent in its {part}"):
        native.loads(sealed(manifest, arrays))


def test_a_size_that_the_file_only_claims_is_refused():
    manifest, arrays = opened(FILES[0].read_bytes())
    manifest["features"]["schema"]["values"]["width"] = 10**12
    with pytest.raises(InvalidModelFile, match="inconsistent in its columns"):
        native.loads(sealed(manifest, arrays))
