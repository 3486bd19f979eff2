"""Models with regions, against scikit-learn and against the conditions of each local optimum, worked out in NumPy."""

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.spatial.distance import cdist
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from svm_core.data.targets import Targets
from svm_core.errors import CannotExport, InvalidModelFile, InvalidSetting
from svm_core.fitting import models
from svm_core.fitting.regions.basis import Basis
from svm_core.fitting.regions.dividing import divide
from svm_core.fitting.regions.local import Terms, fit_region
from svm_core.fitting.regions.solving import Solver
from svm_core.fitting.regions.trend import fit_trend
from svm_core.formats import native
from svm_core.formats.libsvm import exporting
from svm_core.model import regions
from svm_core.model.support_vectors import support_page
from svm_core.runtime.progress import Monitor
from svm_core.selection import train
from tests.svm_core.helpers import blobs, decide, fit, predict, probabilities, table
from tests.svm_core.test_onnx_format import assert_agrees
from tests.svm_core.test_workers import Pickling, job

PLAIN = {"kernel": "rbf", "gamma": 0.7, "scale": "none", "regions": 4, "tol": 1e-6}


def waves(n_rows, n_classes, seed=0):
    """Classes lie in bands, so that a region lacks some. Without classes, the targets are measurements."""
    random = np.random.default_rng(seed)
    rows = random.uniform(-1, 1, (n_rows, 3)) * [4, 1, 1]
    heights = rows[:, 0] + np.sin(3 * rows[:, 1]) + random.normal(0, 0.3, n_rows)
    return rows, np.digitize(heights, np.linspace(-4, 4, n_classes + 1)[1:-1]) if n_classes else 10 * heights


@pytest.fixture
def members(monkeypatch):
    """The training rows of each region of the last fit."""
    found, original = [], Solver.division

    def spy(solver, *others):
        division = original(solver, *others)
        found[:] = [solver.distinct.rows[places] for places in division.members]
        return division

    monkeypatch.setattr(Solver, "division", spy)
    return found


def trend_values(machines, rows):
    if (trend := machines.trend) is None:
        return np.zeros((len(rows), len(machines.b)))
    curves, outputs = trend.curves, rows @ trend.w[: rows.shape[1]] + trend.b
    for column, start, stop in zip(curves.columns, curves.starts, curves.starts[1:], strict=False):
        for output, heights in zip(outputs.T, trend.w[rows.shape[1] :][start:stop].T, strict=True):
            output += np.interp(rows[:, column], curves.knots[start:stop], heights)
    return (outputs[:, machines.sides[:, 1]] - outputs[:, machines.sides[:, 0]]) / 2 if machines.pairwise else outputs


