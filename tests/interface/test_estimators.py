"""`TableClassifier` and `TableRegressor` are scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import svm_core
from svm_core import TableClassifier, TableRegressor
from svm_core.params import Params

pytestmark = pytest.mark.filterwarnings("ignore::svm_core.SvmWarning")


@pytest.mark.slow
@parametrize_with_checks([TableClassifier(), TableRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_every_setting_is_a_parameter():
    given_to_fit = {"target", "task", "sample_weight"}
    parameters = TableClassifier().get_params() | TableRegressor().get_params()
    assert parameters.keys() == Params.model_fields.keys() - given_to_fit | {"missing", "decimal", "date_format"}


def test_a_fit_is_what_train_gives(customers, model):
    rows = customers.drop(columns="churn")
    fitted = clone(TableClassifier(cv=3, probability=True, kernel="linear")).fit(rows, customers["churn"])
    fitted = pickle.loads(pickle.dumps(fitted))

    assert fitted.predict_proba(rows[rows.columns[::-1]]) == pytest.approx(model.predict_proba(rows))
    assert fitted.model_.summary.metrics == model.summary.metrics
    assert (list(fitted.feature_names_in_), fitted.n_features_in_) == (list(rows), 6)
    assert not hasattr(TableClassifier(), "predict_proba")


def test_cv_may_be_a_splitter(points):
    rows, labels = points[0], np.where(np.arange(60) % 7, points[1], 1 - points[1])
    for cv, groups in (GroupKFold(3), np.arange(60) // 10), (ShuffleSplit(4, test_size=15, random_state=0), None):
        expected = cross_val_score(TableClassifier(), rows, labels, cv=cv, groups=groups).mean()
        fitted = TableClassifier(cv=cv).fit(rows, labels, groups=groups)
        assert fitted.model_.summary.metrics.validation.accuracy == pytest.approx(expected)
    with pytest.raises(ValueError, match="one class to train on"):
        TableClassifier(cv=GroupKFold(2)).fit(rows, labels, groups=labels)
    with pytest.raises(ValueError, match="groups need a splitter"):
        TableClassifier(cv=2).fit(rows, labels, groups=labels)


def test_a_split_may_be_a_pair_of_masks(points):
    early = np.arange(60) < 45
    assert TableClassifier(cv=[(early, ~early)]).fit(*points).model_.summary.metrics.validation.n_rows == 15


@pytest.mark.parametrize(("nullable", "plain"), [("Int64", np.int64), ("boolean", np.bool_)])
def test_nullable_labels_do_not_become_floats(points, nullable, plain):
    fitted = TableClassifier().fit(points[0], pd.Series(points[1]).astype(nullable))
    assert fitted.classes_.dtype == fitted.predict(points[0]).dtype == plain


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_follow_the_sorted_classes(points, n_classes):
    rows = points[0]
    labels = np.array(["a", "b", "c"])[np.digitize(rows[:, 0], [-0.4, 0.4][: n_classes - 1])]
    first = {"positive_class": "a"} if n_classes == 2 else {}
    fitted = TableClassifier(kernel="linear", C=100, probability=True, **first).fit(rows, labels)
    values = fitted.decision_function(rows)

    assert fitted.classes_.tolist() == ["a", "b", "c"][:n_classes]
    assert (fitted.classes_[fitted.predict_proba(rows).argmax(axis=1)] == fitted.predict(rows)).all()
    assert (fitted.classes_[values.argmax(axis=1) if n_classes > 2 else 1 * (values > 0)] == labels).mean() > 0.9


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_pipelines_and_searches_take_frames(customers, kind):
    rows, labels = kind(customers.drop(columns="churn")), customers["churn"].to_numpy()
    chosen = make_column_transformer(("passthrough", ["spend", "plan"]))
    pipeline = make_pipeline(chosen.set_output(transform=type(rows).__module__.split(".")[0]), TableClassifier())
    search = GridSearchCV(pipeline, {"tableclassifier__C": [1e-3, 10]}, cv=2, error_score="raise").fit(rows, labels)
    assert search.best_params_ == {"tableclassifier__C": 10}
    assert search.best_score_ > 0.85


def test_regression_reads_categories_and_texts_are_rows(customers):
    amounts = customers["spend"] + 40 * (customers["plan"] == "max")
    assert cross_val_score(TableRegressor(kernel="linear"), customers[["spend", "plan"]], amounts, cv=2).min() > 0.95
    texts = pd.Series(["cheap pills now", "lunch at noon today"] * 5, name="body")
    assert TableClassifier(types={"body": "text"}).fit(texts, [1, 0] * 5).predict(texts[:2]).tolist() == [1, 0]
    assert isinstance(TableRegressor().fit(customers[["plan"]], amounts).model_, svm_core.Model)
