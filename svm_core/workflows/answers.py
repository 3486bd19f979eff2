"""Predictions written out: as JSON, as JSON Lines, or as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from svm_core.data.names import distinct_names

Answer = dict[str, Any]

# What a spreadsheet would run. A signed number, or a sign alone, is harmless.
FORMULA = re.compile(r"(?![+-](?:[\d.,]+(?:[eE][+-]?\d+)?)?\Z)(?:\s*[=+\-@]|[\t\r])")


def as_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def as_csv(answer: Answer, *, header: bool = True) -> bytes:
    names, columns = zip(*as_columns(answer), strict=True)
    text = io.StringIO()
    writer = csv.writer(text)
    if header:
        writer.writerow(map(_cell, names))
    cells = [column.tolist() if isinstance(column, np.ndarray) else map(_cell, column) for column in columns]
    writer.writerows(zip(*cells, strict=True))
    return text.getvalue().encode()


def as_json_lines(answer: Answer) -> bytes:
    names, columns = zip(*_lines(answer), *_outcomes(answer), strict=True)
    rows = [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]
    for name, column in answer.get("kept", {}).items():
        for row, cell in zip(rows, column, strict=True):
            row.setdefault("kept", {})[name] = cell
    return b"".join(as_json(row) + b"\n" for row in rows)


def as_columns(answer: Answer) -> list[tuple[str, Sequence[Any]]]:
    """`line` comes and goes with the file, so it is last, where it moves no other column."""
    lines, kept, outcomes = _lines(answer), answer.get("kept", {}), _outcomes(answer)
    names = distinct_names(list(kept), (name for name, _ in lines + outcomes), verbatim=True)
    return [*zip(names, kept.values(), strict=True), *outcomes, *lines]


def _lines(answer: Answer) -> list[tuple[str, Any]]:
    return [("line", answer["line"])] if "line" in answer else []


def _outcomes(answer: Answer) -> list[tuple[str, Any]]:
    columns = [("prediction", answer["predictions"])]
    for field, name in (("decision_values", "decision_value"), ("probabilities", "probability")):
        if field not in answer:
            continue
        values = np.asarray(answer[field])
        if values.ndim == 1:
            columns.append((name, values))
        else:
            names = (f"{name}_{_text(label)}" for label in answer["classes"])
            columns += zip(names, values.T, strict=True)
    if "explanations" in answer:
        columns.append(("explanation", answer["explanations"]))
    if "column_effects" in answer:
        columns.append(("column_effects", answer["column_effects"]))
    return columns


def _text(value: object) -> str:
    return value if isinstance(value, str) else as_json(value).decode()


def _cell(value: object) -> str:
    text = "" if value is None else _text(value)
    return f"'{text}" if FORMULA.match(text) else text
