"""With nothing but the target, public files score about as well as a hand-built pipeline."""

import pytest

from svm_core.data.readers import Hints, read_file
from svm_core.dataset import labelled, make_dataset, text_columns
from svm_core.params import FileOptions, TrainingSettings
from svm_core.selection import train
from tests.svm_core.helpers import evaluate

pytestmark = pytest.mark.slow


def trained(path, **settings):
    params, options = TrainingSettings(**settings).split()
    contents = read_file(path, options, Hints(as_text=frozenset(text_columns(params))))
    return train(make_dataset(contents.table, contents.labels, None, params, options), params)


@pytest.mark.parametrize(
    ("name", "target", "least"),
    [
        ("tables/titanic_train.csv", "Survived", 0.81),
        ("tables/penguins.csv", "species", 0.98),
        ("tables/bank-additional.csv", "y", 0.90),
        ("tables/winequality-red.csv", "quality", 0.61),
        ("tables/breast-cancer-wisconsin.data", None, 0.955),
        ("text/SMSSpamCollection", "x0", 0.988),
        ("text/spamassassin.jsonl.gz", "label", 0.985),
        ("text/waimai_10k.csv", "label", 0.895),
        ("text/splice.csv", "label", 0.95),
        ("text/promoters.csv", "label", 0.88),
    ],
)
def test_cross_validated_accuracy(shared_data, name, target, least):
    assert trained(shared_data / name, target=target, cv=5).summary.metrics["validation"]["accuracy"] >= least


def test_adult_is_scored_though_its_test_labels_end_in_a_full_stop(shared_data):
    model = trained(shared_data / "tables/adult.data.gz")
    table = read_file(shared_data / "tables/adult.test.gz", FileOptions(), Hints()).table
    assert table.column("x14")[0] == "<=50K."
    assert evaluate(model, labelled(model, table, None))["accuracy"] >= 0.85
