"""The problems that are fitted: their rows and settings."""

from dataclasses import dataclass, replace
from typing import Any

from benchmarks.data import Dense, Generated, Source, Sparse, Text

TOL = 1e-3


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    data: Source
    estimator: str  # The name of the class, which is the same in every contender's library.
    settings: dict[str, Any]
    probability: bool = False

    @property
    def is_for_liblinear(self) -> bool:
        return self.settings.get("kernel") == "linear" and self.settings.get("multiclass") == "ovr"


def svc(name: str, data: Source, **settings: Any) -> Case:
    return Case(name, data, "SVC", settings)


def linear(name: str, data: Source, C: float) -> Case:
    return svc(name, data, kernel="linear", C=C, multiclass="ovr")


SPAMBASE, MAGIC = Dense("spambase", "standard"), Dense("magic", "standard")
HOUSING = Dense("california_housing", "standard", standardise_target=True)
CPUSMALL = Dense("cpusmall", "standard", standardise_target=True)

RBF = {
    case.name: case
    for case in [
        svc("spambase", SPAMBASE, C=10, gamma=1 / 57),
        svc("phishing", Dense("phishing"), C=10, gamma=0.1),
        svc("magic", MAGIC, C=10, gamma=1 / 10),
        svc("a9a", Dense("a9a"), C=1, gamma=0.05),
        svc("a9a-hard", Dense("a9a"), C=100, gamma=0.5),
        svc("w8a", Dense("w8a"), C=10, gamma=0.05),
        svc("ijcnn1", Dense("ijcnn1"), C=32, gamma=2),
        svc("cod_rna", Dense("cod_rna", "standard"), C=10, gamma=1),
        svc("covtype", Dense("covtype", "standard", rows=50_000), C=10, gamma=0.1),
        svc("letter", Dense("letter", "pm1"), C=16, gamma=4),
        svc("pendigits", Dense("pendigits", "pm1"), C=10, gamma=0.5),
        svc("usps", Dense("usps", "pm1"), C=10, gamma=0.008),
    ]
}
KERNELS = [
    svc("poly-phishing", Dense("phishing"), kernel="poly", C=1, gamma=0.1, degree=3, coef0=1),
    svc("poly-usps", Dense("usps", "pm1"), kernel="poly", C=10, gamma=1 / 256, degree=3, coef0=1),
    svc("sigmoid-magic", MAGIC, kernel="sigmoid", C=1, gamma=0.01, coef0=-1),
    svc("sigmoid-spambase", SPAMBASE, kernel="sigmoid", C=10, gamma=0.002, coef0=-1),
    svc("laplacian-spambase", SPAMBASE, kernel="laplacian", C=10, gamma=1 / 57),
    svc("laplacian-magic", replace(MAGIC, rows=8_000), kernel="laplacian", C=10, gamma=0.1),
    svc("chi2-spambase", Dense("spambase", "unit"), kernel="chi2", C=10, gamma=0.5),
    svc("chi2-pendigits", Dense("pendigits", "unit"), kernel="chi2", C=10, gamma=0.5),
    svc("intersection-spambase", Dense("spambase", "unit"), kernel="intersection", C=10),
    svc("intersection-pendigits", Dense("pendigits", "unit"), kernel="intersection", C=1),
]
NU = [
    Case("nu-magic", MAGIC, "NuSVC", {"nu": 0.35, "gamma": 1 / 10}),
    Case("nu-a9a", Dense("a9a"), "NuSVC", {"nu": 0.35, "gamma": 0.05}),
    Case("nu-letter", Dense("letter", "pm1"), "NuSVC", {"nu": 0.1, "gamma": 4}),
]
REGRESSION = [
    Case("svr-housing", HOUSING, "SVR", {"C": 10, "epsilon": 0.1, "gamma": 1 / 8}),
    Case("svr-cpusmall", CPUSMALL, "SVR", {"C": 10, "epsilon": 0.1, "gamma": 1 / 12}),
    Case("nusvr-housing", HOUSING, "NuSVR", {"C": 10, "nu": 0.5, "gamma": 1 / 8}),
    Case("nusvr-cpusmall", CPUSMALL, "NuSVR", {"C": 10, "nu": 0.5, "gamma": 1 / 12}),
]
ONE_CLASS = [
    Case("one-magic", MAGIC, "OneClassSVM", {"nu": 0.1, "gamma": 1 / 10}),
    Case("one-cod_rna", Dense("cod_rna", "standard"), "OneClassSVM", {"nu": 0.05, "gamma": 1}),
    Case("one-usps", Dense("usps", "pm1"), "OneClassSVM", {"nu": 0.1, "gamma": 0.008}),
]
PROBABILITY = [replace(RBF[name], name=f"prob-{name}", probability=True) for name in ("spambase", "magic", "pendigits")]
_LINEAR_SETS: dict[str, Source] = {
    **{name: case.data for name, case in RBF.items() if name != "a9a-hard"},
    "reuters": Sparse("reuters"),
    "sms": Text("SMSSpamCollection"),
    "spamassassin": Text("spamassassin.jsonl.gz"),
    "waimai": Text("waimai_10k.csv", by_character=True),
}
LINEAR = [linear(f"{name}-C{C}", data, C) for name, data in _LINEAR_SETS.items() for C in (1, 100)]
UNTUNED = [
    svc("wide", Generated(10_000, 800), C=1, gamma=1 / 800),
    svc("five-classes", Generated(10_000, 30, classes=5), C=10, gamma=1 / 30),
    svc("spam-words", Dense("spam", subfolder="tutorial"), C=10, gamma=0.005),
    svc("reuters-rbf", Sparse("reuters"), C=10, gamma=1),
    svc("reuters-linear", Sparse("reuters"), kernel="linear", C=1),
    svc("linear", Generated(5_000, 20), kernel="linear", C=1),
    svc("poly", Generated(10_000, 30), kernel="poly", C=1, gamma=1 / 30, degree=3, coef0=1),
    svc("sigmoid", Generated(10_000, 30), kernel="sigmoid", C=1, gamma=0.003, coef0=-0.5),
]
SEARCH = [RBF["spambase"], svc("three-classes", Generated(2_000, 20, classes=3), gamma=1 / 20)]
TINY = svc("fit of 100 rows", Generated(100, 10), C=1, gamma=1 / 10)
ALL_COVTYPE = replace(RBF["covtype"], name="covtype-all", data=Dense("covtype", "standard"))
MANY_CLASSES = svc("1,000 classes", Generated(3000, 24, classes=1000))
LONG_LINEAR = linear("linear-long", Generated(2_000_000, 50), C=1)
