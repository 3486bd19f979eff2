"""A fit's summary, in the user's terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.columns.schema import Schema
from svm_core.data.matrix import as_dense
from svm_core.dataset import Dataset
from svm_core.features.pipeline import Encoded, Features
from svm_core.fitting.fit import Fit
from svm_core.model.explanations import feature_name, top_features
from svm_core.model.importances import importances
from svm_core.model.listing import list_columns
from svm_core.model.machines import Machines
from svm_core.model.notices import training_notices
from svm_core.model.regions import RegionalMachines
from svm_core.model.summary import (
    MOST_LISTED,
    FitReport,
    MachineSides,
    Metrics,
    Notice,
    ResolvedParams,
    Summary,
    Support,
    n_listed,
)
from svm_core.params import Params
from svm_core.tasks import TASKS

_MOST_WEIGHTS = 250_000  # In `w`: about 5 MB of JSON.
_NOT_OF_THE_MODEL = {"sigma", "time_limit", "search", "time_budget"}
_MOST_AT_ONCE = 1 << 24  # Dense weights that are worked out in one product.
# Beside about one prediction of its rows, a training takes so much for a cell, and for a row to learn a kernel from.
_WORK_TO_READ, _WORK_TO_LEARN, _ROWS_LEARNED_FROM = 300, 10**7, 3000
_SHARE_FOR_IMPORTANCES = 0.02


def describe(
    dataset: Dataset, params: Params, encoded: Encoded, fit: Fit, predicted: np.ndarray, seconds: float
) -> Summary:
    """`predicted` is for the training rows."""
    machines, schema, targets, features = fit.machines, dataset.schema, dataset.targets, encoded.features
    return Summary(
        task=params.task,
        params=ResolvedParams(_resolved(dataset, params, features, fit)),
        n_rows=dataset.table.n_rows,
        **_contents(schema, targets.classes, machines, dataset.table.as_sent(fit.support), params.support_vectors),
        **_geometry(params, features, machines),
        importances=importances(features, machines, encoded.matrix, targets, _work_for_importances(fit, encoded)),
        epsilon=fit.epsilon if dataset.task.continuous else None,
        target_factor=machines.target_factor,
        fit=FitReport(
            solver=fit.solver,
            converged=True,
            kkt_gap=fit.reports["gap"].max(),
            objective=fit.reports["objective"].sum(),
            iterations=int(fit.reports["steps"].sum()),
            seconds=seconds,
        ),
        metrics=Metrics(train=dataset.task.metrics(targets, predicted)),
        warnings=training_notices(dataset, encoded.oddities, predicted[targets.weights > 0]),
    )


def _work_for_importances(fit: Fit, encoded: Encoded) -> float:
    """In multiply-adds. It is reckoned from sizes and not timed, so that the same data gives the same summary."""
    machines, matrix = fit.machines, encoded.matrix
    passes = _WORK_TO_READ * matrix.size + matrix.shape[0] * machines.work_per_row
    learning = _WORK_TO_LEARN * min(matrix.shape[0], _ROWS_LEARNED_FROM) * (machines.kernel.embedding is not None)
    return float(_SHARE_FOR_IMPORTANCES * (passes + learning))


def describe_foreign(
    params: Params, classes: Sequence[Any], features: Features, machines: Machines, warnings: list[Notice]
) -> Summary:
    """For a model that LIBSVM trained. The settings that `params` was not given are unknown."""
    unknown = dict.fromkeys(("target", "C", "nu", "epsilon", "threshold", "tol"))
    return Summary(
        task=params.task,
        params=ResolvedParams(params.model_dump(mode="json", exclude_unset=True) | unknown),
        n_rows=None,
        **_contents(features.schema, classes, machines, np.arange(machines.vectors.shape[0])),
        **_geometry(params, features, machines),
        fit=FitReport(solver="libsvm", converged=None, kkt_gap=None, objective=None, iterations=0, seconds=0),
        metrics=Metrics(),
        warnings=warnings,
    )


def _contents(
    schema: Schema, classes: Sequence[Any], machines: Machines, rows: np.ndarray, keeps_rows: bool = True
) -> dict[str, Any]:
    named, support, listed = [*classes, None], None, machines.sides[: n_listed(len(machines.b))].tolist()
    if keeps_rows and machines.coefficients.shape[1] == 1 and len(rows) <= MOST_LISTED:
        support = Support(rows=rows.tolist(), alphas=np.abs(machines.coefficients.toarray()[:, 0]).tolist())
    return {
        "classes": list(classes) or None,
        "columns": list_columns(schema),
        "n_columns": schema.width - (schema.target is not None),
        "n_support": len(rows),
        "support": support,
        "n_machines": len(machines.b),
        "machines": [MachineSides(negative=named[low], positive=named[high]) for low, high in listed],
    }


def _resolved(dataset: Dataset, params: Params, features: Features, fit: Fit) -> dict[str, Any]:
    settings = dataset.options.model_dump(mode="json")
    settings |= params.model_dump(mode="json", include=set(Params.model_fields) - _NOT_OF_THE_MODEL)
    settings |= {"solver": fit.solver, "nu": params.effective_nu}
    if (target := features.schema.target) is not None:
        settings["target"] = features.schema.name(target)
    if params.kernel not in ("linear", "intersection", "spectrum"):
        settings["gamma"] = fit.machines.kernel.gamma
    if isinstance(machines := fit.machines, RegionalMachines):
        settings |= {"regions": len(machines.partition), "additive": machines.trend is not None}
    else:
        settings["regions"] = 1
    settings["scale"] = features.scaling.method
    if dataset.task.continuous:
        settings["scale_target"] = params.scales_target
        settings["target_scale"] = "linear" if fit.machines.target_factor is None else "log"
        if params.nu is None and params.epsilon is None:
            settings["epsilon"] = fit.epsilon
    return settings


def _geometry(params: Params, features: Features, machines: Machines) -> dict[str, Any]:
    """b and, for a linear model, w in the user's units; and the margin's width as the kernel saw it."""
    intercepts, count = machines.intercepts, n_listed(len(machines.b))
    geometry: dict[str, Any] = {"b": intercepts[:count].tolist()}
    if machines.kernel.is_linear:
        geometry["top_features"] = top_features(features, machines)
    if params.kernel != "linear":
        return geometry
    scaling, width = features.scaling, len(machines.centre)
    if scaling.method != "robust":  # That bends each column, so the model is no plane in the user's units.
        offsets, spreads = np.zeros(width), np.ones(width)
        offsets[: features.starts[0]], spreads[: features.starts[0]] = scaling.offset, scaling.spread
        geometry["b"] = (intercepts - machines.w_times(offsets / spreads))[:count].tolist()
        if width <= MOST_LISTED and count * width <= _MOST_WEIGHTS:
            geometry["w"] = (as_dense(machines.w_of(slice(count))) / spreads).tolist()
            geometry["feature_names"] = [feature_name(features, *features.origin(at)) for at in range(width)]
    if TASKS[params.task].has_classes:
        size = MOST_LISTED if sparse.issparse(machines.vectors) else max(1, _MOST_AT_ONCE // width)
        runs = (machines.w_of(slice(at, min(at + size, count))) for at in range(0, count, size))
        norms = np.sqrt(np.concatenate([(w * w).sum(axis=1) for w in runs])).tolist()
        geometry["margin_width"] = [2 / norm if norm else None for norm in norms]
    return geometry
