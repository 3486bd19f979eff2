"""The model file gives back the same model, holds only support vectors, and is refused when damaged."""

import pickle

import numpy as np
import pytest
import safetensors.numpy

from svm_core.errors import InvalidModelFile
from svm_core.formats import native
from svm_core.model.support_vectors import support_page
from tests.svm_core.helpers import (
    FORMULATIONS,
    KERNELS,
    blobs,
    cases,
    decide,
    fit,
    predict,
    probabilities,
    problem,
    solvers_for,
)


def reloaded(model):
    return native.loads(native.dumps(model))


@pytest.mark.parametrize("kernel", cases(KERNELS))
@pytest.mark.parametrize("formulation", cases(FORMULATIONS))
def test_a_reloaded_model_is_identical(formulation, kernel):
    settings, classifies = formulation | kernel, "task" not in formulation
    scale = "auto" if kernel["kernel"] == "spectrum" else "minmax"
    model = fit(*problem(settings), scale=scale, probability=classifies, **settings)
    queries, copy = problem(settings, seed=1)[0], reloaded(model)

    for answer in [predict, decide, *[probabilities] * classifies]:
        np.testing.assert_array_equal(answer(copy, queries), answer(model, queries))
    assert copy.summary == model.summary
    assert support_page(copy, 0, 100) == support_page(model, 0, 100)
    assert native.dumps(copy) == native.dumps(model)


@pytest.mark.parametrize("solver", ["platt", "simplified"])
def test_the_trace_is_kept(solver):
    model = fit(*blobs(30, 3, 3), solver=solver)
    assert reloaded(model).trace_steps(0, 10_000) == model.trace_steps(0, 10_000) != []


@pytest.mark.parametrize("scale", ["none", "auto"])
@pytest.mark.parametrize("kernel", cases(KERNELS))
def test_a_tube_that_holds_every_target_gives_a_constant_model(kernel, scale):
    settings = kernel | {"task": "regression", "epsilon": 10}
    rows, _ = problem(settings)
    for solver in solvers_for(settings):
        model = reloaded(fit(rows, np.linspace(4, 6, len(rows)), scale=scale, solver=solver, **settings))
        assert (model.summary.n_support, support_page(model, 0, 10)) == (0, [])
        assert predict(model, rows) == pytest.approx([5] * len(rows))


@pytest.mark.parametrize("n_columns", [1, 4])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_only_support_vectors_are_inside(kernel, n_columns):
    rows, labels = blobs(201, n_columns, distance=6)
    model = fit(rows, labels, kernel=kernel)
    data = native.dumps(model)
    inside = [number for number, row in enumerate(rows) if all(cell.tobytes() in data for cell in row)]
    assert inside == model.summary.support.rows


def test_only_supporting_strings_are_inside():
    texts = ["aaaxq", "bbbxq", "aaaaaaaa", "secret"]
    data = native.dumps(fit(texts, [0, 1, 0, 1], [1, 1, 1, 0], kernel="spectrum"))
    assert b"aaaxq" in data
    assert b"secret" not in data
    assert b"ecr" not in data


@pytest.fixture(scope="module")
def data():
    return native.dumps(fit(*blobs(10)))


def test_a_file_cut_short_is_refused(data):
    for length in [*range(0, len(data), 7), len(data) - 1]:
        with pytest.raises(InvalidModelFile, match="cut short"):
            native.loads(data[:length])


def test_a_flipped_bit_in_any_byte_is_refused(data):
    for position in range(len(data)):
        damaged = bytearray(data)
        damaged[position] ^= 1 << position % 8
        with pytest.raises(InvalidModelFile, match="damaged"):
            native.loads(bytes(damaged))


def test_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(native, "FORMAT_VERSION", native.FORMAT_VERSION + 1)
        data = native.dumps(fit(*blobs(10)))
    with pytest.raises(InvalidModelFile, match=r"format version.*Upgrade"):
        native.loads(data)


def test_a_pickle_is_refused_and_not_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(InvalidModelFile, match="not an svm-service model file"):
        native.loads(pickle.dumps(Touches()))
    assert not (tmp_path / "ran").exists()


def test_another_programs_safetensors_file_is_refused():
    with pytest.raises(InvalidModelFile, match="not an svm-service model file"):
        native.loads(safetensors.numpy.save({"weights": np.ones(3)}))
