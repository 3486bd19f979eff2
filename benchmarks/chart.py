"""Draws each speed-up against its target. Shape tells a miss as well as colour (Okabe and Ito's) does."""

import math
from html import escape
from typing import NamedTuple

from benchmarks.report import Section

WIDTH, LEFT, RIGHT, TOP, LINE = 760, 260, 60, 40, 22
MET, MISSED, CASE, INK = "#0072b2", "#d55e00", "#999", "#222"


class Line(NamedTuple):
    label: str
    ratio: float
    target: float
    cases: list[float]


def chart(sections: list[Section]) -> str:
    lines = [line for section in sections for line in _lines(section)]
    values = [1.0, 2.0, *(value for line in lines for value in (line.ratio, line.target, *line.cases))]
    low, high, bottom = min(values) / 1.2, max(values) * 1.2, TOP + LINE * len(lines)

    def x(ratio: float) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * math.log(ratio / low) / math.log(high / low), 1)

    parts = [f'<rect width="{WIDTH}" height="{bottom + 30}" fill="white"/>', *_legend()]
    for tick in (step * 10.0**power for power in range(-2, 4) for step in (1, 3)):
        if low <= tick <= high:
            parts.append(f'<path d="M{x(tick)} {TOP}V{bottom}" stroke="{CASE if tick == 1 else "#e4e4e4"}"/>')
            parts.append(_text(x(tick), bottom + 14, f"{tick:g}×", "middle"))
    for number, line in enumerate(lines):
        y = TOP + LINE * (number + 0.5)
        parts += [_text(LEFT - 10, y, line.label, "end"), _text(WIDTH - 10, y, f"{line.ratio:.1f}×", "end")]
        parts += [_case(x(ratio), y) for ratio in line.cases]
        parts += [_target(x(line.target), y), _result(x(line.ratio), y, line.ratio >= line.target)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 30}" width="{WIDTH}" '
        f'role="img" font-family="sans-serif" font-size="12" fill="{INK}">\n'
        "<title>Speed-ups against their targets</title>\n" + "\n".join(parts) + "\n</svg>\n"
    )


def _lines(section: Section) -> list[Line]:
    suite, rows = section.suite, section.rows
    if section.mean:
        return [Line(suite.title, section.mean, suite.mean_target, [row.ratio for row in rows if row.ratio])]
    heading = suite.title.partition(",")[0].partition(" against")[0]
    return [Line(f"{heading}: {row.name}", row.ratio, row.at_least, []) for row in rows if row.ratio and row.at_least]


def _legend() -> list[str]:
    y = TOP / 2
    return [
        _text(LEFT - 10, y, "Times as fast as the peer", "end"),
        *(_result(LEFT + 10, y, True), _text(LEFT + 22, y, "met")),
        *(_result(LEFT + 70, y, False), _text(LEFT + 82, y, "missed")),
        *(_target(LEFT + 148, y), _text(LEFT + 156, y, "target")),
        *(_case(LEFT + 218, y), _text(LEFT + 228, y, "one case of a geometric mean")),
    ]


def _result(x: float, y: float, met: bool) -> str:
    if met:
        return f'<circle cx="{x}" cy="{y}" r="5.5" fill="{MET}"/>'
    return f'<path d="M{x} {y - 6}l6.5 11h-13z" fill="{MISSED}"/>'


def _case(x: float, y: float) -> str:
    return f'<circle cx="{x}" cy="{y}" r="2" fill="{CASE}"/>'


def _target(x: float, y: float) -> str:
    return f'<path d="M{x} {y - 8}v16" stroke="{INK}" stroke-width="2"/>'


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}">{escape(words)}</text>'
