"""What is timed, and the speed that each suite must reach."""

from dataclasses import dataclass
from typing import Any

from benchmarks.data import Dense, Generated, Sparse

TOL = 1e-3


@dataclass(frozen=True)
class Case:
    name: str
    data: Dense | Sparse | Generated
    estimator: str  # The name of the class, which is the same in every contender's library.
    settings: dict[str, Any]


@dataclass(frozen=True)
class Suite:
    """Cases reported together. The targets are ratios of the fastest peer's fit time to ours."""

    title: str
    cases: list[Case]
    mean_target: float = 0
    case_target: float = 0


def svc(name: str, data: Dense | Sparse | Generated, **settings: Any) -> Case:
    return Case(name, data, "SVC", settings)


SUITES = {
    "rbf": Suite(
        "C-SVC with the RBF kernel",
        [
            svc("spambase", Dense("spambase", "standard"), C=10, gamma=1 / 57),
            svc("phishing", Dense("phishing"), C=10, gamma=0.1),
            svc("magic", Dense("magic", "standard"), C=10, gamma=1 / 10),
            svc("a9a", Dense("a9a"), C=1, gamma=0.05),
            svc("a9a-hard", Dense("a9a"), C=100, gamma=0.5),
            svc("w8a", Dense("w8a"), C=10, gamma=0.05),
            svc("ijcnn1", Dense("ijcnn1"), C=32, gamma=2),
            svc("cod_rna", Dense("cod_rna", "standard"), C=10, gamma=1),
            svc("covtype", Dense("covtype", "standard", rows=50_000), C=10, gamma=0.1),
            svc("letter", Dense("letter", "pm1"), C=16, gamma=4),
            svc("pendigits", Dense("pendigits", "pm1"), C=10, gamma=0.5),
            svc("usps", Dense("usps", "pm1"), C=10, gamma=0.008),
        ],
        mean_target=4,
        case_target=2,
    ),
    "untuned": Suite(
        "C-SVC on cases that the solver is not tuned on",
        [
            svc("tiny", Generated(100, 10), C=1, gamma=1 / 10),
            svc("wide", Generated(10_000, 800), C=1, gamma=1 / 800),
            svc("five-classes", Generated(10_000, 30, classes=5), C=10, gamma=1 / 30),
            svc("reuters-rbf", Sparse("reuters"), C=10, gamma=1),
            svc("reuters-linear", Sparse("reuters"), kernel="linear", C=1),
            svc("linear", Generated(5_000, 20), kernel="linear", C=1),
            svc("poly", Generated(10_000, 30), kernel="poly", C=1, gamma=1 / 30, degree=3, coef0=1),
            svc("sigmoid", Generated(10_000, 30), kernel="sigmoid", C=1, gamma=0.003, coef0=-0.5),
        ],
    ),
}
