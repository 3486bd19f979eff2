"""A stored model gives a row one answer, whatever its batch: the one that the definitions give."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from service.operations.playground import Scene, draw
from svm_core.formats import files, native
from tests.svm_core import oracles
from tests.svm_core.helpers import FORMULATIONS, KERNELS, blobs, decide, fit, predict, problem

N_QUERIES = 70
# Narrow rows go through panels; wide and dense ones through BLAS; wide and sparse ones are never packed whole.
SHAPES = st.sampled_from([(3, 1.0), (8, 0.4), (200, 1.0), (300, 0.02)])
SEEDS = st.integers(0, 2**16)


def scores_of(values, n_classes, ranks=None):
    """From the value of each pair of classes, positive for its second."""
    if values.shape[1] == 1:
        return values[:, 0]
    votes, sums = np.zeros((2, len(values), n_classes))
    for (first, second), value in zip(combinations(range(n_classes), 2), values.T, strict=True):
        votes[np.arange(len(values)), np.where(value > 0, second, first)] += 1
        sums[:, second] += value
        sums[:, first] -= value
    shares = sums / (3 * (np.abs(sums) + 1))
    return votes + (shares if ranks is None else (shares - ranks) / n_classes)


def assert_every_batch_gives(expected, model, queries):
    labels = predict(model, queries)
    for container in (np.asarray, sparse.csr_array):
        for size in (1, 2, 16, 17, N_QUERIES):
            batch = container(queries[-size:])
            np.testing.assert_allclose(decide(model, batch), expected[-size:], rtol=1e-8, atol=1e-8)
            assert predict(model, batch) == pytest.approx(labels[-size:], rel=1e-8, abs=1e-8)


def test_a_vector_whose_coefficient_is_zero_counts_for_nothing():
    header = "svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 3\nrho 0\nlabel 1 -1\nnr_sv 2 1\n"
    model = files.loads(f"{header}SV\n0 1:-3 2:3\n1 1:1\n-1 1:-1\n".encode())
    for size in (1, 16, 17):
        assert predict(model, [[1, 0]] * size) == [1] * size
        assert decide(model, [[1, 0]] * size) == pytest.approx([1 - np.exp(-2)] * size)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    kernel=st.sampled_from(["linear", "rbf", "poly", "sigmoid"]),
    n_classes=st.sampled_from([0, 2, 3, 4]),
    zeros=st.sampled_from([0.3, 0, 0.9]),
    per_class=st.sampled_from([3, 1, 40]),
    shape=SHAPES,
    seed=SEEDS,
)
def test_any_imported_model(kernel, n_classes, zeros, per_class, shape, seed):
    random, (width, density), kernel = np.random.default_rng(seed), shape, KERNELS[kernel]
    own = np.repeat(np.arange(max(n_classes, 2)), per_class)
    rows = random.normal(size=(len(own) + N_QUERIES, width)) / np.sqrt(width * density)
    vectors, queries = np.split(rows * (random.random(rows.shape) < density), [len(own)])
    coefficients = random.normal(size=(len(own), own[-1])) * (random.random((len(own), own[-1])) >= zeros)
    pairs = list(combinations(range(own[-1] + 1), 2))
    rho = random.normal(size=len(pairs))

    def spaced(values):
        return " ".join(map(str, values))

    lines = [
        f"svm_type {'c_svc' if n_classes else 'epsilon_svr'}",
        f"kernel_type {kernel['kernel'].replace('poly', 'polynomial')}",
        *(f"{name} {kernel[name]}" for name in ("degree", "gamma", "coef0") if name in kernel),
        f"nr_class {own[-1] + 1}\ntotal_sv {len(own)}\nrho {spaced(rho)}",
        *[f"label {spaced(range(n_classes))}\nnr_sv {spaced([per_class] * n_classes)}"] * bool(n_classes),
        "SV",
        *(
            f"{spaced(line)} {spaced(f'{at + 1}:{vector[at]}' for at in np.flatnonzero(vector))}"
            for line, vector in zip(coefficients, vectors, strict=True)
        ),
    ]
    model = files.loads("\n".join([*lines, ""]).encode(), n_columns=width)

    similar = oracles.kernel_matrix(queries, vectors, **kernel)
    weights = [
        (own == i) * coefficients[:, j - 1] + (own == j) * coefficients[:, min(i, own[-1] - 1)] for i, j in pairs
    ]
    values = similar @ np.transpose(weights) - rho  # LIBSVM's, which are positive for the first class of a pair.
    expected = scores_of(-values, n_classes, np.arange(n_classes)) if n_classes else values[:, 0]
    assert_every_batch_gives(expected, model, queries)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    formulation=st.sampled_from([name for name in FORMULATIONS if "nu-" not in name and name != "hard-margin"]),
    kernel=st.sampled_from([name for name in KERNELS if name != "spectrum"]),
    container=st.sampled_from([np.asarray, sparse.csr_array]),
    shape=SHAPES,
    seed=SEEDS,
)
def test_any_trained_model(formulation, kernel, container, shape, seed):
    chosen = FORMULATIONS[formulation] | KERNELS[kernel]
    rows, labels = problem(chosen, 36, shape[0], seed, shape[1])
    queries = problem(chosen, N_QUERIES, shape[0], seed + 1, shape[1])[0]
    model = native.loads(native.dumps(fit(container(rows), labels, **chosen)))

    similar = oracles.kernel_matrix(queries, rows[model.support.rows], **chosen)
    values = similar @ model.machines.coefficients.toarray() + model.summary.b
    expected = values if chosen.get("multiclass") == "ovr" else scores_of(values, len(model.classes))
    assert_every_batch_gives(expected, model, queries)


@pytest.mark.parametrize("step", [None, 1, 4])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_the_playground_counts_the_wrong_points_of_a_small_scene(kernel, step):
    points, labels = blobs(16)
    points, signs = points.clip(-3, 3), 2 * labels - 1
    drawing = draw(Scene(features=points.tolist(), labels=["AB"[side] for side in labels], kernel=kernel, step=step))

    values = oracles.kernel_matrix(points, points, kernel, gamma=1) @ (signs * drawing.alphas) + drawing.b
    assert 0 in drawing.alphas
    assert drawing.n_wrong == np.sum((values > 0) != labels)
