"""What the plots say is true, and every kind of model can be drawn."""

from xml.etree import ElementTree

import numpy as np
import orjson
import pytest
from matplotlib.axes import Axes
from sklearn import metrics

from service.work.training import read_training
from svm_core.data.matrix import as_matrix
from svm_core.data.table import Table
from svm_core.errors import PlotNotFound
from svm_core.formats import native
from svm_core.plots import evidence, kinds, plane
from svm_core.plots.drawing import draw
from svm_core.plots.kinds import PlotOptions
from svm_core.solvers.certificate import History
from tests.integration.helpers import blobs

X, Y = blobs(90)
X3, Y3 = blobs(90, n_classes=3)
TEXTS = [f"{word} and some more words, number {row}" for row, word in enumerate(["good", "bad"] * 15)]
RECORDS = [{"job": "abc"[row % 3], "age": row, "born": f"2001-02-{row + 1:02}"} for row in range(24)]


def trained(features, labels=None, **settings):
    """As a server would find it on disk."""
    request = {"features": features, "labels": labels, **settings}
    training = read_training(orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY))
    model = training.run()
    side_file = evidence.dumps(evidence.of_training(model, training.dataset))
    return native.loads(native.dumps(model)), evidence.loads(side_file)


def words(model, found, name, **options):
    picture = ElementTree.fromstring(draw(model, found, name, "svg", PlotOptions(**options)))
    return [text.text for text in picture.iter("{http://www.w3.org/2000/svg}text")]


