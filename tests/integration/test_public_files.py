"""Public data sets, posted as the files that they come in, with next to no settings."""

import gzip
import io
import json

import numpy as np
import pytest

from tests.integration.helpers import ask, train_file, upload

pytestmark = pytest.mark.slow

# The target, and an accuracy within about a point of a hand-built scikit-learn pipeline's.
CROSS_VALIDATED = {
    "tables/titanic_train.csv": ("Survived", 0.81),
    "tables/penguins.csv": ("species", 0.98),
    "tables/bank-additional.csv": ("y", 0.90),
    "tables/winequality-red.csv": ("quality", 0.61),
    "tables/breast-cancer-wisconsin.data": ("x10", 0.955),
    "text/SMSSpamCollection": ("x0", 0.988),
    "text/spamassassin.jsonl.gz": ("label", 0.985),
    "text/waimai_10k.csv": ("label", 0.895),
}
# The target, where one is needed, and the number of rows.
OTHERS = {
    "tables/Raisin_Dataset.xlsx": ("Class", 900),
    "tables/adult.test.gz": (None, 16_281),
    "tables/penguins_raw.csv": ("Species", 344),
    "text/SMSSpamCollection": ("x0", 5574),
    "tutorial/ex6data1.csv": ("y", 51),
    "tutorial/ex6data2.csv": ("y", 863),
    "tutorial/ex6data3.csv": ("y", 211),
    "tutorial/ex6data3_val.csv": ("y", 200),
    "tutorial/heart_scale": (None, 270),
    "tutorial/platt48.txt": (None, 48),
    "tutorial/spam.npz": (None, 4000),
    "tutorial/svmguide1": (None, 3089),
    "tutorial/svmguide1.t": (None, 4000),
    "tutorial/testSet.txt": (None, 100),
    "tutorial/testSetRBF.txt": (None, 100),
    "tutorial/testSetRBF2.txt": (None, 100),
}


@pytest.fixture
def read(shared_data):
    return lambda name: (shared_data / name).read_bytes()


def evaluate(client, model, content):
    response = upload(client, f"/models/{model['id']}/evaluate", content)
    assert response.status_code == 200, response.text
    return response.json()


@pytest.mark.parametrize("name", CROSS_VALIDATED)
def test_the_defaults_match_a_hand_built_pipeline(client, read, name):
    target, accuracy = CROSS_VALIDATED[name]
    model = train_file(client, read(name), target=target, cv=5)
    assert model["metrics"]["validation"]["accuracy"] >= accuracy


@pytest.mark.parametrize("name", OTHERS)
def test_a_file_trains_and_predicts_as_it_is(client, read, name):
    target, n_rows = OTHERS[name]
    model = train_file(client, read(name), target=target or "")
    assert model["n_rows"] == len(ask(client, model, read(name))["predictions"]) == n_rows
    assert evaluate(client, model, read(name))["accuracy"] == model["metrics"]["train"]["accuracy"]


def test_adult_scores_on_its_test_file_as_it_would_without_the_full_stops(client, read):
    model, test_file = train_file(client, read("tables/adult.data.gz")), read("tables/adult.test.gz")

    metrics = evaluate(client, model, test_file)

    respelt = evaluate(client, model, gzip.decompress(test_file).replace(b"K.", b"K"))
    assert metrics["confusion_matrix"] == respelt["confusion_matrix"]
    assert "joined_spellings" in [warning["code"] for warning in metrics["warnings"]]
    assert metrics["n_rows"] == 16_281
    assert metrics["accuracy"] >= 0.85


def test_titanics_ids_and_names_are_left_out(client, read):
    model = train_file(client, read("tables/titanic_train.csv"), target="Survived")
    used = {column["name"]: column["used"] for column in model["columns"]}
    assert [used[name] for name in ("PassengerId", "Name", "Fare", "Sex")] == [False, False, True, True]


def test_a_recall_threshold_holds_on_other_rows(client, read):
    header, *rows = read("tables/bank-additional.csv").splitlines(keepends=True)
    model = train_file(client, b"".join([header, *rows[:3000]]), target="y", threshold={"recall": 0.8})
    recall = evaluate(client, model, b"".join([header, *rows[3000:]]))["per_class"]["yes"]["recall"]
    assert 0.7 <= recall <= 0.9


@pytest.mark.parametrize("probability", [False, True])
def test_balanced_weights_find_the_subscribers(client, read, probability):
    settings = {"target": "y", "class_weight": "balanced", "probability": probability, "cv": 5}
    model = train_file(client, read("tables/bank-additional.csv"), **settings)
    assert model["metrics"]["validation"]["per_class"]["yes"]["recall"] >= 0.8


def test_balanced_weights_report_the_true_risk_of_a_loan(client, read):
    settings = {"target": "Class", "class_weight": "balanced", "probability": True}
    model = train_file(client, read("accuracy/lending.train.csv.gz"), **settings)
    answer = ask(client, model, read("accuracy/lending.test.csv.gz"), include="probabilities")
    risks = np.array(answer["probabilities"])[:, answer["classes"].index("bad")]
    assert risks.mean() == pytest.approx(0.05, abs=0.01)
    assert answer["predictions"].count("bad") > 0.2 * len(risks)


def test_an_automatic_search_tunes_svmguide1(client, read):
    model = train_file(client, read("tutorial/svmguide1"), search="auto")
    assert evaluate(client, model, read("tutorial/svmguide1.t"))["accuracy"] >= 0.965


def test_the_courses_grid_picks_the_courses_settings(client, read):
    steps = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100]
    files = {"file": read("tutorial/ex6data3.csv"), "validation": read("tutorial/ex6data3_val.csv")}
    fields = {"target": "y", "scale": "none", "search": json.dumps({"C": steps, "gamma": steps}), "wait": 200}
    model = client.post("/train", files=files, data=fields).json()
    assert model["search"]["best"] == {"C": 0.3, "gamma": 100}
    assert model["metrics"]["validation"]["accuracy"] == pytest.approx(0.965)


def test_house_prices_in_dollars_need_only_the_task(client, read):
    arrays, test_file = np.load(io.BytesIO(read("bench/california_housing.npz"))), io.BytesIO()
    np.savez(test_file, X=arrays["X_test"], y=arrays["y_test"])
    model = train_file(client, read("bench/california_housing.npz"), task="regression")
    assert evaluate(client, model, test_file.getvalue())["r2"] > 0.7
