"""Turns a suite's results into Markdown tables and a list of missed targets."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.contenders import OURS, Contender
from benchmarks.judge import Verdict
from benchmarks.measure import Measurement, Unfinished
from benchmarks.suites import Case, Suite


@dataclass(frozen=True)
class Result:
    measured: Measurement
    verdict: Verdict
    score: float


@dataclass(frozen=True)
class Row:
    """Every contender's outcome on one case."""

    case: Case
    shape: tuple[int, int]
    outcomes: dict[Contender, Result | Unfinished]

    def ratio(self, seconds: Callable[[Result], float]) -> float | None:
        """The fastest peer's time over ours."""
        times = {who: seconds(result) for who, result in self.outcomes.items() if isinstance(result, Result)}
        ours = times.pop(OURS, None)
        return min(times.values()) / ours if ours and times else None


def fit_seconds(result: Result) -> float:
    return result.measured.fit_seconds


def predict_seconds(result: Result) -> float:
    return result.measured.predict_seconds


def markdown(suite: Suite, rows: list[Row]) -> str:
    def gap(result: Result) -> str:
        return f"{result.verdict.gap:.2e}" + ("" if result.verdict.exact else " ✗")

    sections = {
        "Fit, seconds": _timing_table(rows, fit_seconds),
        "KKT gap in float64 (✗: the gap, a constraint or b is not met)": _table(rows, gap),
        "Worst relative breach of a constraint": _table(rows, lambda r: f"{r.verdict.infeasibility:.0e}"),
        "Dual objective": _table(rows, lambda r: f"{r.verdict.objective:.7g}"),
        suite.score_title: _table(rows, lambda r: f"{r.score:.4f}"),
        "Peak memory added by the fit, MB": _table(rows, lambda r: f"{r.measured.peak_megabytes:.0f}"),
        "Predicting the test rows, seconds": _timing_table(rows, predict_seconds),
    }
    return f"## {suite.title}\n" + "".join(f"\n{title}:\n\n{_render(t)}" for title, t in sections.items())


def misses(suite: Suite, rows: list[Row]) -> list[str]:
    found, ratios = [], []
    for row in rows:
        for contender, outcome in row.outcomes.items():
            # A peer that failed might have been the fastest, so the ratio would prove nothing.
            if isinstance(outcome, Unfinished) and (contender == OURS or outcome.seconds is None):
                found.append(f"{row.case.name}: {contender.title} did not finish.")
            if isinstance(outcome, Result) and contender == OURS and not outcome.verdict.exact:
                found.append(f"{row.case.name}: our answer is not exact: {outcome.verdict}.")
        if ratio := row.ratio(fit_seconds):
            ratios.append(ratio)
            if ratio < suite.case_target:
                found.append(f"{row.case.name}: {ratio:.2f}× is under {suite.case_target}×.")
    if len(ratios) == len(suite.cases) and (mean := geometric_mean(ratios)) < suite.mean_target:
        found.append(f"{suite.title}: the geometric mean, {mean:.2f}×, is under {suite.mean_target}×.")
    return found


def _table(rows: list[Row], cell: Callable[[Result], str], *, show_limit: bool = False) -> list[list[str]]:
    def text(outcome: Result | Unfinished) -> str:
        if isinstance(outcome, Result):
            return cell(outcome)
        if outcome.seconds is None:
            return "failed"
        return f"> {outcome.seconds:.3g}" if show_limit else "stopped"

    header = ["case", "rows × columns", *(contender.title for contender in rows[0].outcomes)]
    body = [
        [row.case.name, "{:,} × {:,}".format(*row.shape), *map(text, row.outcomes.values())] for row in rows
    ]
    return [header, *body]


def _timing_table(rows: list[Row], seconds: Callable[[Result], float]) -> list[list[str]]:
    header, *body = _table(rows, lambda r: f"{seconds(r):.3g}", show_limit=seconds is fit_seconds)
    ratios = [row.ratio(seconds) for row in rows]
    if not any(ratios):
        return [header, *body]
    mean = geometric_mean(filter(None, ratios))
    return [
        [*header, "ratio to the fastest peer"],
        *([*line, f"{ratio:.1f}×" if ratio else ""] for line, ratio in zip(body, ratios, strict=True)),
        ["**geometric mean**", *[""] * (len(header) - 1), f"**{mean:.1f}×**"],
    ]


def _render(table: list[list[str]]) -> str:
    header, *body = table
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, rule, *body])
