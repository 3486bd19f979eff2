"""What is measured, and the target that each part must reach."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks import cases, scale, startup
from benchmarks.cases import RBF, Case
from benchmarks.cluster import cluster_rows
from benchmarks.contenders import INTEL32, LIBSVM, Run
from benchmarks.features import feature_rows
from benchmarks.fits import fit_rows
from benchmarks.prediction import batch_rows, hardware_rows, one_row_rows
from benchmarks.results import Row
from benchmarks.search import search_rows
from benchmarks.serving import busy_rows, serving_rows
from benchmarks.training import cycle_rows, upload_rows

Job = Callable[[Run], list[Row]]


@dataclass(frozen=True)
class Suite:
    """One table."""

    title: str
    jobs: dict[str, Job]
    mean_target: float = 0  # For the geometric mean of its ratios.


def each(rows: Callable[..., list[Row]], chosen: Iterable[Case], **options: Any) -> dict[str, Job]:
    return {case.name: partial(rows, case, **options) for case in chosen}


SUITES = {
    "rbf": Suite("Fit, RBF kernel", each(fit_rows, RBF.values(), at_least=3), 8),
    "kernels": Suite("Fit, other kernels", each(fit_rows, cases.KERNELS, at_least=2), 5),
    "nu": Suite("Fit, nu-SVC", each(fit_rows, cases.NU, at_least=3), 5),
    "regression": Suite("Fit, regression", each(fit_rows, cases.REGRESSION, at_least=3), 5),
    "one-class": Suite("Fit, one-class", each(fit_rows, cases.ONE_CLASS, at_least=3), 5),
    "probability": Suite("Fit with probabilities", each(fit_rows, cases.PROBABILITY, at_least=3), 5),
    "linear": Suite("Fit, linear", each(fit_rows, cases.LINEAR, at_least=1), 5),
    "untuned": Suite("Fit, data not tuned on", each(fit_rows, cases.UNTUNED)),
    "search": Suite("Search, 5 × 5 cells × 5 folds", each(search_rows, cases.SEARCH, at_least=15)),
    "predict-intel": Suite("Predict, against Intel", each(batch_rows, RBF.values(), peer=INTEL32), 3),
    "predict-libsvm": Suite("Predict, against LIBSVM", each(batch_rows, RBF.values(), peer=LIBSVM), 30),
    "hardware": Suite("Predict, against the hardware's limit", each(hardware_rows, RBF.values())),
    "small": Suite(
        "Small calls",
        {
            "fit": partial(fit_rows, cases.TINY, at_least=1),
            "predict": partial(one_row_rows, RBF["spambase"], at_least=5),
        },
    ),
    "serving": Suite("/predict on one core", each(serving_rows, [RBF["spambase"]], one_row=2, batch=6)),
    "busy": Suite("/predict while training fills every core", each(busy_rows, [RBF["spambase"]], at_most=3)),
    "upload": Suite(
        "/train of a CSV file, request to ready",
        each(upload_rows, [RBF["ijcnn1"], RBF["covtype"]], at_most=1.2, allowance=0.3),
    ),
    "startup": Suite(
        "Starting",
        {
            "serve": partial(startup.startup_rows, "`svm serve` to ready", startup.serve_seconds, most=2),
            "help": partial(startup.startup_rows, "`svm --help`", startup.help_seconds, most=0.3),
            "compile": partial(startup.startup_rows, "first compile", startup.compile_seconds, most=30),
        },
    ),
    "memory": Suite(
        "Peak memory of large fits",
        each(scale.memory_rows, [cases.ALL_COVTYPE], megabytes=3000)
        | each(scale.memory_rows, [cases.MANY_CLASSES], megabytes=500)
        | each(scale.memory_rows, [cases.LONG_LINEAR], times_data=3),
    ),
    "threads": Suite(
        "Two threads against one",
        {
            name: partial(scale.thread_rows, name, work, case, at_least=1.7)
            for name, work, case in [
                ("fit", scale.fit_seconds, RBF["covtype"]),
                ("large fit", scale.fit_seconds, cases.ALL_COVTYPE),
                ("classes", scale.fit_seconds, RBF["letter"]),
                ("search", scale.search_seconds, RBF["spambase"]),
                ("predict", scale.predict_seconds, RBF["a9a"]),
            ]
        },
    ),
    "cluster": Suite(
        "Two one-core Dask workers against one",
        each(cluster_rows, [RBF["magic"]], at_least=1.7) | each(cluster_rows, [RBF["spambase"]]),
    ),
    "cycles": Suite(
        "Server memory over train, predict and delete", {"cycles": partial(cycle_rows, cycles=10_000, at_most=1.05)}
    ),
    "features": Suite(
        "Each feature, three ways", {str(n_rows): partial(feature_rows, n_rows) for n_rows in (100, 3_000, 30_000)}
    ),
}
