"""A model's summary as small tables of plain text, for a terminal or a notebook."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from svm_core.model.summary import Notice, Summary
from svm_core.params import TrainingSettings

MOST_LISTED = 30
MOST_CONFUSED = 10
MOST_TOP_FEATURES = 10


class Section(NamedTuple):
    header: list[str]  # Empty for a list of facts.
    rows: list[list[str]]

    @classmethod
    def of(cls, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> "Section":
        filled = (row for row in rows if any(cell is not None for cell in row[1:]))
        return cls(list(map(_plain, header)), [list(map(_plain, row)) for row in filled])


def summary_sections(summary: Summary) -> Iterator[Section]:
    yield Section.of((), _facts(summary).items())
    if summary.metrics:
        yield from score_sections(summary.metrics)
    if summary.top_features and len(summary.machines) == 1:
        top = summary.top_features[0][:MOST_TOP_FEATURES]
        yield Section.of(("most telling", "weight"), [(one.feature, one.weight) for one in top])


def score_sections(by_rows: Mapping[str, Mapping[str, Any]]) -> Iterator[Section]:
    """A column for each set of rows, then the details of the last."""
    *_, last = by_rows.values()
    names = [name for name, value in last.items() if isinstance(value, int | float)]
    yield Section.of(("", *by_rows), [(name, *(scores.get(name) for scores in by_rows.values())) for name in names])
    per_class = last.get("per_class") or {}
    if 0 < len(per_class) <= MOST_LISTED:
        measures = next(iter(per_class.values()))
        yield Section.of(("class", *measures), [(label, *row.values()) for label, row in per_class.items()])
    if last.get("confusion_matrix") and len(per_class) <= MOST_CONFUSED:
        rows = [(label, *row) for label, row in zip(per_class, last["confusion_matrix"], strict=True)]
        yield Section.of(("true ↓ predicted →", *per_class), rows)


def worded(warning: Notice) -> str:
    column = "" if warning.column is None else f" on column {warning.column!r}"
    count = f" ({warning.count:,} ×)" if warning.count else ""
    return _plain(f"Warning{column}{count}: {warning.detail}")


def as_html(summary: Summary) -> str:
    def tagged(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

    def table(section: Section) -> str:
        header = f"<thead><tr>{tagged('th', section.header)}</tr></thead>" if section.header else ""
        rows = "".join(f"<tr>{tagged('th', row[:1])}{tagged('td', row[1:])}</tr>" for row in section.rows)
        return f"<table>{header}<tbody>{rows}</tbody></table>"

    tables, warnings = "".join(map(table, summary_sections(summary))), tagged("p", map(worded, summary.warnings))
    # The classes keep a notebook from reading two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{tables}{warnings}</div>'


def _facts(summary: Summary) -> dict[str, Any]:
    fit, defaults = summary.fit, TrainingSettings.model_validate({}).model_dump(mode="json") | {"C": None}
    chosen = {name: value for name, value in summary.params.items() if value not in (None, defaults.get(name))}
    n_rows = "an unknown number" if summary.is_foreign else f"{summary.n_rows:,}"
    facts = {
        "task": summary.task,
        "classes": summary.classes and _listed(summary.classes),
        "rows": f"{n_rows}, of which {summary.n_support:,} are support vectors",
        "settings": _settings(chosen),
        "fit": "by LIBSVM"
        if fit.kkt_gap is None
        else f"{fit.iterations:,} steps in {fit.seconds:.3g} s, KKT gap {fit.kkt_gap:.2g}",
    }
    if summary.search:
        best, results = summary.search["best"], summary.search["results"]
        facts["search"] = f"{_settings(best)}: the best of {len(results):,}"
    by_type: dict[str, list[str]] = {}
    for column in summary.columns:
        by_type.setdefault(f"{column.type} columns" if column.used else "unused columns", []).append(column.name)
    return facts | {kind: _listed(names) for kind, names in by_type.items()}


def _settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_plain(value)}" for name, value in settings.items())


def _listed(values: Sequence[Any]) -> str:
    more = f" and {len(values) - MOST_LISTED:,} more" if len(values) > MOST_LISTED else ""
    return ", ".join(map(_plain, values[:MOST_LISTED])) + more


def _plain(value: Any) -> str:
    """Users' text is never a terminal's control code."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
