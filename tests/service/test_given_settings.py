"""A default may be chosen from the data, so training must know a given `C` of 1 from one that was left out."""

import pickle

import orjson
import pytest

from service.cli.arguments import as_keywords
from service.forms import DataFile, Form
from service.http.console.fields import setting_fields
from service.work.training import check_training
from svm_core.errors import InvalidSetting
from svm_core.params import Params, TrainingSettings, parse_settings


@pytest.mark.parametrize("given", [{}, {"C": 1}, {"loss": "hinge"}])
def test_each_way_to_training_keeps_what_was_given(given, tmp_path):
    (path := tmp_path / "rows.csv").write_text("x,y\n0.5,a\n0.2,a\n3.1,b\n")
    form = Form([(name, str(value)) for name, value in (given | {"target": "y"}).items()], DataFile(path))
    for payload in form, orjson.dumps({"features": [[0.5], [3.1]], "labels": ["a", "b"]} | given):
        [(_, params)] = pickle.loads(check_training(payload, 10).parsed).candidates
        assert params.leaves_open("C") == ("C" not in given)
        assert params.loss == given.get("loss", "squared_hinge")
    assert as_keywords(TrainingSettings, {"C": None, "loss": None} | given) == given


def test_the_console_offers_the_textbook_loss_as_a_choice():
    fields = setting_fields()
    assert (fields["loss"].default, fields["loss"].choices) == ("auto", ["hinge", "squared_hinge"])
    assert fields["additive"].choices == ["auto", "true", "false"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"column_weights": {"a": -1}}, "greater than or equal to 0"),
        ({"column_weights": {"a": True}}, "a number"),
        ({"column_weights": "learn", "task": "novelty"}, "novelty has none"),
        ({"additive": True, "kernel": "spectrum"}, "no columns to weigh"),
        ({"regions": 0}, "greater than or equal to 1"),
        ({"regions": True}, "be a number"),
        ({"regions": 4, "support_vectors": False}, "only one w and b"),
        ({"scale": "robust", "kernel": "chi2"}, "negative values"),
        ({"target_scale": "log"}, "setting of regression"),
        ({"time_budget": 5}, "is for search 'auto'"),
    ],
)
def test_settings_that_cannot_hold_are_refused(settings, message):
    with pytest.raises(InvalidSetting, match=message):
        parse_settings(Params, settings)