@pytest.mark.parametrize("additive", [False, True])
@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (0, {"task": "regression", "epsilon": 2, "scale_target": False}),
        (0, {"task": "regression", "epsilon": 2, "scale_target": True, "loss": "squared_hinge"}),
        (2, {"class_weight": {"1": 3}}),
        (4, {"multiclass": "ovr", "loss": "squared_hinge"}),
        (12, {}),
    ],
)
def test_each_local_svm_is_optimal_and_answers_for_its_region(n_classes, settings, additive, members):
    (rows, targets), weights = waves(400, n_classes), np.arange(400) % 3 + 1.0
    model = fit(rows, targets, weights, additive=additive, **PLAIN | settings)
    machines, count = model.machines, len(model.machines.b)
    assert (model.summary.params.regions, model.summary.params.additive) == (4, additive)
    assert 0 < model.summary.fit.kkt_gap <= 1e-6
    betas = np.zeros((400, 4 * count))
    betas[model.support.rows] = machines.coefficients.toarray()
    values = np.exp(-0.7 * cdist(rows, rows, "sqeuclidean")) @ betas + (machines.local_b + machines.b).ravel()
    values += np.tile(trend_values(machines, rows), 4)
    homes = machines.partition.regions_of(rows)
    assert machines.values(rows) == pytest.approx(values.reshape(400, 4, count)[np.arange(400), homes], abs=1e-8)
    costs = weights * np.where(targets == 1, 3 if "class_weight" in settings else 1, 1)
    for column, (beta, value) in enumerate(zip(betas.T, values.T, strict=True)):
        region, (negative, positive) = column // count, machines.sides[column % count]
        own = np.isin(np.arange(400), members[region]) & ((negative < 0) | np.isin(targets, [negative, positive]))
        assert np.isin(np.flatnonzero(homes == region), members[region]).all()
        assert beta.sum() == pytest.approx(0, abs=1e-8)
        assert not beta[~own].any()
        signs = np.where(targets == positive, 1, -1) if n_classes else np.sign(targets - value)
        shortfalls = (1 - signs * value if n_classes else np.abs(targets - value) - 2)[own]
        shares = (signs * beta / costs)[own]
        if "loss" in settings:
            assert shares == pytest.approx(2 * np.maximum(shortfalls, 0), abs=1e-4)
        else:
            assert (shortfalls[shares < 1 - 1e-9] < 1e-5).all()
            assert (shortfalls[shares > 0] > -1e-5).all()
            assert ((shares >= 0) & (shares <= 1 + 1e-9)).all()
    for vector in support_page(model, 0, 400):
        columns = np.array(vector.regions) * count + vector.machines
        assert np.multiply(vector.alpha, vector.sign) == pytest.approx(betas[vector.row, columns])
        own = values[vector.row, columns]
        slacks = 1 - own * vector.sign if n_classes else np.abs(vector.label - own) - 2
        assert vector.slack == pytest.approx(np.maximum(slacks, 0), abs=1e-4)
    assert model.summary.metrics.train == model.task.metrics(*_truth(model, rows, targets, weights))


def _truth(model, rows, targets, weights):
    return Targets(targets, weights), model.outcome(table(rows)).predictions


def test_a_region_is_scikit_learns_svm_of_its_rows_and_one_class_lies_at_the_margin(members):
    (rows, labels), new = waves(600, 2), waves(200, 2, seed=1)[0]
    model = fit(rows, labels, **PLAIN | {"regions": 6})
    homes, values = model.machines.partition.regions_of(new), decide(model, new)
    assert {len(set(labels[own])) for own in members} == {1, 2}
    for region, own in enumerate(members):
        expected = 2 * labels[own[0]] - 1
        if len(set(labels[own])) == 2:
            expected = SVC(gamma=0.7, tol=1e-7).fit(rows[own], labels[own]).decision_function(new[homes == region])
        assert values[homes == region] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("epsilon", [None, 0.3])
def test_the_trend_reaches_the_optimum_of_a_general_optimiser(epsilon, monkeypatch):
    rows, heights = waves(300, 0)
    rows[:, 2], weights = rows[:, 2] > 0, np.arange(300) % 3 + 1.0
    targets, everyone = np.sign(heights) if epsilon is None else heights / 20, np.arange(300)
    basis = Basis.of(rows, everyone, targets[:, None], np.arange(3))
    monkeypatch.setattr(Basis, "likeliest", lambda *_: (0.2 * np.eye(len(basis.used)), 0.5))
    found = fit_trend(basis, rows, everyone, targets[:, None], weights, epsilon, 1e-7, Monitor())
    terms = basis.curves.basis(rows)[:, basis.used].toarray()

    def primal(plane):
        values = terms @ plane[:-1] + plane[-1]
        slacks = np.maximum(1 - targets * values if epsilon is None else np.abs(targets - values) - epsilon, 0)
        return plane[:-1] @ plane[:-1] / 0.4 + weights @ slacks**2

    best = optimize.minimize(primal, np.zeros(terms.shape[1] + 1))
    assert found.reports["objective"] == pytest.approx(best.fun, rel=1e-6)
    assert found.trend.values(rows)[:, 0] == pytest.approx(terms @ best.x[:-1] + best.x[-1], abs=1e-3)


