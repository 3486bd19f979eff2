"""Time the library, the server and the command beside their peers, and print Markdown tables.

Each result is merged into results.json in the output folder as it comes; report.md and ratios.svg there
show all that the file holds. The exit status is 1 if a target of the chosen suites is missed.
"""

import argparse
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import httpx
from joblib import cpu_count

from benchmarks.chart import chart
from benchmarks.contenders import CONTENDERS, INTEL32, ONNX, OURS, Run
from benchmarks.measure import Failed
from benchmarks.report import LEGEND, Section, markdown
from benchmarks.results import Results
from benchmarks.suites import SUITES


def main(words: list[str]) -> int:
    arguments = parse_arguments(words)
    contenders = tuple(who for name, who in CONTENDERS.items() if name in arguments.contenders or who == OURS)
    run, file = Run(arguments.data, contenders, arguments.details), arguments.out / "results.json"
    results = Results.load(file) if file.exists() else Results(describe_machine())
    if not arguments.saved and results.machine != describe_machine():
        sys.exit(f"{file} was measured on: {results.machine} Delete it, or choose another --out.")
    print(f"{results.machine} {LEGEND}")
    missed = []
    for name in arguments.suites:
        jobs = [job for job in SUITES[name].jobs if job in (arguments.cases or [job])]
        if not arguments.saved:
            missed += run_jobs(name, jobs, run, results, file)
        saved = results.suites.get(name, {})
        if (section := Section(SUITES[name], {job: saved[job] for job in jobs if job in saved})).rows:
            print(f"\n{markdown(section, details=arguments.details)}", end="", flush=True)
            missed += section.misses
    write_report(results, arguments.out, arguments.details)
    for miss in missed:
        print(f"Missed: {miss}", file=sys.stderr)
    return 1 if missed else 0


def run_jobs(suite: str, jobs: list[str], run: Run, results: Results, file: Path) -> list[str]:
    """Returns why any could not be measured. Their earlier rows are dropped, lest they pass for new ones."""
    failures = []
    for job in jobs:
        start = time.perf_counter()
        try:
            rows = SUITES[suite].jobs[job](run)
        except (Failed, OSError, httpx.HTTPError, subprocess.TimeoutExpired) as error:
            rows = []
            failures.append(f"{SUITES[suite].title}: {job} was not measured. {error}")
        results.record(suite, job, rows)
        results.save(file)
        outcome = "done" if rows else failures[-1]
        print(f"[{time.perf_counter() - start:5.1f} s] {suite}, {job}: {outcome}", file=sys.stderr)
    return failures


def write_report(results: Results, folder: Path, details: bool) -> None:
    sections = [Section(suite, results.suites.get(name, {})) for name, suite in SUITES.items()]
    tables = [markdown(section, details=details) for section in sections if section.rows]
    (folder / "report.md").write_text("\n".join([f"{results.machine} {LEGEND}\n", *tables]))
    (folder / "ratios.svg").write_text(chart(sections))


def describe_machine() -> str:
    libraries = ["numpy", "numba", "scikit-learn"]
    libraries += ["scikit-learn-intelex"] * INTEL32.installed + ["onnxruntime"] * ONNX.installed
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    return f"{cpu_count()} cores, {platform.machine()}; Python {platform.python_version()}, {versions}."


def parse_arguments(words: list[str]) -> argparse.Namespace:
    installed = [name for name, contender in CONTENDERS.items() if contender.installed]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds bench/, sparse/, text/ and tutorial/")
    for option, names in [("--suites", list(SUITES)), ("--contenders", installed)]:
        add(option, nargs="+", choices=names, default=names, metavar="NAME", help="of %(choices)s (default: all)")
    add("--cases", nargs="+", metavar="NAME", help="only these cases of the suites")
    add("--out", type=Path, default=Path("build/bench"), help="the output folder (default: %(default)s)")
    add("--details", action="store_true", help="judge and score the peers too, and add tables of that")
    add("--saved", action="store_true", help="measure nothing; report what the output folder holds")
    arguments = parser.parse_args(words)
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder. Name the one that holds the data sets.")
    known = dict.fromkeys(job for name in arguments.suites for job in SUITES[name].jobs)
    if unknown := [case for case in arguments.cases or [] if case not in known]:
        parser.error(f"Those suites have no case {unknown[0]}. Choose from {', '.join(known)}.")
    if arguments.saved and not (arguments.out / "results.json").exists():
        parser.error(f"{arguments.out} holds no results. Leave out --saved.")
    arguments.out.mkdir(parents=True, exist_ok=True)
    return arguments
