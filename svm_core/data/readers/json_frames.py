"""A table that is one JSON object: by column or by row, as pandas' `to_json` writes, or records under a key."""

import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Hints
from svm_core.errors import InvalidData

_SAMPLE = 100
# What pandas calls an index that has no name.
_UNNAMED_INDEX = re.compile(r"index|level_\d+")

# Records, or lists of cells with their names if there are any. The index is left behind.
Frame = tuple[list[Any], list[str] | None]


def frame_of(document: dict[str, Any], hints: Hints) -> Frame | None:
    """None if the object is a single record."""
    data, values = document.get("data"), list(document.values())
    if isinstance(data, list) and document.keys() <= {"columns", "index", "data"} and _are_all(data, list):
        columns = document.get("columns")
        return data, list(map(_name, columns)) if isinstance(columns, list) else None
    if isinstance(data, list) and isinstance(schema := document.get("schema"), dict) and _are_all(data, dict):
        return _without_index(data, schema.get("primaryKey")), None
    if values and _are_all(values, dict):
        return _from_nested(document, hints)
    tables = [value for value in values if isinstance(value, list) and value and _are_all(value, dict)]
    if len(tables) == 1 and not _are_expected(document, hints):
        return tables[0], None
    return _from_lists(document) if values and _are_all(values, list) else None


def _are_all(values: Iterable[Any], kind: type) -> bool:
    return set(map(type, values)) <= {kind}


def _are_expected(names: Iterable[str], hints: Hints) -> bool:
    return bool(hints.expected_names) and hints.matches(list(islice(names, limits.MOST_COLUMNS)))


def _name(label: Any) -> str:
    return ".".join(map(str, label)) if isinstance(label, list) else str(label)


def _without_index(records: list[dict[str, Any]], keys: Any) -> list[dict[str, Any]]:
    for key in keys if isinstance(keys, list) else ():
        if _UNNAMED_INDEX.fullmatch(str(key)):
            for record in records:
                record.pop(key, None)
    return records


def _from_lists(columns: dict[str, list[Any]]) -> Frame:
    (first, length), *others = ((name, len(cells)) for name, cells in columns.items())
    for name, other in others:
        if other != length:
            raise InvalidData(
                f"Column {name!r:.60} has {other:,} cells, but {first!r:.60} has {length:,}. "
                "Give each list one cell for every row."
            )
    return list(zip(*columns.values(), strict=True)), list(columns)


def _from_nested(outer: dict[str, dict[str, Any]], hints: Hints) -> Frame | None:
    inner = dict.fromkeys(chain.from_iterable(outer.values()))
    dotted = (f"{key}.{part}" for key, parts in outer.items() for part in parts)
    is_even = set(map(len, outer.values())) == {len(inner)}
    if not inner or _are_expected(dotted, hints):
        return None
    if (by_column := _are_expected(outer, hints)) == _are_expected(inner, hints):
        numbered_outer, numbered_inner = (all(key.lstrip("-").isdecimal() for key in keys) for keys in (outer, inner))
        if numbered_outer != numbered_inner:
            by_column = numbered_inner
        elif not numbered_outer and (not is_even or 1 in (len(outer), len(inner))):
            return None
        else:
            by_column = _holds_columns(outer, list(inner))
    if not by_column:
        return list(outer.values()), None
    limits.check_width(len(outer))
    limits.check_size(len(inner), len(inner) * len(outer))
    limits.check_filled(len(inner), len(outer), sum(map(len, outer.values())), "at the end")
    return list(zip(*(map(cells.get, inner) for cells in outer.values()), strict=True)), list(outer)


def _holds_columns(outer: dict[str, dict[str, Any]], inner: list[str]) -> bool:
    """Where the keys do not tell: a column's cells are of one type, and a row's need not be."""
    kinds = [[type(cells.get(key)) for key in _ends(inner)] for cells in _ends(list(outer.values()))]
    across, down = (
        all(len(set(line) - {type(None)}) < 2 for line in lines) for lines in (kinds, zip(*kinds, strict=True))
    )
    if across == down and len(outer) > len(inner):
        raise InvalidData(
            f"The JSON object has {len(outer):,} parts of {len(inner):,} cells, which may be its columns or its rows. "
            "Save it with `to_json(orient='split')`, or as a list of records."
        )
    return across or not down


def _ends(parts: list[Any]) -> list[Any]:
    return parts[:_SAMPLE] + parts[-1:]