def test_the_trend_finds_the_effect_of_single_values():
    random = np.random.default_rng(0)
    days, effects = random.integers(100, size=6000), random.normal(size=100)
    rows = np.column_stack([days, random.normal(size=6000)])
    model = fit(rows, effects[days] + random.normal(0, 0.3, 6000), task="regression", regions=8, additive=True)
    assert predict(model, np.column_stack([np.arange(100), np.zeros(100)])) == pytest.approx(effects, abs=0.25)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("count", [2, 7, 64])
def test_regions_are_even_and_a_row_finds_its_own_in_any_batch(count, form):
    points = np.random.default_rng(count).normal(size=(640, 4)).round(1)
    partition, members = divide(form(points).__getitem__, len(points), count, 0.5, Monitor())
    homes = partition.regions_of(form(points))
    assert np.bincount(homes) == pytest.approx(np.full(count, 640 / count), abs=2)
    assert all(len(own) <= 1.5 * np.sum(homes == region) for region, own in enumerate(members))
    assert all(row in members[home] for row, home in enumerate(homes))
    assert [partition.regions_of(points[row : row + 1])[0] for row in range(640)] == homes.tolist()


@pytest.mark.parametrize("additive", [False, True])
@pytest.mark.parametrize("n_points", [1, 3])
def test_rows_that_coincide_make_fewer_regions(n_points, additive):
    rows, labels = np.arange(60.0)[:, None] % n_points, np.arange(60) // 3 % 4 == 0
    model = native.loads(native.dumps(fit(rows, labels, additive=additive, **PLAIN | {"regions": 50})))
    assert model.summary.params.regions == n_points
    assert not any(predict(model, rows))


