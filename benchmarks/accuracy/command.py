"""Print held-out errors and training times as Markdown tables. The exit status is 1 if a target is missed."""

import argparse
from pathlib import Path

from benchmarks.accuracy import tables
from benchmarks.accuracy.contenders import ours
from benchmarks.accuracy.suites import MISSED, SUITES
from benchmarks.command import describe_machine
from benchmarks.report import markdown_table


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds accuracy/ and bench/")
    parser.add_argument("--suites", nargs="+", choices=list(SUITES), default=list(SUITES))
    arguments, missed = parser.parse_args(words), False
    if not (arguments.data / "accuracy").is_dir():
        parser.error(f"{arguments.data} holds no folder accuracy/. Name the one that holds the data sets.")
    print(describe_machine())
    ours(tables.generated(1000))()  # Loads the compiled code, as a server does before it is ready.
    for name in arguments.suites:
        table = markdown_table(list(SUITES[name](arguments.data)), [])
        print(f"\n### {name}\n\n{table}", end="", flush=True)
        missed |= MISSED in table
    return int(missed)
