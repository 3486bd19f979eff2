"""Time svm_core beside its peers and print Markdown tables. The exit status is 1 if a target is missed."""

import argparse
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from joblib import cpu_count

from benchmarks.contenders import CONTENDERS, OURS, Contender
from benchmarks.judge import judge, score
from benchmarks.measure import Unfinished, measure
from benchmarks.report import Result, Row, markdown, misses
from benchmarks.suites import SUITES, Case

LONGEST_FIT_SECONDS = 600.0


def run_case(case: Case, folder: Path, contenders: list[Contender]) -> Row:
    split = case.data.load(folder)
    outcomes: dict[Contender, Result | Unfinished] = {}
    limit = LONGEST_FIT_SECONDS
    for contender in (contender for contender in contenders if contender.offers(case)):
        measured = measure(contender, case, split, limit)
        if isinstance(measured, Unfinished):
            outcomes[contender] = measured
            print(f"{case.name}, {contender.title}: {measured}", file=sys.stderr)
            continue
        verdict = judge(case, split, measured.answer)
        outcomes[contender] = Result(measured, verdict, score(case, split, measured.predictions))
        progress = f"{measured.fit_seconds:.3g} s, gap {verdict.gap:.2e}"
        print(f"{case.name}, {contender.title}: {progress}", file=sys.stderr)
        if contender != OURS:  # A peer this far behind cannot change the ratio.
            limit = min(limit, 3 * measured.fit_seconds + 2)
    return Row(case, split.X_train.shape, outcomes)


def describe_machine() -> str:
    libraries = ["numpy", "numba", "scikit-learn"]
    if CONTENDERS["intel32"].installed:
        libraries.append("scikit-learn-intelex")
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    return f"{cpu_count()} cores, {platform.machine()}; Python {platform.python_version()}, {versions}."


def parse_arguments() -> argparse.Namespace:
    cases = [case.name for suite in SUITES.values() for case in suite.cases]
    installed = [name for name, contender in CONTENDERS.items() if contender.installed]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds bench/*.npz and sparse/*.bz2")
    for option, names in [("--suites", list(SUITES)), ("--cases", cases), ("--contenders", installed)]:
        parser.add_argument(
            option,
            nargs="+",
            choices=names,
            default=names,
            metavar="NAME",
            help="of %(choices)s (default: all)",
        )
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder. Name the one that holds the data sets.")
    if not any(case.name in arguments.cases for name in arguments.suites for case in SUITES[name].cases):
        parser.error("None of those cases is in those suites. Leave out --suites.")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    # These pin OpenBLAS to an older processor's code, which would slow some contenders and not others.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    contenders = [contender for name, contender in CONTENDERS.items() if name in arguments.contenders]
    print(describe_machine())
    missed = []
    for suite in (SUITES[name] for name in arguments.suites):
        rows = [
            run_case(case, arguments.data, contenders) for case in suite.cases if case.name in arguments.cases
        ]
        if rows:
            print(f"\n{markdown(suite, rows)}", end="", flush=True)
            missed += misses(suite, rows)
    for miss in missed:
        print(f"Missed: {miss}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
