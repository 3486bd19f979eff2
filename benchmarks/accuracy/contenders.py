"""Our models and gradient boosting with its defaults, and the error that each is judged by."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import svm_core
from benchmarks.accuracy.tables import Split
from benchmarks.measure import clocked

# Predictions for the test rows; but for two classes, a score that rises with the later one in sorted order.
Predict = Callable[[], np.ndarray]


def error(split: Split, answers: np.ndarray) -> float:
    """RMSE for regression, 1 - AUC for two classes, and the error rate for more."""
    truth = split.test[split.target].to_numpy()
    if split.task == "regression":
        return float(np.sqrt(np.mean(np.square(answers - truth))))
    if len(classes := np.unique(split.train[split.target])) == 2:
        return 1 - float(roc_auc_score(truth == classes[1], answers))
    return float(np.mean(answers != truth))


class Result(NamedTuple):
    error: float
    seconds: float  # From the table to the model.


def measured(train: Callable[[Split], Predict], split: Split) -> Result:
    seconds, predict = clocked(partial(train, split))
    return Result(error(split, predict()), seconds)


def our_model(split: Split, **settings: Any) -> svm_core.Model:
    return svm_core.train(split.train, target=split.target, task=split.task, progress=False, **settings)


def ours(split: Split, **settings: Any) -> Predict:
    model, queries = our_model(split, **settings), split.test.drop(columns=split.target)
    if len(model.summary.classes or ()) == 2:
        return lambda: np.asarray(model.predict_table(queries, include=["decision_values"]).iloc[:, -1])
    return lambda: model.predict(queries)


def catboost(split: Split) -> Predict:
    from catboost import CatBoostClassifier, CatBoostRegressor

    rows, queries, names = _rows_and_categories(split)
    rows, queries = (frame.fillna(dict.fromkeys(names, "")) for frame in (rows, queries))
    kind = CatBoostRegressor if split.task == "regression" else CatBoostClassifier
    return _fitted(kind(cat_features=names, verbose=False, allow_writing_files=False), split, rows, queries)


def lightgbm(split: Split) -> Predict:
    from lightgbm import LGBMClassifier, LGBMRegressor

    rows, queries, names = _rows_and_categories(split)
    rows = rows.astype(dict.fromkeys(names, "category"))
    queries = queries.astype(dict.fromkeys(names, "category"))
    return _fitted((LGBMRegressor if split.task == "regression" else LGBMClassifier)(verbose=-1), split, rows, queries)


def _rows_and_categories(split: Split) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    rows, queries = (frame.drop(columns=split.target) for frame in (split.train, split.test))
    return rows, queries, [name for name in rows if not pd.api.types.is_numeric_dtype(rows[name])]


def _fitted(model: Any, split: Split, rows: pd.DataFrame, queries: pd.DataFrame) -> Predict:
    model.fit(rows, split.train[split.target])
    if split.task != "regression" and len(model.classes_) == 2:
        return lambda: np.asarray(model.predict_proba(queries)[:, 1])
    return lambda: np.ravel(model.predict(queries))
