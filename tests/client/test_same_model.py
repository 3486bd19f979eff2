"""The library, the command and the server give the same model from the same table and seed."""

import csv
import io
import subprocess

import numpy as np
import pandas as pd
import pytest

import svm_core
from svm_client import Plot
from tests.integration.server import SVM

SETTINGS = {"target": "churn", "cv": 3, "probability": True, "seed": 7}

pytestmark = pytest.mark.filterwarnings("ignore::svm_core.SvmWarning", "ignore::svm_client.SvmWarning")


@pytest.fixture(scope="module")
def table():
    rng, count = np.random.default_rng(0), 80
    spend, plan = rng.normal(50, 10, count).round(2), rng.choice(["basic", "plus", "max"], count)
    columns = {
        "id": [f"c{number:05}" for number in rng.permutation(10_000)[:count]],
        "spend": spend,
        "plan": plan,
        "calls": np.where(rng.random(count) < 0.1, np.nan, rng.integers(0, 9, count)),
        "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, count), "D"),
        "churn": 1 * (spend + 15 * (plan == "basic") + rng.normal(0, 5, count) > 55),
    }
    return pd.DataFrame(columns)


def described(model):
    """All but how long it took."""
    summary = model.summary.model_dump(mode="json")
    return summary | {"fit": summary["fit"] | {"seconds": None}}


def test_a_frame_a_file_and_the_client_give_one_model(client, server, table, tmp_path):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    model = svm_core.train(table, **SETTINGS)
    assert described(svm_core.train(path, **SETTINGS)) == described(model)
    assert described(svm_core.train(table, **SETTINGS | {"seed": 8})) != described(model)
    for rows in table, path:
        info = client.train(rows, **SETTINGS)
        assert described(svm_core.load(client.download(info, tmp_path / "served.svm"))) == described(model)

    found = model.predict_table(table, keep=["id"])
    pd.testing.assert_frame_equal(found, client.predict_table(info, table, keep=["id"]))
    assert model.evaluate(table).model_dump() == client.evaluate(info, table)
    request = {"files": {"file": path.read_bytes()}, "data": {"model_id": info.id, "keep": "id"}}
    answer = server.client.post("/predict", headers={"Accept": "text/csv"}, **request)
    assert next(csv.reader(io.StringIO(answer.text))) == list(found)


def test_labels_that_are_given_apart_keep_their_spellings_in_both(client, table):
    rows, labels = table[["spend", "plan"]], np.array(["Spam", "spam"])[table["churn"]]
    assert client.train(rows, labels=labels).classes == svm_core.train(rows, labels=labels).summary.classes
    assert svm_core.train(rows, labels=labels).summary.classes == ["Spam", "spam"]


@pytest.mark.parametrize("settings", [{"task": "regression", "target": "spend"}, {"task": "novelty"}])
def test_the_other_tasks_get_the_same_table(client, table, settings):
    expected = client.predict_table(client.train(table, **settings), table)
    pd.testing.assert_frame_equal(svm_core.train(table, **settings).predict_table(table), expected)


def test_both_name_the_column_of_a_warning(client):
    rows, labels = [{"a": "red"}, {"a": "blue"}] * 3, [0, 1] * 3
    with pytest.warns(UserWarning, match="Column 'a': A category") as served:
        client.predict(client.train(rows, labels=labels), [{"a": "teal"}])
    with pytest.warns(UserWarning, match="Column 'a': A category") as local:
        svm_core.train(rows, labels=labels).predict([{"a": "teal"}])
    assert vars(served[0].message) == vars(local[0].message)


def test_the_clients_files_keep_their_permissions_and_their_format(tmp_path):
    (path := tmp_path / "roc.svg").touch(0o600)
    Plot("svg", b"<svg/>").save(path)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"<svg/>", 0o600)
    with pytest.raises(ValueError, match="format='png'"):
        Plot("svg", b"<svg/>").save(tmp_path / "roc.png")


@pytest.mark.slow
def test_the_command_gives_that_model_too(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    flags = [f"--{name}={str(value).lower()}" for name, value in SETTINGS.items()]
    subprocess.run([SVM, "train", "table.csv", *flags, "-o", "m.svm"], cwd=tmp_path, check=True)
    assert described(svm_core.load(tmp_path / "m.svm")) == described(svm_core.train(table, **SETTINGS))
