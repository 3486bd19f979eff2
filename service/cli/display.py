"""What the commands print. Users' text is never markup."""

import sys
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from svm_core.interface.report import Section, score_sections, summary_sections, worded
from svm_core.model.results import Evaluation
from svm_core.model.summary import Notice, Summary
from svm_core.workflows.answers import as_json

console = Console(markup=False, emoji=False, highlight=False)


def print_warnings(warnings: Iterable[dict[str, Any]]) -> None:
    for warning in warnings:
        print("svm:", worded(Notice(**warning)), file=sys.stderr)


def print_summary(summary: Summary, json: bool) -> None:
    if json:
        sys.stdout.buffer.write(as_json(summary.model_dump(mode="json")) + b"\n")
    else:
        _print_sections(summary_sections(summary), map(worded, summary.warnings))


def print_scores(scores: Evaluation, json: bool) -> None:
    if json:
        sys.stdout.buffer.write(as_json(scores) + b"\n")
    else:
        _print_sections(score_sections({"score": scores}))
        print_warnings(scores.get("warnings", ()))


def _print_sections(sections: Iterable[Section], notes: Iterable[str] = ()) -> None:
    for header, rows in sections:
        columns = [
            Column(name, justify="right" if position else "left", overflow="fold")
            for position, name in enumerate(header)
        ] or [Column(style="bold", no_wrap=True), Column(overflow="fold")]
        table = Table(*columns, box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False)
        for row in rows:
            table.add_row(*row)
        console.print(table)
        console.print()
    for note in notes:
        console.print(note)
