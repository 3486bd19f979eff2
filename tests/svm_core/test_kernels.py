"""Kernel values in both precisions, their domains, and the string kernel."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from svm_core.data.matrix import as_matrix
from svm_core.errors import InvalidData
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.points import choose_centre
from svm_core.kernels.precision import for_training
from svm_core.runtime.compiled.exponential import exp2
from svm_core.runtime.compiled.lanes import lane_count, load, store
from svm_core.solvers.smo.products import Products
from tests.svm_core import oracles
from tests.svm_core.helpers import KERNELS, blobs, decide, fit, predict, problem


def matrices(rows, kernel, **settings):
    kernel, rows, numbers = Kernel(kernel, **settings), as_matrix(rows), np.arange(rows.shape[0])
    return for_training(kernel, choose_centre(kernel, rows, numbers), rows, numbers, accuracy=1e-12)


@njit
def _exp2_in_place(values):
    for start in range(0, len(values), lane_count(values)):
        store(values, start, exp2(load(values, start)))


@pytest.mark.parametrize(("dtype", "lowest"), [(np.float32, -70), (np.float64, -500)])
def test_exp2_is_within_a_few_roundings(dtype, lowest):
    powers = np.r_[np.linspace(lowest, 1, 2**16), np.linspace(-1, 0, 2**16)].astype(dtype)
    values, vanishing = powers.copy(), np.repeat([lowest - 1, -1e4, -1e30, -np.inf], 256).astype(dtype)

    _exp2_in_place(values)
    _exp2_in_place(vanishing)

    np.testing.assert_allclose(values, np.exp2(powers.astype(float)), rtol=4 * np.finfo(dtype).eps)
    assert values[-1] == 1
    assert ((vanishing >= 0) & (vanishing <= 2.0**lowest)).all()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(1, 3, 1), (67, 5, 0.7), (33, 170, 1), (33, 1100, 0.01)], ids=str)
@pytest.mark.parametrize("kernel", ["rbf", "matern", "poly", "sigmoid", "laplacian", "chi2", "intersection"])
def test_float64_values_match_the_definition(kernel, shape, container):
    rows, _ = problem({}, shape[0], shape[1], density=shape[2])
    targets, sources = np.arange(len(rows))[::-1].copy(), np.arange(0, len(rows), 2)
    exact = matrices(container(rows), **KERNELS[kernel]).exact

    expected = oracles.kernel_matrix(rows, rows, **KERNELS[kernel])
    np.testing.assert_allclose(exact.diagonal, expected.diagonal(), rtol=1e-12, atol=1e-14)
    tile = exact.tile(targets, sources)[:, : len(targets)]
    np.testing.assert_allclose(tile, expected[np.ix_(sources, targets)], rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("density", [1, 0.3], ids=["by BLAS", "by panels"])
def test_a_large_product_among_shared_rows_matches_the_definition(density, n_threads):
    rows, _ = problem({}, 2600, 170, density=density)
    random, exact = np.random.default_rng(0), matrices(rows, "rbf", gamma=0.01).exact
    targets, sources, weights = (
        random.permutation(2600)[:2450],
        random.permutation(2600)[:2400],
        random.normal(size=2400),
    )

    products = Products(exact, np.arange(2600), n_threads, lambda: None)
    sums, _ = products.multiply(targets, sources, weights, keep=False)

    np.testing.assert_allclose(sums, rbf_kernel(rows[targets], rows[sources], gamma=0.01) @ weights, atol=1e-11)


def awkward_rows(kind, n_columns):
    random, shape = np.random.default_rng(0), (700, n_columns)
    normal = random.normal(size=shape)
    return {
        "normal": normal,
        "heavy-tailed": random.standard_t(3, shape),
        "two-clusters": 0.1 * normal + 5 * (np.arange(700) % 2)[:, None],
        "nearly-equal": 1 + 1e-4 * normal,
        # Every product is the same number, so rounding errors pile up and do not cancel.
        "indicators": (random.random(shape) < 0.45) * 1.1,
        "two-constant-rows": np.ones(shape) * (np.arange(700) % 3 == 0)[:, None] * 1.1 - 0.3,
        "one-long-row": np.r_[normal[:1] * 20, (normal * (random.random(shape) < 0.05))[1:]],
    }[kind]


@pytest.mark.parametrize("n_columns", [2, 100, 400])
@pytest.mark.parametrize(
    "kind",
    [
        "normal",
        "heavy-tailed",
        "two-clusters",
        "nearly-equal",
        "indicators",
        "two-constant-rows",
        "one-long-row",
    ],
)
@pytest.mark.parametrize("kernel", ["rbf", "matern", "poly", "sigmoid"])
def test_float32_stays_within_the_bound_that_it_states(kernel, kind, n_columns):
    rows, random = awkward_rows(kind, n_columns), np.random.default_rng(1)
    everything, checked = np.arange(len(rows)), 0
    for gamma in np.array([0.01, 1, 30]) / n_columns:
        settings = KERNELS[kernel] | {"gamma": gamma}
        if (fast := matrices(rows, **settings).fast) is None:
            continue
        expected = oracles.kernel_matrix(rows[:200], rows, **settings)
        for sources, weights in [
            (everything, random.normal(size=700)),
            (everything, np.full(700, 0.1)),
            (everything[:1], np.array([1e4 / 3])),
        ]:
            sums, bound = fast.multiply(everything[:200], sources, weights)
            assert (np.abs(sums - expected[:, sources] @ weights) / bound).max() <= 1, f"gamma {gamma}"
            checked += 1
    assert checked


def test_sigma_is_the_width_of_a_gaussian():
    model = fit([[1, 2, 1]], task="novelty", nu=1, sigma=2)
    assert decide(model, [[0, 4, -1]]) - model.summary.b == pytest.approx([0.32465246735834974], rel=1e-14)
    assert model.summary.params["gamma"] == 1 / 8


@pytest.mark.parametrize("kernel", ["rbf", "matern", "poly", "sigmoid", "laplacian", "chi2"])
def test_the_default_gamma_suits_any_unit(kernel):
    rows, labels = problem({})
    small, large = (decide(fit(rows * k, labels, kernel=kernel, tol=1e-9), rows * k) for k in (1e-6, 1e6))
    np.testing.assert_allclose(small, large, atol=1e-6)


@pytest.mark.parametrize("kernel", ["chi2", "intersection"])
class TestHistogramKernels:
    def test_a_negative_value_is_refused_by_place(self, kernel):
        rows, labels = problem({})
        model, rows[4, 2] = fit(rows, labels, kernel=kernel), -0.5
        refusal = rf"Row 4, column 2 is -0\.5, but the {kernel} kernel takes no negative"
        with pytest.raises(InvalidData, match=refusal):
            fit(rows, labels, kernel=kernel)
        with pytest.raises(InvalidData, match=refusal):
            predict(model, rows)

    @pytest.mark.parametrize("scale", ["auto", "minmax", "maxabs"])
    def test_scaling_never_makes_a_value_negative(self, kernel, scale):
        rows, labels = problem({})
        rows = (rows + 1) * [1, 1, 1, 1, 1e6]
        model = fit(rows, labels, kernel=kernel, scale=scale)
        assert model.machines.vectors.min() >= 0
        assert model.machines.vectors.max() <= 1
        assert np.isfinite(decide(model, np.zeros((1, 5)))).all()


def test_a_query_that_overflows_is_refused_by_row():
    model = fit(*blobs(20), kernel="poly", degree=9)
    with pytest.raises(InvalidData, match="overflows on row 1"):
        predict(model, [[0, 0], [1e100, 1e100]])


@pytest.mark.parametrize("alphabet", ["猫犬鳥魚", "😀🙂𝒳𐍈", "абвг", "אבגד", "aA \0"])
def test_the_spectrum_kernel_works_in_any_script(alphabet):
    settings, letters = KERNELS["spectrum"] | {"tol": 1e-9}, str.maketrans("acgt", alphabet)
    (texts, labels), (queries, _) = problem(settings), problem(settings, seed=1)

    model = fit([text.translate(letters) for text in texts], labels, **settings)

    values = decide(model, [text.translate(letters) for text in queries])
    np.testing.assert_allclose(values, decide(fit(texts, labels, **settings), queries), atol=1e-6)


@pytest.fixture(scope="module")
def spectrum_model():
    return fit(*problem(KERNELS["spectrum"]), **KERNELS["spectrum"])


@given(st.lists(st.text("acgtx猫", min_size=3, max_size=30), min_size=1, max_size=5))
def test_unseen_kmers_count_towards_a_strings_length(spectrum_model, texts):
    kernel = oracles.kernel_matrix(texts, spectrum_model.support.table.column_at(0), **KERNELS["spectrum"])
    expected = kernel @ spectrum_model.machines.coefficients.toarray()[:, 0] + spectrum_model.summary.b
    np.testing.assert_allclose(decide(spectrum_model, texts), expected, atol=1e-12)


def test_short_and_empty_strings_are_learnt():
    texts = ["", "a", "ab", "abcdef"]
    assert predict(fit(texts, [0, 1, 0, 1], kernel="spectrum", C=10), texts) == [0, 1, 0, 1]


def test_composed_and_decomposed_accents_are_alike():
    model = fit(["été", "ete"], [1, 0], kernel="spectrum", degree=2)
    assert decide(model, [unicodedata.normalize("NFD", "été")]) == decide(model, ["été"])
