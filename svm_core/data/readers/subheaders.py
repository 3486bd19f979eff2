"""Rows between the header and the data: a survey's questions, units, types, a rule of dashes."""

import re
from collections import Counter
from collections.abc import Collection

from svm_core.data.readers.numbers import is_absent, is_number, is_word

MOST_SUBHEADERS = 3
ROWS_COMPARED = 100
# Fewer signs, such as `+` and `--`, may be values.
_RULE = re.compile(r"(?=.*[-–—=]{3})[-–—=:+\s]*")
TYPE_NAME = re.compile(
    r"(str(ing)?|text|chr|char(acter)?|object|factor|categor(y|ical)|nominal|ordinal|discrete|bool(ean)?|logical"
    r"|num(ber|eric)?|int(eger)?|float|double|real|continuous)\d*",
    re.I,
)
_UNIT = re.compile(r"[(\[{<].*[)\]}>]|[^\w\s]")
# Answers that a row of data may well give to every question.
_NO_ANSWER = re.compile(r"unknown|other|missing|refused|declined|pending|absent|tbd|(not|no|don.t|prefer) .*", re.I)


def count_subheaders(names: list[str], body: list[list[str]], as_text: Collection[int] = ()) -> int:
    """How many of the rows that begin the body are not data. A code is no surprise in a column that is `as_text`."""
    most = 0
    while most < min(MOST_SUBHEADERS, len(body) - 1) and _may_be_subheader(names, body[most]):
        most += 1
    for count in range(most, 0, -1):
        rows = [
            cells for cells in body[count : count + max(5, min(ROWS_COMPARED, 5000 // len(names)))] if cells != names
        ]
        rows = [cells for cells in rows if len(cells) >= len(names) and cells not in body[:count]]
        columns = [Counter(cell for cell in column if not is_absent(cell)) for column in zip(*rows, strict=False)]
        if rows and all(_is_subheader(names, cells, columns, len(rows), as_text) for cells in body[:count]):
            return count
    return 0


def _may_be_subheader(names: list[str], cells: list[str]) -> bool:
    fits = len(cells) >= len(names) and not any(cells[len(names) :])
    return (fits and not any(map(is_number, cells))) or bool(_RULE.fullmatch(" ".join(cells)))


def _is_subheader(
    names: list[str], cells: list[str], columns: list[Counter[str]], n_rows: int, as_text: Collection[int]
) -> bool:
    """None of its cells is like those below, and enough of them could not be a rare value either."""
    if _RULE.fullmatch(" ".join(cells)):
        return True
    over_numbers, over_categories, others, gaps = [], [], 0, 0
    for at, (name, cell, below) in enumerate(zip(names, cells, columns, strict=False)):
        size = below.total()
        is_numeric = sum(count for value, count in below.items() if not is_word(value)) > 0.9 * size
        if not cell:
            gaps += is_numeric and size == n_rows
        elif is_absent(cell) or not below:
            continue
        elif cell in below or (is_numeric and not is_word(cell)):
            return False
        elif _NO_ANSWER.fullmatch(cell):
            others += 1
        elif is_numeric:
            over_numbers += [] if at in as_text and cell.isalnum() else [cell]
        elif size >= 10 and len(below) <= size / 3:
            is_label = (
                cell.endswith(("?", "Response"))
                or bool(_UNIT.fullmatch(cell) or TYPE_NAME.fullmatch(cell))
                or name.casefold() in cell.casefold().split()
            )
            over_categories.append((cell, is_label or len(cell.split()) > 1 + max(len(v.split()) for v in below)))
        else:
            others += 1
    if over_numbers:
        is_unit = bool(_UNIT.fullmatch(over_numbers[0]))
        return len(over_numbers) + len(over_categories) > 1 or is_unit or (len(names) > 1 and not others)
    signs = sum(is_label + cell.endswith("?") for cell, is_label in over_categories)
    return len(names) > 1 and signs > 0 and signs + gaps + len(over_categories) > 2
