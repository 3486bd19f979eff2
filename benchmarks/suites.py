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
    probability: bool = False


@dataclass(frozen=True)
class Suite:
    """Cases reported together. The targets are ratios of the fastest peer's fit time to ours."""

    title: str
    cases: list[Case]
    mean_target: float = 0
    case_target: float = 0
    score_title: str = "Test accuracy"


def svc(name: str, data: Dense | Sparse | Generated, **settings: Any) -> Case:
    return Case(name, data, "SVC", settings)


HOUSING = Dense("california_housing", "standard", standardise_target=True)
CPUSMALL = Dense("cpusmall", "standard", standardise_target=True)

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
    "nu": Suite(
        "nu-SVC",
        [
            Case("nu-magic", Dense("magic", "standard"), "NuSVC", {"nu": 0.35, "gamma": 1 / 10}),
            Case("nu-a9a", Dense("a9a"), "NuSVC", {"nu": 0.35, "gamma": 0.05}),
            Case("nu-letter", Dense("letter", "pm1"), "NuSVC", {"nu": 0.1, "gamma": 4}),
        ],
        case_target=3,
    ),
    "regression": Suite(
        "epsilon-SVR and nu-SVR",
        [
            Case("svr-housing", HOUSING, "SVR", {"C": 10, "epsilon": 0.1, "gamma": 1 / 8}),
            Case("svr-cpusmall", CPUSMALL, "SVR", {"C": 10, "epsilon": 0.1, "gamma": 1 / 12}),
            Case("nusvr-housing", HOUSING, "NuSVR", {"C": 10, "nu": 0.5, "gamma": 1 / 8}),
            Case("nusvr-cpusmall", CPUSMALL, "NuSVR", {"C": 10, "nu": 0.5, "gamma": 1 / 12}),
        ],
        case_target=3,
        score_title="Test R²",
    ),
    "one-class": Suite(
        "One-class SVM",
        [
            Case("one-magic", Dense("magic", "standard"), "OneClassSVM", {"nu": 0.1, "gamma": 1 / 10}),
            Case("one-cod_rna", Dense("cod_rna", "standard"), "OneClassSVM", {"nu": 0.05, "gamma": 1}),
            Case("one-usps", Dense("usps", "pm1"), "OneClassSVM", {"nu": 0.1, "gamma": 0.008}),
        ],
        case_target=3,
        score_title="Share of test rows called normal",
    ),
    "probability": Suite(
        "C-SVC with probabilities",
        [
            Case(
                "prob-spambase",
                Dense("spambase", "standard"),
                "SVC",
                {"C": 10, "gamma": 1 / 57},
                probability=True,
            ),
            Case(
                "prob-magic", Dense("magic", "standard"), "SVC", {"C": 10, "gamma": 1 / 10}, probability=True
            ),
            Case(
                "prob-pendigits", Dense("pendigits", "pm1"), "SVC", {"C": 10, "gamma": 0.5}, probability=True
            ),
        ],
        case_target=3,
        score_title="Test log loss",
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
