"""xlsx workbooks. A sheet's cells are spelled as a CSV file would have them, and then read the same way."""

import datetime
from collections.abc import Callable, Iterator
from typing import IO, Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from service.readers import limits, sheet_xml
from service.readers.contents import Contents, Hints, Reader
from service.readers.grid import Grid
from service.readers.header import MOST_TITLE_ROWS, find_heading
from service.readers.numbers import decimal_mark
from service.readers.rows import Row, Rows
from service.readers.source import Source, open_zip, refusing_damage
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.params import FileOptions

Sheet = list[list[Any]]
HEAD_ROWS = 1000


def workbook_reader(source: Source, options: FileOptions, hints: Hints) -> Reader:
    with source.seekable() as file, refusing_damage("workbook"):
        archive = open_zip(file)
        sheet_xml.check_extent(archive)
        file.seek(0)
        sheets = _load(file, options.sheet)
        name = _choose(sheets, hints)
        sheet = [] if name is None else sheets[name]
        for row, column, error in [] if name is None else sheet_xml.error_cells(archive, name):
            sheet[row - 1][column - 1] = error

    filled = [(line, cells) for line, cells in enumerate(sheet, 1) if any(map(_is_filled, cells))]
    margin = min((next(at for at, c in enumerate(cells) if _is_filled(c)) for _, cells in filled), default=0)
    typed = [(line, [c.strip() for c in cells if isinstance(c, str)]) for line, cells in filled[:HEAD_ROWS]]
    decimal = options.decimal or decimal_mark(typed, None)

    def spelled(rows: list[tuple[int, list[Any]]]) -> list[Row]:
        return [(line, [_spell(cell, decimal) for cell in cells[margin:]]) for line, cells in rows]

    head = [row for row in filled if row[0] >= (options.header_line or 1)][:HEAD_ROWS]
    heading = find_heading(spelled(head), options, hints)
    body = [row for row in filled if row[0] > heading.last_line]
    grid = Grid(heading, decimal, hints)

    def read() -> Iterator[Contents]:
        step = limits.rows_per_chunk(grid.width)
        return grid.read(Rows.of(spelled(body[start : start + step])) for start in range(0, len(body), step))

    return read


def _load(file: IO[bytes], wanted: str | None) -> dict[str, Sheet]:
    with CalamineWorkbook.from_filelike(file) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if wanted is not None:
            names = [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]
            if not names:
                known = ", ".join(repr(sheet.name) for sheet in sheets)
                raise InvalidSetting(f"The workbook has no sheet {wanted!r}. Set `sheet` to one of {known:.500}.")
        return {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }


def _choose(sheets: dict[str, Sheet], hints: Hints) -> str | None:
    """The only sheet that holds a table, passing over empty sheets and smaller ones with notes."""
    sizes = {name: sum(len(cells) - cells.count("") for cells in sheet) for name, sheet in sheets.items()}
    names = [name for name in sheets if sizes[name]]

    def has_expected_names(sheet: Sheet) -> bool:
        rows = (cells for cells in sheet[:MOST_TITLE_ROWS] if _count_filled(cells) > 1)
        return any(hints.matches([str(cell) for cell in cells]) for cells in rows)

    def has_columns(sheet: Sheet) -> bool:
        return sum(_count_filled(cells) > 1 for cells in sheet[:HEAD_ROWS]) > 1

    def has_numbers(sheet: Sheet) -> bool:
        return sum(any(type(cell) in (int, float) for cell in cells) for cells in sheet[:HEAD_ROWS]) > 1

    names = [name for name in names if has_expected_names(sheets[name])] or names
    test: Callable[[Sheet], bool]
    for test in has_columns, has_numbers:
        if names and test(sheets[max(names, key=sizes.__getitem__)]):
            names = [name for name in names if test(sheets[name])]
    if len(names) > 1:
        raise InvalidData(
            f"Several sheets hold a table: {', '.join(map(repr, names)):.500}. Set `sheet` to one of them."
        )
    return names[0] if names else None


def _is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _count_filled(cells: list[Any]) -> int:
    return sum(map(_is_filled, cells))


def _spell(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(cell).strip()
