"""`svm_core.train` as scikit-learn estimators."""

from dataclasses import dataclass
from numbers import Number
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from svm_core.errors import InvalidData, InvalidSetting
from svm_core.interface.model import Model
from svm_core.interface.training import train_model
from svm_core.interface.values import one_column, plain
from svm_core.params import TaskName
from svm_core.selection.splits import Split


# A dataclass writes the store-only `__init__` that scikit-learn requires; repr and equality stay its own.
@dataclass(kw_only=True, repr=False, eq=False)
class _TableEstimator(BaseEstimator):  # type: ignore[misc]
    """Its parameters are settings of `train`. None leaves one at its default, or to be chosen from the data."""

    kernel: str | None = None
    C: float | str | None = None
    nu: float | None = None
    gamma: float | str | None = None
    sigma: float | None = None
    degree: int | None = None
    coef0: float | None = None
    loss: str | None = None
    ignore: Any = None
    types: dict[Any, str] | None = None
    verbatim: Any = None
    missing: Any = None
    decimal: str | None = None
    date_format: str | None = None
    scale: str | None = None
    column_weights: str | dict[Any, float] | None = None
    additive: str | bool | None = None
    kernel_parts: int | None = None
    regions: str | int | None = None
    support_vectors: bool | None = None
    cv: Any = None  # Also a splitter of scikit-learn's, or a list of splits.
    validation: Any = None
    group_by: Any = None
    order_by: Any = None
    search: str | dict[str, Any] | None = None
    time_budget: float | None = None
    metric: str | None = None
    solver: str | None = None
    tol: float | None = None
    max_iter: int | None = None
    time_limit: float | None = None
    seed: int | None = None

    _task: ClassVar[TaskName]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """X is a frame, or rows in any other form that `train` takes, and y has a label for each.

        `groups` are for a splitter in `cv`.
        """
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        if y is None:
            raise InvalidData(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        # scikit-learn would turn a series of nullable integers or booleans into floats.
        y, settings = column_or_1d(np.asarray(y) if hasattr(y, "iloc") else y, warn=True), self.get_params(deep=False)
        validation = settings.pop("validation")
        settings |= {"task": self._task, "sample_weight": sample_weight}
        X, labels, splits = self._checked(X), self._labels(y), []
        if self.cv is not None and not isinstance(self.cv, Number):
            rows, given = np.arange(len(y)), check_cv(settings.pop("cv")).split(X, y, groups)
            splits = [Split(rows[trains], rows[held_out]) for trains, held_out in given]  # A side may be a mask.
        elif groups is not None:
            raise InvalidSetting("groups need a splitter in cv, such as GroupKFold. Or name their column in group_by.")
        model = train_model(X, labels, validation, settings, progress=False, splits=splits)
        self._adopt(model, y)
        self.model_, self.n_iter_, self.n_features_in_ = model, model.summary.fit.iterations, model.trained.schema.width
        if names := model.trained.schema.names:
            self.feature_names_in_ = np.array(names, object)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _labels(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _adopt(self, model: Model, y: np.ndarray) -> None:
        """Set the fitted attributes that only this task has."""

    def _rows(self, X: Any) -> Any:
        """To predict. Named columns are found by their names, so only an array's width is scikit-learn's to check."""
        check_is_fitted(self)
        X = self._checked(X)
        if (sparse.issparse(X) or isinstance(X, np.ndarray)) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise InvalidData(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} features "
                "as input. Give the columns that it was fitted on."
            )
        return X

    def _checked(self, X: Any) -> Any:
        """Arrays of numbers are refused in scikit-learn's own words."""
        if getattr(getattr(X, "dtype", None), "kind", None) in tuple("biufc") and not hasattr(X, "name"):
            return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, estimator=self)
        return X


@dataclass(kw_only=True, repr=False, eq=False)
class TableClassifier(ClassifierMixin, _TableEstimator):  # type: ignore[misc]
    """A classifier for tables as they come, with categories, dates, text and empty cells. `model_` is its `Model`."""

    multiclass: str | None = None
    class_weight: str | dict[Any, float] | None = None
    probability: bool | None = None
    positive_class: Any = None
    threshold: float | str | dict[str, float] | None = None

    _task: ClassVar[TaskName] = "classification"

    def predict(self, X: Any) -> np.ndarray:
        X = self._rows(X)
        place = dict(zip(plain(self.classes_), range(len(self.classes_)), strict=True))
        return np.asarray(self.classes_[[place[label] for label in self.model_.predict(X, progress=False).tolist()]])

    def decision_function(self, X: Any) -> np.ndarray:
        """Of two classes, a value above 0 speaks for `classes_[1]`, whichever is the `positive_class`."""
        X = self._rows(X)
        values = self.model_.decision_function(X, progress=False)
        return values[:, self._order] if values.ndim > 1 else values if self._order[1] else -values

    @available_if(lambda self: self.probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._rows(X)
        return self.model_.predict_proba(X, progress=False)[:, self._order]

    def _labels(self, y: np.ndarray) -> Any:
        if y.dtype != object:  # That may be any kind of label, which `train` checks.
            check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        return one_column("y", y)

    def _adopt(self, model: Model, y: np.ndarray) -> None:
        """scikit-learn wants the classes sorted, and as they were given."""
        first_row = {label: row for row, label in reversed(list(enumerate(plain(y))))}
        classes = y[[first_row[label] for label in model.trained.classes]]
        self._order = np.argsort(classes)
        self.classes_ = classes[self._order]


@dataclass(kw_only=True, repr=False, eq=False)
class TableRegressor(RegressorMixin, _TableEstimator):  # type: ignore[misc]
    """A regressor for tables as they come, with categories, dates, text and empty cells. `model_` is its `Model`."""

    epsilon: float | None = None
    scale_target: bool | None = None
    target_scale: str | None = None

    _task: ClassVar[TaskName] = "regression"

    def predict(self, X: Any) -> np.ndarray:
        X = self._rows(X)
        return self.model_.predict(X, progress=False)

    def _labels(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"))
