"""Summaries and results have typed attributes, and are still exactly their JSON."""

import json
import pickle
from typing import get_args

import orjson
import pytest
import safetensors.numpy

from svm_core.dataset import labelled
from svm_core.formats import files, native
from svm_core.model.summary import abridged
from svm_core.params import FileOptions, Params, TaskName, TrainingSettings
from svm_core.plots.kinds import KINDS
from svm_core.tasks import TASKS
from tests.svm_core.helpers import as_json, blobs, fit, problem, table
from tests.svm_core.write_model_files import FOLDER


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.svm")), ids=lambda path: path.stem)
def test_a_stored_summary_gains_and_loses_nothing(path):
    data = path.read_bytes()
    stored = json.loads(safetensors.numpy.load(data)["manifest"].tobytes())["summary"]
    assert files.loads(data).summary.model_dump() == {"importances": None} | abridged(stored)


def test_attributes_and_keys_agree_after_training_saving_and_pickling():
    model = fit(*blobs(60), search={"C": [1, 2]}, cv=3, decimal=",")
    for summary in model.summary, native.loads(native.dumps(model)).summary, pickle.loads(pickle.dumps(model.summary)):
        plain = summary.model_dump()
        assert plain == json.loads(summary.model_dump_json())
        validation, best = summary.metrics.validation, max(trial.score for trial in summary.search.results)
        assert validation.accuracy == summary.metrics["validation"]["accuracy"] == best
        assert validation.per_class["1"].support == 30
        assert validation.model_dump() == plain["metrics"]["validation"]
        assert summary.params.C == summary.params["C"] == summary.search.best["C"]
        assert (summary.params.decimal, summary.params.cv, summary.params.search) == (",", 3, None)
        assert summary.metrics.train.rmse is None
        assert plain["metrics"]["train"].keys() == {"accuracy", "balanced_accuracy"}
    with pytest.raises(AttributeError, match="kernal"):
        _ = model.summary.params.kernal


def test_a_prediction_is_typed_and_is_its_own_json():
    model = fit(*blobs(40))
    answer = model.predict(table([[1e6, 0.0]]), ["explanations"], top=1)
    assert (answer.classes, answer.probabilities, answer.warnings[0].code) == ([0, 1], None, "out_of_range")
    assert answer.explanations[0].rest == pytest.approx(model.summary.b[0])
    assert answer.model_dump() == orjson.loads(orjson.dumps(answer))


@pytest.mark.parametrize("name", get_args(TaskName))
def test_a_summary_keeps_every_metric_of_each_task(name):
    task, (rows, labels) = TASKS[name], problem({"task": name})
    model = fit(rows, labels, task=name, cv=2)
    dataset = labelled(model, table(rows), as_json(labels))
    report = task.report(dataset.targets, model.outcome(dataset.table))
    assert native.loads(native.dumps(model)).summary.metrics.validation.keys() == report.keys()
    assert report[task.headline] == model.summary.metrics.train[task.headline]
    assert set(task.plots) <= KINDS.keys()


def test_settings_part_into_params_and_file_options_and_remember_what_was_given():
    params, options = TrainingSettings(C=1, decimal=",").split()
    assert (params, options) == (Params(C=1), FileOptions(decimal=","))
    assert params.model_fields_set == {"C"}
    assert not Params.model_fields.keys() & FileOptions.model_fields.keys()
