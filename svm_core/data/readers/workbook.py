"""Workbooks. A sheet's cells are spelled as a CSV file would have them, and then read the same way."""

import datetime
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from python_calamine import CellError

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents, Reader
from svm_core.data.readers.grid import Grid
from svm_core.data.readers.header import find_heading
from svm_core.data.readers.numbers import decimal_mark
from svm_core.data.readers.rows import Row, Rows
from svm_core.data.readers.sheet_xml import cell_name
from svm_core.data.readers.sheets import HEAD_ROWS, Sheet, is_filled, load_sheet
from svm_core.data.readers.source import Source
from svm_core.data.table import Table
from svm_core.errors import InvalidData

# Stands, with its cell's name, for a formula without a result. XML cannot hold this character.
NO_RESULT = "\uffff"


def workbook_reader(source: Source, kind: str) -> Reader:
    sheet, options, hints = load_sheet(source, kind), source.options, source.hints
    _mark_uncalculated(sheet)
    filled = [(line, cells) for line, cells in enumerate(sheet.cells, 1) if any(map(is_filled, cells))]
    margin = min((next(at for at, c in enumerate(cells) if is_filled(c)) for _, cells in filled), default=0)
    typed = [(line, [c.strip() for c in cells if isinstance(c, str)]) for line, cells in filled[:HEAD_ROWS]]
    decimal = options.decimal or decimal_mark(typed, None, hints.decimal)

    def spelled(rows: list[tuple[int, list[Any]]]) -> list[Row]:
        return [(line, [_spell(cell, decimal) for cell in cells[margin:]]) for line, cells in rows]

    def rows_from(first_line: int) -> list[Row]:
        return spelled([row for row in filled if row[0] >= first_line][:HEAD_ROWS])

    heading = find_heading(rows_from(options.header_line or 1), options, hints)
    if heading.headers and (line := sheet.join_header(heading.headers[0][0])):
        rows = spelled([(line, sheet.cells[line - 1])]) + rows_from(line + 1)
        joined = find_heading(rows, options.model_copy(update={"header_line": line}), hints)
        heading = replace(joined, titles=heading.titles)
    for name in heading.names or ():
        if name.startswith(NO_RESULT):
            raise InvalidData(f"{_no_result(name, sheet)}.")
    body = [row for row in filled if row[0] > heading.last_line]
    guesses = sheet.fill_down({line for line, _ in body}) if options.fill_merged else ()
    if options.all_rows and body:
        body = list(enumerate(sheet.cells, 1))[heading.last_line : body[-1][0]]
    grid = Grid(heading, decimal, hints)
    unreadable: dict[str, str] = {}

    def read() -> Iterator[Contents]:
        step = limits.rows_per_chunk(grid.width)
        for chunk in grid.read(Rows.of(spelled(body[start : start + step])) for start in range(0, len(body), step)):
            table = _without_uncalculated(chunk.table, sheet, unreadable) if sheet.uncalculated else chunk.table
            yield Contents(replace(table, guesses=table.guesses + guesses))

    return read


def _mark_uncalculated(sheet: Sheet) -> None:
    """Calamine leaves out the rows and columns at the far ends that seem empty."""
    if not sheet.uncalculated:
        return
    cells = sheet.cells
    height, width = (max(places) + 1 for places in zip(*sheet.uncalculated, strict=True))
    width = max(width, len(cells[0]))
    limits.check_size(height, max(height, len(cells)) * width)
    cells += [[] for _ in range(height - len(cells))]
    for row in cells:
        row += [""] * (width - len(row))
    for at, column in sheet.uncalculated:
        cells[at][column] = NO_RESULT + cell_name(at, column)


def _no_result(mark: str, sheet: Sheet) -> str:
    return (
        f"Cell {mark[1:]} of sheet {sheet.name!r} holds a formula but not its result. "
        "Open the workbook in a spreadsheet program, recalculate it and save it again"
    )


def _without_uncalculated(table: Table, sheet: Sheet, known: dict[str, str]) -> Table:
    """A column with such a formula is refused only if it is used. `known` remembers those of other chunks."""
    unreadable = {}
    for position, column in enumerate(table.cells if isinstance(table.cells, tuple) else ()):
        name = table.name(position)
        marks = (cell for cell in column if cell and cell[0] == NO_RESULT)
        if name not in known and column.dtype == object and (mark := next(marks, None)):
            known[name] = f"{_no_result(mark, sheet)}, or list the column {name!r:.60} in ignore."
        if name in known:
            column[:], unreadable[position] = None, known[name]
    return replace(table, unreadable=unreadable)


def _spell(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return cell.value if isinstance(cell, CellError) else str(cell).strip()
