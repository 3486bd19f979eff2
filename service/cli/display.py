"""What the commands show to people. Users' text is never markup."""

import sys
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from svm_core.interface.report import Section, summary_sections, worded
from svm_core.model.summary import Notice, Summary

console = Console(markup=False, emoji=False, highlight=False)


def print_warnings(warnings: Iterable[dict[str, Any]]) -> None:
    for warning in warnings:
        print("svm:", worded(Notice(**warning)), file=sys.stderr)


def print_summary(summary: Summary) -> None:
    print_sections(summary_sections(summary))
    for warning in summary.warnings:
        console.print(worded(warning))


def print_sections(sections: Iterable[Section]) -> None:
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
