"""`scale: "robust"`, against ranks that SciPy counts on every row."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from svm_core.data.json_rows import table_from_rows
from svm_core.data.table import Table
from svm_core.dataset import make_dataset
from svm_core.errors import InvalidSetting
from svm_core.features import fit_features
from svm_core.features.robust import fit_robust
from svm_core.params import Params
from svm_core.plots import plane
from svm_core.plots.evidence import Sample
from tests.svm_core.helpers import fit, predict

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "normal": RANDOM.normal(5, 2, 500),
    "skewed": RANDOM.lognormal(0, 2, 500),
    "mostly zero": RANDOM.exponential(1, 500) * (RANDOM.random(500) < 0.2),
    "counts": RANDOM.poisson(2, 500).astype(float),
    "outlier": np.append(RANDOM.normal(size=499), 1e9),
    "far from zero": 1e15 + RANDOM.integers(0, 1000, 500),
    "gappy": np.where(RANDOM.random(500) < 0.3, np.nan, RANDOM.gamma(2, size=500)),
}
TABLE = np.column_stack(list(COLUMNS.values()))


def fitted(cells, weights=None):
    return fit_robust(cells, np.ones(cells.shape[0]) if weights is None else weights, "rbf")


def by_definition(column):
    known = column[~np.isnan(column)]
    column = np.where(np.isnan(column), np.median(known), column)
    ranks = stats.percentileofscore(known, column, kind="mean") / 100
    clipped = np.arcsinh((column - np.median(known)) / (1.5 * known.std()))
    return stats.zscore(ranks * 12**0.5 + clipped / clipped.std())


@pytest.mark.parametrize("name", COLUMNS)
def test_a_number_is_half_its_rank_and_half_its_clipped_value(name):
    cells = COLUMNS[name][:, None]
    scaled = fitted(cells).apply(cells, has_gaps=True)[:, 0]
    assert (scaled.mean(), scaled.std()) == pytest.approx((0, 1), abs=1e-9)
    # The knots place a rank within 1/63, and the ranks' half has a deviation of 1 in a sum whose own is at least 1.
    assert scaled == pytest.approx(by_definition(cells[:, 0]), abs=12**0.5 / 63)


def test_two_values_become_0_and_1_and_one_value_0():
    cells = np.array([[-3.3, 7, np.nan], [0.1, 7, np.nan], [0.1, 7, np.nan], [np.nan, 7, np.nan]])
    assert fitted(cells).apply(cells, has_gaps=True).tolist() == [
        [0, 0, 0, 0, 1],
        [1, 0, 0, 0, 1],
        [1, 0, 0, 0, 1],
        [1, 0, 0, 1, 1],
    ]


def test_weights_are_copies_and_order_does_not_matter():
    random = np.random.default_rng(1)
    counts, shares, order = random.integers(0, 4, 500), random.random(500), random.permutation(500)

    def answers(cells, weights=None):
        return fitted(cells, weights).apply(TABLE, has_gaps=True).tolist()

    assert answers(TABLE, counts * 1.0) == answers(np.repeat(TABLE, counts, axis=0))
    assert answers(TABLE, shares) == answers(TABLE[order], shares[order])


def test_a_gap_in_a_row_that_does_not_count_earns_no_flag():
    assert not len(fitted(np.array([[1], [2], [3], [np.nan]]), np.array([1.0, 1, 1, 0])).flagged)


@pytest.mark.parametrize("column", range(len(COLUMNS)))
def test_the_curve_rises_beyond_the_training_range_and_can_be_undone(column):
    scaling, (low, high) = fitted(TABLE), np.nanpercentile(TABLE[:, column], [0, 100])
    far = (high - low) * np.array([0.01, 1, 1e3, 1e40])
    values = np.concatenate([low - far[::-1], np.linspace(low, high, 200), high + far])
    scaled = scaling.scaled(column, values)
    assert (np.diff(scaled) > 0).all()
    assert scaling.unscaled(column, scaled) == pytest.approx(values, rel=1e-9, abs=1e-9 * (high - low))


@given(st.lists(st.floats(-1e100, 1e100) | st.just(np.nan), min_size=1, max_size=12), st.data())
def test_any_column_gives_finite_values_in_order(cells, data):
    weights = data.draw(st.lists(st.floats(1e-100, 1e100), min_size=len(cells), max_size=len(cells)))
    values = np.sort(np.append(np.nan_to_num(cells), [-1e100, 1e100]))
    scaled = fitted(np.array(cells)[:, None], np.array(weights)).scaled(0, values)
    assert np.isfinite(scaled).all()
    assert (np.diff(scaled) >= 0).all()


def test_sparse_rows_are_scaled_as_dense_ones_unless_too_many_zeros_would_be_filled_in():
    rows = sparse.random_array((60, 300), density=0.03, rng=0, format="csr")
    assert fitted(rows).apply(rows).tolist() == fitted(rows.toarray()).apply(rows.toarray()).tolist()
    with pytest.raises(InvalidSetting, match=r"8,000 rows of 8,000 columns\. Use 'maxabs'"):
        fitted(sparse.eye_array(8000, format="csr"))


def test_each_feature_has_an_owner_and_a_group():
    rows = [
        {
            "colour": "rgb"[row % 3],
            "size": row * 7 % 11 if row % 5 else None,
            "day": f"2024-01-{1 + row % 20:02}T{row % 7:02}:00",
            "note": ["ab", "cd"][row % 2],
            "age": row * 3 % 13,
        }
        for row in range(40)
    ]
    params = Params(scale="robust", kernel="rbf", types={"note": "text"})
    features, matrix, _ = fit_features(make_dataset(table_from_rows(rows), [0, 0, 1, 1] * 10, None, params), params)
    n_terms = len(features.encoders[3].terms)
    assert features.owners.tolist() == [1, 2, 4, 1, 0, 0, 0, 2, 2, 2, 2] + [3] * n_terms
    assert features.groups.tolist() == [0, 1, 2, 3, 4, 4, 4, 5, 5, 6, 6] + [7] * n_terms
    assert matrix[:, [3]].toarray()[:, 0].tolist() == [row % 5 == 0 for row in range(40)]
    assert features.origin(3) == (1, "empty")


def test_plain_numbers_each_own_one_feature():
    params = Params(kernel="rbf")
    features = fit_features(make_dataset(Table(TABLE[:, :3].copy()), [0, 1] * 250, None, params), params).features
    assert features.owners.tolist() == features.groups.tolist() == [0, 1, 2]


def test_a_plot_along_a_column_is_in_its_own_units():
    rows = COLUMNS["skewed"][:80, None].copy()
    model = fit(rows, np.sqrt(rows[:, 0]), task="regression", scale="robust", target_scale="log")
    matrix, others = model.features.apply(Table(rows)), np.array([[-1], [0.5], [3], [5000]])
    view = plane.of_columns(model, Sample(matrix, np.zeros(80), np.ones(80)), [None])
    assert view.positions(matrix) == pytest.approx(rows)
    assert view.outcome(others).predictions == pytest.approx(predict(model, others))
