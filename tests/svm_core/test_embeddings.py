"""The Matérn kernel and embeddings, against a kernel written in plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from svm_core.kernels.curves import Curves
from svm_core.kernels.embedding import Embedding
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.precision import for_prediction, for_training
from svm_core.kernels.stored import StoredMatrix


def made_up_rows(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, 4)) * (rng.random((n_rows, 4)) < 0.9)
    return np.hstack([numbers, np.eye(3)[rng.integers(3, size=n_rows)]])


def made_up_embedding(n_additive=12):
    rng = np.random.default_rng(1)
    knots = np.concatenate([np.linspace(-1.5, 1.5, 6), [0.3], [-1, 0, 0.2, 2]])
    curves, size = Curves(np.array([2, 1, 0]), np.array([0, 6, 7, 11]), knots), 7 + len(knots)
    joint = np.eye(size, 7) + 0.3 * rng.normal(size=(size, 7)) * (rng.random((size, 7)) < 0.2)
    additive = 0.4 * rng.normal(size=(size, n_additive)) * (rng.random((size, n_additive)) < 0.3)
    return Embedding(curves, sparse.csr_array(joint), sparse.csr_array(additive))


def basis(curves, rows):
    hats = [
        np.interp(rows[:, column], knots, hat)
        for column, knots in zip(curves.columns, np.split(curves.knots, curves.starts[1:-1]), strict=False)
        for hat in np.eye(len(knots))
    ]
    return np.column_stack([rows, *hats])


def plain_kernel(kernel, left, right):
    if embedding := kernel.embedding:
        left, right = basis(embedding.curves, left), basis(embedding.curves, right)
        added = (left @ embedding.additive) @ (right @ embedding.additive).T
        left, right = left @ embedding.joint, right @ embedding.joint
        starts = [0, left.shape[1]] if embedding.part_starts is None else embedding.part_starts
        parts = zip(embedding.shares, starts, starts[1:], strict=False)
        return added + sum(share * named_kernel(kernel, left[:, a:b], right[:, a:b]) for share, a, b in parts)
    return named_kernel(kernel, left, right)


def named_kernel(kernel, left, right):
    r = np.sqrt(3 * kernel.gamma) * cdist(left, right)
    named = {"matern": (1 + r) * np.exp(-r), "rbf": np.exp(-(r**2) / 3), "linear": left @ right.T}
    return named[kernel.name]


def in_parts(embedding):
    return replace(embedding, part_starts=np.array([0, 2, 3, 7]), shares=np.array([0.5, 0.2, 0.3]))


KERNELS = [
    Kernel("matern", 0.2),
    Kernel("matern", 0.2, embedding=made_up_embedding()),
    Kernel("matern", 1e6, embedding=made_up_embedding()),
    Kernel("rbf", 0.2, embedding=made_up_embedding(0)),
    Kernel("matern", 0.2, embedding=in_parts(made_up_embedding())),
    Kernel("rbf", 0.2, embedding=in_parts(made_up_embedding(0))),
    Kernel("linear", embedding=made_up_embedding()),
]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_basis_interpolates(form):
    rows, curves = made_up_rows(200), made_up_embedding().curves
    np.testing.assert_allclose(curves.basis(form(rows)).toarray(), basis(curves, rows), atol=1e-14)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_training_sees_the_kernel_within_its_error_bound(kernel, form):
    rows, every, weights = made_up_rows(300), np.arange(300), np.random.default_rng(2).normal(size=300)
    rows[1] = rows[0] + 1e-4
    expected = plain_kernel(kernel, rows, rows)
    exact, fast = for_training(kernel, np.zeros(7), form(rows), every, 1e-10)
    np.testing.assert_allclose(exact.tile(every, every)[:, :300], expected, atol=1e-10)
    np.testing.assert_allclose(exact.diagonal, expected.diagonal(), atol=1e-10)
    for matrix in (exact, fast or exact):
        sums, bound = matrix.multiply(every, every, weights)
        assert (np.abs(sums - expected @ weights) <= bound + 1e-9).all()
        sums, bound = StoredMatrix(matrix, every[::-1].copy()).multiply(every, every, weights)
        assert (np.abs(sums - expected @ weights) <= bound + 1e-9).all()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_machines", [1, 3, 70])
def test_a_row_is_predicted_alike_alone_and_in_a_batch(kernel, form, n_machines):
    vectors, queries = made_up_rows(150), made_up_rows(530, seed=3)
    coefficients = sparse.csr_array(np.random.default_rng(2).normal(size=(150, n_machines)))
    matrix = for_prediction(kernel, np.zeros(7), form(vectors), 1e-10)
    values = matrix.project(form(queries), coefficients)
    np.testing.assert_allclose(values.T, plain_kernel(kernel, queries, vectors) @ coefficients, atol=1e-9)
    np.testing.assert_array_equal(matrix.project(form(queries[5:6]), coefficients), values[:, 5:6])


@pytest.mark.parametrize("kernel", KERNELS[1:])
def test_a_row_far_beyond_the_vectors_has_a_finite_value(kernel):
    vectors, far = made_up_rows(20), made_up_rows(30) * 1e140
    matrix = for_prediction(kernel, np.zeros(7), vectors, 1e-10)
    values = matrix.project(far, sparse.eye_array(20, format="csr"))
    np.testing.assert_allclose(values.T, plain_kernel(kernel, far, vectors), rtol=1e-6, atol=1e-100)


def test_an_embedding_without_unused_columns_gives_the_same_kernel():
    rows, kept, embedding = made_up_rows(30), np.array([0, 1, 2, 5]), in_parts(made_up_embedding())
    rows[:, [3, 4, 6]] = 0
    whole, narrow = (Kernel("matern", 0.2, embedding=each) for each in (embedding, embedding.narrowed(kept)))
    np.testing.assert_allclose(plain_kernel(narrow, rows[:, kept], rows[:, kept]), plain_kernel(whole, rows, rows))


def test_wide_sparse_rows_stay_sparse_and_give_the_same_values():
    rng, embedding = np.random.default_rng(0), made_up_embedding()
    rows = sparse.hstack([made_up_rows(60), sparse.random_array((60, 1500), density=0.01, rng=rng)], "csr")
    joint, additive = (
        sparse.vstack([each[:7], sparse.random_array((1500, each.shape[1]), density=0.1, rng=rng), each[7:]], "csr")
        for each in (embedding.joint, embedding.additive)
    )
    kernel = Kernel("matern", 0.2, embedding=replace(embedding, joint=joint, additive=additive))
    values = for_prediction(kernel, np.zeros(1507), rows, 1e-10).project(rows, sparse.eye_array(60, format="csr"))
    np.testing.assert_allclose(values, plain_kernel(kernel, rows.toarray(), rows.toarray()), atol=1e-10)