MODELS = {
    "threshold": (X[:, :2].tolist(), Y, {"probability": True, "threshold": "f1", "cv": 2}),
    "three classes": (X3, Y3, {"kernel": "linear", "multiclass": "ovr", "solver": "newton"}),
    "calibrated classes": (X3, Y3, {"kernel": "poly", "probability": True}),
    "forty classes": (np.arange(80.0)[:, None], np.arange(80) // 2, {"task": "classification"}),
    "histograms": (np.abs(X), Y, {"kernel": "chi2", "nu": 0.5}),
    "text": (TEXTS, [0, 1] * 15, {}),
    "text, rbf": (TEXTS, [0, 1] * 15, {"kernel": "rbf"}),
    "text, poly": (TEXTS, [0, 1] * 15, {"kernel": "poly"}),
    "sequences": (["acgtac", "ggctaat", "acgtt", "ggcta"], [0, 1, 0, 1], {"kernel": "spectrum"}),
    "records": (RECORDS, [True, False, False] * 8, {}),
    "two rows": ([[1.7e9, 5], [1.7e9 + 1, 5]], ["a", "b"], {"kernel": "linear", "C": "inf"}),
    "equal rows": ([[1, 1, 1]] * 4, [0, 1, 0, 1], {}),
    "huge values": (X * 1e90, Y, {}),
    "novelty": (X, None, {"task": "novelty"}),
    "linear novelty": (X + 5, None, {"task": "novelty", "kernel": "linear"}),
    "curve": (X[:, :1].tolist(), X[:, 1].tolist(), {"task": "regression"}),
    "no support": (X, X[:, 1].tolist(), {"task": "regression", "epsilon": 99}),
    "held-out regression": (X, X[:, 1].tolist(), {"task": "regression", "search": {"C": [1, 10]}}),
    "wide search": (X, Y, {"cv": 2, "search": {"C": [1, "inf"], "gamma": [1, "scale"], "scale": ["none", "minmax"]}}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", MODELS)
@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_listed_plot_can_be_drawn(case, whole):
    features, labels, settings = MODELS[case]
    model, found = trained(features, labels, **settings)
    for rows in (found, None) if whole else (found,):
        for plot in kinds.available(model.summary, rows is not None)[: None if whole else 1]:
            assert plot.title in words(model, rows, plot.name)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_the_shading_is_the_models_own_outcome_on_the_plane(kernel):
    model, found = trained(X3 * [1, 100, 1, 1] + 7, Y3, kernel=kernel, probability=True)
    positions = np.random.default_rng(0).normal(size=(20, 2))
    view = plane.projection(model, found.sample)
    points = view.middle + positions @ np.array([axis.direction for axis in view.axes])
    assert view.outcome(positions).probabilities == pytest.approx(model.outcome_of(as_matrix(points)).probabilities)


def test_a_slice_is_in_the_users_units_with_other_columns_at_their_mean():
    rows = X * [1, 100, 1, 1] + 7
    model, found = trained(rows, Y, scale="standard")
    queries = np.tile(rows.mean(axis=0), (len(rows), 1))
    queries[:, [3, 1]] = rows[:, [3, 1]]
    expected = model.outcome(Table(queries)).decision_values
    view = plane.of_columns(model, found.sample, ["x3", "x1"])
    assert view.positions(found.sample.matrix) == pytest.approx(rows[:, [3, 1]])
    assert view.outcome(rows[:, [3, 1]]).decision_values == pytest.approx(expected)


def test_a_linear_projection_puts_every_row_on_its_true_side():
    model, found = trained(TEXTS, [0, 1] * 15)
    view = plane.projection(model, found.sample)
    flattened = view.outcome(view.positions(found.sample.matrix))
    assert flattened.decision_values == pytest.approx(model.outcome_of(found.sample.matrix).decision_values)


def test_held_out_scores_match_scikit_learns():
    rows, labels = blobs(3000, seed=1)
    model, found = trained(X, Y, validation={"features": rows, "labels": labels})
    outcome, [curve] = model.outcome(Table(rows)), found.scores.curves
    auc = metrics.roc_auc_score(labels, outcome.scores)

    assert (
        np.array(found.scores.confusion)[:, :2].tolist()
        == metrics.confusion_matrix(labels, outcome.predictions).tolist()
    )
    assert curve.average_precision == pytest.approx(metrics.average_precision_score(labels, outcome.scores))
    assert len(curve.recall) < 900
    assert np.trapezoid(curve.recall, curve.false_alarms) == pytest.approx(auc, abs=1e-3)
    assert {f"1: {auc:.3f}", "The positive class, with its AUC. On 3,000 held-out rows."} < set(
        words(model, found, "roc")
    )


def test_the_sample_is_bounded_and_keeps_a_rare_class():
    rows, _ = blobs(30_000)
    model, found = trained(rows, (np.arange(30_000) < 20).astype(int), kernel="linear")
    assert len(found.sample.targets) < 2200
    assert np.count_nonzero(found.sample.targets) == 20
    assert found.sample.weights.sum() == pytest.approx(30_000, rel=0.1)
    assert "Estimated from a sample" in " ".join(words(model, found, "confusion"))


@pytest.mark.parametrize("solver", ["smo", "newton", "platt", "simplified"])
def test_every_solver_leaves_a_history_that_ends_at_its_certified_gap(solver):
    model, found = trained(X, Y, kernel="linear", solver=solver)
    steps, gaps = np.array(found.histories[0]).T
    assert (steps[-1], gaps[-1]) == (model.summary.fit.iterations, model.summary.fit.kkt_gap)
    assert (np.diff(steps) >= 0).all()
    assert gaps[0] > 0.01


def test_the_best_cell_of_a_grid_is_framed():
    model, found = trained(X, Y, kernel="rbf", cv=2, search={"C": [1e-9, 1], "gamma": [0.1]})
    best = model.summary.search["best"]["C"]
    assert f"The best is framed: C {best:g}, gamma 0.1." in " ".join(words(model, found, "search"))


def test_a_long_history_is_thinned_evenly():
    history = History()
    for step in range(10_000):
        history.note(step, 1.0)
    assert [step for step, _ in history] == list(range(0, 10_000, 32))


def test_labels_stay_text():
    labels = ["<script>", "=1+1", "$x^$", "_猫", "a\x01b"]
    records = [{"$a^$": row % 5, "</text>&": row * row % 11} for row in range(20)]
    model, found = trained(records, labels * 4, kernel="linear")
    shown = {*labels[:4], "a b"}
    assert shown | {"$a^$", "</text>&"} < set(words(model, found, "boundary"))
    assert shown < set(words(model, found, "confusion"))
    assert {"$a^$", "</text>&"} < set(words(model, found, "weights"))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_model_without_support_vectors_keeps_no_row_for_plots_either(task):
    labels, of_rows = (Y, "boundary") if task == "classification" else (X[:, 1].tolist(), "tube")
    model, found = trained(X, labels, task=task, support_vectors=False)
    assert found.sample.matrix.size == found.sample.targets.size == 0
    assert not (found.scores and found.scores.pairs)
    plots = kinds.available(model.summary, has_rows=True)
    scored = ["confusion", "roc", "precision-recall"] * (task == "classification")
    assert [plot.name for plot in plots] == [*scored, "importance", "weights", "convergence"]
    assert plots[0].title in words(model, found, plots[0].name)
    with pytest.raises(PlotNotFound, match="support_vectors false"):
        words(model, found, of_rows)
    given = trained(X, labels, task=task, kernel="linear")[1]
    assert "keeps no support vectors" in " ".join(words(model, given, of_rows))


def test_the_plane_of_a_model_without_support_vectors_is_the_whole_models():
    (whole, found), (lean, _) = (trained(X3 + 7, Y3, kernel="linear", support_vectors=kept) for kept in (True, False))
    positions = np.random.default_rng(0).normal(size=(20, 2))
    values = [plane.projection(model, found.sample).outcome(positions).decision_values for model in (whole, lean)]
    np.testing.assert_allclose(*values, atol=1e-9)


def test_with_class_weights_the_boundary_is_where_the_label_changes(monkeypatch):
    model, found = trained(X[:, :2].tolist(), Y, probability=True, class_weight={str(Y[1]): 4})
    levels = []
    monkeypatch.setattr(Axes, "contour", lambda self, xs, ys, heights, at, **look: levels.extend(at))
    words(model, found, "boundary")
    assert levels[0] == pytest.approx(0.2 if model.classes[1] == Y[1] else 0.8)
