"""Turns a suite's rows into one Markdown table and a list of missed targets."""

from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np

from benchmarks.results import OUR, Entry, Row
from benchmarks.suites import Suite

LEGEND = "Marks: > stopped once it could not be the fastest peer; † saved from an earlier run; ✗ missed."


@dataclass(frozen=True)
class Section:
    suite: Suite
    jobs: dict[str, list[Row]]

    @property
    def rows(self) -> list[Row]:
        return [row for job in self.suite.jobs for row in self.jobs.get(job, [])]

    @property
    def mean(self) -> float | None:
        ratios = [row.ratio for row in self.rows if row.ratio]
        return geometric_mean(ratios) if ratios and self.suite.mean_target else None

    @property
    def misses_mean(self) -> bool:
        complete = sum(bool(row.ratio) for row in self.rows) == len(self.suite.jobs)
        return complete and self.mean is not None and self.mean < self.suite.mean_target

    @property
    def misses(self) -> list[str]:
        title = self.suite.title
        found = [f"{title}: {row.name}: {miss}" for row in self.rows for miss in row.misses]
        if self.misses_mean:
            found.append(f"{title}: the geometric mean, {self.mean:.2f}×, is under {self.suite.mean_target}×.")
        return found


def markdown(section: Section, *, details: bool = False) -> str:
    rows = section.rows
    units = {row.unit for row in rows}
    lines = [_line(row, with_unit=len(units) > 1) for row in rows]
    if section.mean:
        target = f"≥ {section.suite.mean_target:g}×" + " ✗" * section.misses_mean
        lines.append({"case": "**geometric mean**", "ratio": f"**{section.mean:.1f}×**", "target": target})
    contenders = [who for row in rows for who in row.entries]
    title = section.suite.title + (f" ({units.pop()})" if len(units) == 1 else "")
    parts = [f"### {title}\n", markdown_table(lines, ["case", "size", *contenders, "ratio", "target"])]
    if rows[-1].note:
        parts.append(f"{rows[-1].note}\n")
    if details and (more := _details(rows)):
        parts.append(markdown_table(more, []))
    return "\n".join(parts)


def _line(row: Row, *, with_unit: bool) -> dict[str, str]:
    return {
        "case": row.name,
        "size": row.size,
        **{who: _value(entry, f" {row.unit}" * with_unit) for who, entry in row.entries.items()},
        "ratio": "" if row.ratio is None else f"{row.ratio:.{1 if row.ratio >= 3 else 2}f}×",
        "target": (row.target + " ✗" * bool(row.misses)).strip(),
        "our objective": "" if row.primal_excess is None else f"{100 * row.primal_excess:+.2g}%",
        **row.ours.figures,
    }


def _details(rows: list[Row]) -> list[dict[str, str]]:
    return [
        {"case": row.name, "contender": who, "primal": f"{entry.primal:.7g}" if entry.primal else ""}
        | entry.figures
        | entry.details
        for row in rows
        for who, entry in row.entries.items()
        if entry.details or (entry.figures and who != OUR)
    ]


def _value(entry: Entry, unit: str) -> str:
    if entry.value is None:
        return "failed"
    number = (
        f"{entry.value:,.0f}"
        if entry.value >= 100
        else np.format_float_positional(entry.value, 3, fractional=False, trim="-")
    )
    return "> " * entry.stopped + number + unit + " †" * entry.saved


def markdown_table(lines: list[dict[str, str]], first: list[str]) -> str:
    """A column that is empty throughout is left out."""
    names = dict.fromkeys([*first, *(name for line in lines for name in line)])
    header = [name for name in names if any(line.get(name) for line in lines)]
    rule = ["---", *["--:"] * (len(header) - 1)]
    body = [[line.get(name, "") for name in header] for line in lines]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, rule, *body])
