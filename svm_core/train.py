"""Train a model: fit the features, fit the machines, and describe the result."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from svm_core import metrics
from svm_core.dataset import Dataset
from svm_core.features import choose_kernel, fit_features
from svm_core.features.scaling import Scaling, mean_and_deviation
from svm_core.features.spectrum import Spectrum
from svm_core.machines import Machines
from svm_core.matrix import Matrix
from svm_core.model import Model, SupportSet
from svm_core.monitor import Monitor, Report
from svm_core.parallel import available_cores
from svm_core.params import Params
from svm_core.solvers.certificate import TRACE
from svm_core.summary import Column, FitReport, MachineSides, Summary, Support
from svm_core.targets import Targets
from svm_core.training.fit import DEFAULT_EPSILON, Fit, Reuse, fit_machines

# The most support vectors, or entries of w, that a summary lists.
_MOST_LISTED = 1000
_MOST_TRACED = 20_000


def train(
    dataset: Dataset,
    params: Params,
    *,
    on_progress: Report | None = None,
    n_threads: int | None = None,
    monitor: Monitor | None = None,
) -> Model:
    """`on_progress` is called often, from any thread, with a number from 0 to 1. It cancels by raising."""
    monitor, n_threads = monitor or Monitor(on_progress, params.time_limit), n_threads or available_cores()
    table, targets, started = dataset.table, dataset.targets, time.perf_counter()
    params = params.model_copy(update={"kernel": choose_kernel(dataset, params)})
    features = fit_features(dataset, params)
    matrix = features.apply(table)
    fit = fit_matrix(matrix, targets, params, monitor, n_threads)
    summary = _summary(params, features, fit, matrix, targets, time.perf_counter() - started, n_threads)

    support = SupportSet(fit.support, table.take(fit.support), targets.values[fit.support], fit.at_bound)
    machines = fit.machines
    if isinstance(features, Spectrum):  # The k-mers of other rows are training data too, and of no use.
        features = Spectrum.of(support.table, params.degree)
        vectors = features.apply(support.table)
        machines = replace(
            machines, vectors=vectors, centre=np.zeros(vectors.shape[1]), b=machines.intercepts
        )
    return Model(summary, features, machines, support, _trace(fit))


def _trace(fit: Fit) -> np.ndarray:
    """The machines' traces in the user's row numbers, as many as fit."""
    parts, room = [np.empty((0, 1 + len(TRACE)))], _MOST_TRACED
    for machine, solution in enumerate(fit.solutions):
        if len(steps := solution.trace[:room].copy()):
            steps["i"], steps["j"] = fit.distinct_rows[steps["i"]], fit.distinct_rows[steps["j"]]
            parts.append(np.array([(machine, *step) for step in steps.tolist()]))
            room -= len(steps)
    return np.concatenate(parts)


def fit_matrix(
    matrix: Matrix,
    targets: Targets,
    params: Params,
    monitor: Monitor,
    n_threads: int,
    reuse: Reuse | None = None,
) -> Fit:
    """Regress on the standardised target, so C and tol suit any units; the machine answers in the user's."""
    if params.task != "regression" or params.scale == "none":
        return fit_machines(matrix, targets, params, monitor, n_threads, reuse=reuse)
    mean, deviation = map(float, mean_and_deviation(targets.values, targets.weights))
    unit = deviation if deviation > 1e-100 else 1.0
    epsilon = DEFAULT_EPSILON * unit if params.epsilon is None else params.epsilon
    params = params.model_copy(update={"epsilon": epsilon / unit})
    fit = fit_machines(
        matrix,
        replace(targets, values=(targets.values - mean) / unit),
        params,
        monitor,
        n_threads,
        reuse=reuse,
    )
    machines = replace(
        fit.machines, coefficients=fit.machines.coefficients * unit, b=fit.machines.b * unit + mean
    )
    return replace(fit, machines=machines, epsilon=epsilon if params.nu is None else fit.epsilon * unit)


def _summary(
    params: Params,
    features: Scaling | Spectrum,
    fit: Fit,
    matrix: Matrix,
    targets: Targets,
    seconds: float,
    n_threads: int,
) -> Summary:
    machines, named = fit.machines, [*targets.classes, None]
    if isinstance(features, Spectrum):
        columns = [Column(name="x0", type="sequence")]
    else:
        columns = [Column(name=f"x{number}") for number in range(matrix.shape[1])]
    support = None
    if len(machines.b) == 1 and len(fit.support) <= _MOST_LISTED:
        support = Support(rows=fit.support.tolist(), alphas=np.abs(machines.coefficients.data).tolist())
    return Summary(
        task=params.task,
        params=_resolved(params, features, fit),
        classes=list(targets.classes) or None,
        columns=columns,
        n_rows=matrix.shape[0],
        n_support=len(fit.support),
        support=support,
        machines=[MachineSides(negative=named[low], positive=named[high]) for low, high in machines.sides],
        **_geometry(params, features, machines),
        epsilon=fit.epsilon if params.task == "regression" else None,
        fit=FitReport(
            solver=fit.solver,
            converged=True,
            kkt_gap=max(solution.gap for solution in fit.solutions),
            objective=sum(solution.objective for solution in fit.solutions),
            iterations=sum(solution.steps for solution in fit.solutions),
            seconds=seconds,
        ),
        metrics={
            "train": _metrics(params, machines.predict(matrix, params.task, n_threads).predictions, targets)
        },
        warnings=[],
    )


def _resolved(params: Params, features: Scaling | Spectrum, fit: Fit) -> dict[str, Any]:
    settings = params.model_dump(include=set(Params.model_fields) - {"sigma", "time_limit"})
    settings |= {"solver": fit.solver, "nu": params.effective_nu}
    if params.kernel not in ("linear", "intersection", "spectrum"):
        settings["gamma"] = fit.machines.kernel.gamma
    if params.task == "regression":
        if params.nu is None and params.epsilon is None:
            settings["epsilon"] = fit.epsilon
    elif isinstance(features, Spectrum) or features.is_identity:
        settings["scale"] = "none"
    elif (
        params.scale == "auto"
        and params.kernel not in ("chi2", "intersection")
        and (features.spread != 1).all()
    ):
        settings["scale"] = "standard"
    return settings


def _geometry(params: Params, features: Scaling | Spectrum, machines: Machines) -> dict[str, Any]:
    """b and, for a linear model, w in the user's units; and the margin's width where the kernel measured it."""
    geometry: dict[str, Any] = {"b": machines.intercepts.tolist()}
    if params.kernel == "linear" and isinstance(features, Scaling):
        w = machines.w / features.spread
        geometry["b"] = (machines.intercepts - w @ features.offset).tolist()
        if w.shape[1] <= _MOST_LISTED:
            geometry["w"] = w.tolist()
        if params.task == "classification":
            norms = np.linalg.norm(machines.w, axis=1).tolist()
            geometry["margin_width"] = [2 / norm if norm else None for norm in norms]
    return geometry


def _metrics(params: Params, predicted: np.ndarray, targets: Targets) -> dict[str, float]:
    if params.task == "novelty":
        return metrics.novelty_metrics(predicted, targets.weights)
    measure = metrics.regression_metrics if params.task == "regression" else metrics.classification_metrics
    return measure(targets.values, predicted, targets.weights)
