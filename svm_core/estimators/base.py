"""What the five estimators share: settings, `fit`, and the fitted attributes."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from svm_core.data.matrix import Matrix
from svm_core.data.targets import Targets
from svm_core.errors import InvalidSetting
from svm_core.estimators import inputs, pickles
from svm_core.estimators.attributes import Fitted
from svm_core.estimators.spaces import space_for, with_function
from svm_core.fitting.fit import fit_machines
from svm_core.fitting.problem import Problem
from svm_core.model.machines import Machines
from svm_core.params import Params, TaskName, parse_settings
from svm_core.runtime.progress import Monitor, Report
from svm_core.runtime.threads import available_cores, serial_blas
from svm_core.tasks import TASKS
from svm_core.tasks.outcome import Outcome

_SETTINGS = frozenset(Params.model_fields)


def _fitted_attribute(name: str, doc: str | None = None) -> Any:
    return property(lambda estimator: getattr(estimator._fitted(), name), doc=doc)


# A dataclass writes the store-only `__init__` that scikit-learn requires; repr and equality stay its own.
@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVM(BaseEstimator):  # type: ignore[misc]
    kernel: str | Callable[[Any, Any], Any] = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    sigma: float | None = None
    coef0: float = 0.0
    tol: float = 1e-3
    max_iter: int = -1
    time_limit: float | None = None
    solver: str = "auto"
    n_jobs: int | None = None
    # Accepted so that scikit-learn's calls run unchanged, and ignored.
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool = False

    _task: ClassVar[TaskName]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, on_progress: Report | None = None) -> Self:
        """`on_progress` often gets a number from 0 to 1, from any thread. It cancels by raising."""
        for name in ("_state", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        params = parse_settings(Params, self._settings())
        monitor, space = Monitor(on_progress, params.time_limit), space_for(self.kernel)
        matrix, function = space.read(self, X, fitting=True)
        targets = self._targets(y, inputs.weights(sample_weight, matrix.shape[0]))
        with serial_blas():
            problem = Problem(matrix, targets, params, function=function)
            fit = fit_machines(problem, params, monitor, self._n_threads(), keep_unconverged=True)
        classes = targets.values[fit.support] if targets.classes else np.zeros(len(fit.support), np.intp)
        space.keep(X, fit.support)
        machines = with_function(fit.machines, None) if function else fit.machines  # It holds the whole kernel matrix.
        self._state = Fitted(space, machines, fit.support, classes)

        steps = fit.reports["steps"].tolist()
        self.n_iter_ = np.array(steps) if targets.classes else steps[0]
        self.shape_fit_ = getattr(X, "shape", None) or matrix.shape[: 2 if "n_features_in_" in vars(self) else 1]
        self.gamma_ = self._gamma = fit.machines.kernel.gamma  # scikit-learn's users read the private name.
        self.kkt_gap_ = float(fit.reports["gap"].max())
        self.objective_ = float(fit.reports["objective"].sum())
        self.fit_status_ = int(fit.reports["stopped"].any())
        if self.fit_status_:
            warnings.warn(
                f"Solver terminated early (max_iter={self.max_iter}), with a KKT gap of {self.kkt_gap_:.3g}. "
                "Raise max_iter, or scale the columns.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    support_ = _fitted_attribute("support", "The rows of X that are support vectors, grouped by class.")
    support_vectors_ = _fitted_attribute("support_vectors")
    n_support_ = _fitted_attribute("n_support")
    dual_coef_ = _fitted_attribute("dual_coef")
    intercept_ = _fitted_attribute("intercept")

    @property
    def coef_(self) -> Any:
        if self._fitted().space.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._fitted().coef

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"_state": pickles.as_plain(self._state)} if "_state" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_state": pickles.restored(state["_state"])} if "_state" in state else state)

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel not in ("precomputed", "spectrum")
        tags.input_tags.string = tags.input_tags.one_d_array = self.kernel == "spectrum"
        tags.input_tags.two_d_array = self.kernel != "spectrum"
        return tags

    def _targets(self, y: Any, weights: np.ndarray) -> Targets:
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        """Our parameters, as `Params` spells them."""
        settings = {name: value for name, value in vars(self).items() if name in _SETTINGS}
        if callable(self.kernel) or self.kernel == "precomputed":
            del settings["kernel"]
            if self.solver == "newton":
                raise InvalidSetting("solver 'newton' takes no precomputed or callable kernel. Use 'smo'.")
        if settings.get("nu", 1) is None:
            raise InvalidSetting("'nu' cannot be None. It should be above 0, and at most 1.")
        max_iter = None if self.max_iter == -1 else self.max_iter
        return settings | {"task": self._task, "scale": "none", "max_iter": max_iter}

    def _n_threads(self) -> int:
        if self.n_jobs is None:
            return available_cores()
        if not isinstance(self.n_jobs, Integral) or self.n_jobs == 0:
            raise InvalidSetting(f"'n_jobs' cannot be {self.n_jobs!r}. Give a number of threads, or -1 for all.")
        return int(self.n_jobs if self.n_jobs > 0 else max(available_cores() + 1 + self.n_jobs, 1))

    def _fitted(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        return self._state

    def _query(self, X: Any) -> tuple[Machines, Matrix, int]:
        """The machines, X as they take it, and the number of threads to use."""
        fitted = self._fitted()
        rows, function = fitted.space.read(self, X, fitting=False)
        if function:
            return with_function(fitted.machines, function), rows, 1
        return fitted.machines, rows, self._n_threads()

    def _outcome(self, X: Any) -> Outcome:
        machines, rows, n_threads = self._query(X)
        return machines.predict(rows, TASKS[self._task], n_threads)
