"""The plots of importances and of one column's effect draw what the model says, in the user's terms."""

from dataclasses import replace

import numpy as np
import pytest

from svm_core.data.json_rows import table_from_rows
from svm_core.plots import effect, kinds, plane
from svm_core.plots.canvas import Canvas
from svm_core.plots.kinds import PlotOptions
from tests.service.test_plots import RECORDS, TEXTS, X3, Y3, trained, words

HOMES = [{"area": 1.1**row if row % 7 else None, "town": ["Ayr", "Bath", "Cork"][row % 3]} for row in range(60)]
PRICES = [10 + row + 20 * (row % 3 == 1) for row in range(60)]
ROBUST = {"task": "regression", "kernel": "matern", "scale": "robust", "target_scale": "log"}


def drawn(model, found, column):
    canvas = Canvas(model, found, PlotOptions(column=column))
    effect.paint(canvas)
    return canvas.figure.axes[0]


def mean_prediction(model, **cells):
    return model.outcome(table_from_rows([home | cells for home in HOMES])).predictions.mean()


@pytest.mark.parametrize("settings", [{"task": "regression", "kernel": "rbf"}, ROBUST])
def test_an_effect_is_the_mean_prediction_with_the_column_set(settings):
    model, found = trained(HOMES, PRICES, **settings)
    areas, means = drawn(model, found, "area").lines[0].get_xydata()[::25].T
    assert areas[0] == pytest.approx(1.1)
    assert means == pytest.approx([mean_prediction(model, area=area) for area in areas.tolist()])

    axes = drawn(model, found, "town")
    towns = [label.get_text() for label in axes.get_yticklabels()]
    assert towns[0] == "Bath"
    assert axes.lines[0].get_xdata() == pytest.approx([mean_prediction(model, town=town) for town in towns])


def test_a_slice_of_robustly_scaled_numbers_is_in_the_users_units():
    model, found = trained(HOMES, PRICES, **ROBUST)
    areas = plane.of_columns(model, found.sample, ["area"]).positions(found.sample.matrix)[1:7, 0]
    assert areas == pytest.approx(1.1 ** np.arange(1, 7))
    assert any("within a factor of" in text for text in words(model, found, "tube", x="area"))


@pytest.mark.slow
def test_dates_words_and_classes_are_named():
    assert "2001-Feb" in words(*trained(RECORDS, [True, False, False] * 8), "effect", column="born")
    assert {"good", "bad"} <= set(words(*trained(TEXTS, [0, 1] * 15), "effect"))
    assert {"0", "1", "2", "probability"} <= set(words(*trained(X3, Y3, probability=True), "effect"))


def test_a_date_in_the_year_9999_is_drawn():
    records = [record | {"born": f"9999-12-{1 + row:02}"} if row % 2 else record for row, record in enumerate(RECORDS)]
    assert "8000" in words(*trained(records, [0, 1] * 12), "effect", column="born")


@pytest.mark.slow
def test_a_model_with_regions_has_every_plot():
    model, found = trained(np.tile(X3, 2), Y3, kernel="rbf", regions=2)
    for plot in kinds.available(model.summary, has_rows=True):
        assert plot.title in words(model, found, plot.name)


def test_a_model_without_importances_has_them_worked_out_from_its_support_vectors():
    rows = np.random.default_rng(0).normal(size=(150, 3))
    model, _ = trained(rows, (rows[:, 2] > 0).tolist())
    model = replace(model, summary=model.summary.model_copy(update={"importances": None}))
    shown = words(model, None, "importance")
    assert next(text for text in shown if text.startswith("x")) == "x2"
    assert "support vectors" in " ".join(shown)
    assert "x2" in words(model, None, "effect")