@pytest.mark.parametrize("kernel", ["matern", "laplacian", "chi2"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_every_kernel_of_distances_is_about_as_right_as_one_svm(kernel, form):
    (rows, labels), (new, truth) = waves(500, 3), waves(500, 3, seed=1)
    errors = [
        np.mean(predict(fit(form(rows + 4), labels, kernel=kernel, C=10, regions=count), form(new + 4)) != truth)
        for count in (1, 5)
    ]
    assert errors[1] < errors[0] + 0.02


@pytest.mark.parametrize("settings", [{}, {"multiclass": "ovr"}])
def test_probabilities_come_from_held_out_values(settings):
    (rows, labels), (new, truth) = waves(600, 3), waves(600, 3, seed=1)
    settings = PLAIN | settings | {"probability": True, "additive": True, "tol": 1e-3}
    oracle = CalibratedClassifierCV(SVC(gamma=0.7), ensemble=False).fit(rows, labels).predict_proba(new)
    assert log_loss(truth, probabilities(fit(rows, labels, **settings), new)) < 1.1 * log_loss(truth, oracle)
    noise = np.random.default_rng(0).permutation(labels)
    learned_by_heart = fit(rows, noise, **settings | {"gamma": 100, "C": 100})
    assert probabilities(learned_by_heart, rows).max() < 0.7


def test_a_class_of_one_row_has_probabilities():
    rows, labels = blobs(90)
    labels[0] = 2
    chances = probabilities(fit(rows, labels, probability=True, additive=True, **PLAIN), rows)
    assert chances.sum(axis=1) == pytest.approx(1)
    assert chances[:, 2].argmax() == 0


def test_folds_a_search_and_a_threshold():
    rows, labels = waves(300, 2)
    model = fit(rows, labels, kernel="rbf", regions=3, search={"C": [1e-4, 3]}, threshold="f1", cv=3)
    assert model.summary.search.best == {"C": 3}
    assert model.summary.params.regions == 3
    assert 0.9 < model.summary.metrics.validation.accuracy < 1


def test_an_explanation_lists_the_vectors_of_the_rows_region(members):
    rows, targets = waves(200, 0)
    model = fit(rows, targets, task="regression", **PLAIN)
    homes = model.machines.partition.regions_of(rows[:9])
    for home, one in zip(homes, model.predict(table(rows[:9]), ["explanations"], top=200).explanations, strict=True):
        assert {part["row"] for part in one["contributions"]} <= set(members[home])
        assert one["rest"] == pytest.approx(model.machines.local_b[home, 0] + model.summary.b[0])


def test_each_region_is_a_task_that_gets_only_its_rows():
    (rows, labels), workers, progress = waves(300, 3), Pickling(), []
    dataset, params = job(rows, labels, regions=5, additive=True, probability=True, tol=1e-3)
    model = train(dataset, params, workers=workers, on_progress=progress.append)
    assert workers.tasks == {fit_region: 30}
    assert set(workers.sent) == {Terms}
    assert np.array_equal(probabilities(model, rows), probabilities(train(dataset, params, n_threads=2), rows))
    assert progress == sorted(progress)
    assert progress[-1] == pytest.approx(1)


def test_it_can_be_cancelled_between_regions():
    def cancel(done):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(*waves(300, 2), on_progress=cancel, n_threads=2, **PLAIN)


@pytest.fixture(scope="module")
def model():
    return fit(*waves(200, 3), additive=True, **PLAIN)


def test_a_long_batch_is_answered_in_its_own_order_with_room_for_one_region(model, monkeypatch):
    new, loaded = waves(300, 3, seed=1)[0], native.loads(native.dumps(model))
    expected = np.concatenate([decide(model, row[None]) for row in new])
    monkeypatch.setattr(regions, "_SORTED_RUN", 64)
    monkeypatch.setattr(regions, "_MOST_READY", 1)
    assert decide(loaded, new) == pytest.approx(expected, abs=1e-9)


def test_support_vectors_are_kept_as_they_were_sent_when_they_are_taken_in_runs(monkeypatch):
    monkeypatch.setattr(models, "_ROWS_IN_A_RUN", 7)
    rows, labels = waves(100, 2)
    support = fit(rows, labels, **PLAIN).support
    assert np.array_equal(support.table.cells, rows[support.rows])


def test_the_file_keeps_the_answers(model):
    new, loaded = waves(50, 3, seed=1)[0], native.loads(native.dumps(model))
    assert np.array_equal(decide(loaded, new), decide(model, new))
    assert support_page(loaded, 0, 9) == support_page(model, 0, 9)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("regions.children", lambda children: np.where(children == 1, 0, children)),
        ("regions.children", lambda children: np.where(children == -1, -5, children)),
        ("regions.children", lambda children: children[::-1]),
        ("regions.planes", lambda planes: planes[:, 1:]),
        ("regions.planes", lambda planes: planes * np.nan),
        ("regions.b", np.transpose),
        ("trend.w", lambda w: w[1:]),
        ("trend.b", lambda b: b[1:]),
        ("trend.columns", lambda columns: columns + 1),
    ],
)
def test_a_file_with_inconsistent_regions_is_refused(model, name, spoil, monkeypatch):
    store = native.regions.store_regions

    def spoiling(machines, arrays):
        store(machines, arrays)
        arrays[name] = spoil(arrays[name])

    monkeypatch.setattr(native.regions, "store_regions", spoiling)
    with pytest.raises(InvalidModelFile, match="inconsistent"):
        native.loads(native.dumps(model))


@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (0, {"task": "regression", "kernel": "laplacian", "regions": 5}),
        (0, {"task": "regression", "epsilon": 1000, "additive": True}),
        (2, {"kernel": "matern", "column_weights": "learn", "additive": True, "probability": True}),
        (6, {"additive": True, "regions": 7}),
        (3, {"additive": True, "multiclass": "ovr"}),
    ],
)
def test_onnx_sends_each_row_to_the_same_region(n_classes, settings):
    model = fit(*waves(200, n_classes), **PLAIN | settings)
    for rows in (waves(200, 2)[0], waves(1, 2, seed=1)[0]):
        assert_agrees(model, rows)


def test_libsvm_names_the_setting_that_it_can_hold(model):
    with pytest.raises(CannotExport, match="regions 1"):
        exporting.dumps(model)


@pytest.mark.parametrize(
    "settings",
    [{"nu": 0.5}, {"task": "novelty"}, {"C": "inf"}, {"solver": "platt"}, {"kernel": "linear"}, {"kernel": "poly"}],
)
def test_what_makes_no_sense_is_refused(settings):
    with pytest.raises(InvalidSetting, match="regions"):
        fit(*blobs(20), regions=2, **settings)
