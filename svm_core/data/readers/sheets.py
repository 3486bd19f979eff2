"""The sheet of an xlsx or xls workbook that holds the table, with what is known of its cells."""

import re
from typing import Any, NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from svm_core.data.readers import limits, sheet_xml
from svm_core.data.readers.contents import Hints
from svm_core.data.readers.header import MOST_TITLE_ROWS
from svm_core.data.readers.sheet_xml import Area, Place, cell_name
from svm_core.data.readers.source import Source, open_zip, refusing_damage
from svm_core.data.table import Guess
from svm_core.errors import InvalidData, InvalidSetting

Cells = list[list[Any]]
HEAD_ROWS = 1000
# A taller cell beside the header is a caption down the side of the table.
MOST_HEADER_ROWS = 3
# An xlsx file with a password is wrapped in the container of xls, under this name.
_WRAPPED = "EncryptedPackage\0".encode("utf-16-le")
# An xls file with a password says so in the record after its first, or after that and WriteProtect.
_LOCKED = re.compile(rb"\x09\x08\x10\x00\x00\x06\x05\x00.{12}(\x86\x00\x00\x00)?\x2f\x00", re.DOTALL)


class Sheet(NamedTuple):
    name: str
    cells: Cells
    merged: list[Area]  # Only the first cell of each has the value.
    uncalculated: list[Place]  # Formulas that were saved without their results.

    def join_header(self, line: int) -> int | None:
        """If merged cells make the header on this line taller, names its columns in its last line, and gives that.

        A column's name is the lowest that it has: the ones above it name groups of columns.
        """
        tall = [
            (top, bottom)
            for (top, _), (bottom, _) in self.merged
            if top < line <= bottom + 1 and 0 < bottom - top < MOST_HEADER_ROWS and bottom < len(self.cells)
        ]
        if not tall:
            return None
        rows = self.cells[min(top for top, _ in tall) : (last := max(bottom for _, bottom in tall) + 1)]
        rows[-1][:] = [next(filter(is_filled, reversed(column)), "") for column in zip(*rows, strict=True)]
        return last

    def fill_down(self, data_lines: set[int]) -> tuple[Guess, ...]:
        """Gives each row of data the merged value that it shows. A row with nothing else in it stays blank."""
        changed: set[int] = set()
        first, reached = None, dict[int, int]()
        for (top, column), (bottom, _) in sorted(self.merged):
            # Merged cells do not overlap, unless the file is damaged.
            if top + 1 not in data_lines or not reached.get(column, -1) < top or column >= len(self.cells[top]):
                continue
            reached[column], value = bottom, self.cells[top][column]
            for row in range(top + 1, min(bottom + 1, len(self.cells)) if is_filled(value) else 0):
                if row + 1 in data_lines and not is_filled(self.cells[row][column]):
                    self.cells[row][column] = value
                    changed.add(row)
                    first = first or f"{cell_name(top, column)}:{cell_name(bottom, column)}"
        if not changed:
            return ()
        detail = (
            f"Cells that are merged over rows, such as {first}, gave their value to each of those rows. "
            "To leave all but the first empty, set `fill_merged` to false."
        )
        return (Guess("merged_cells", detail, n_rows=len(changed)),)


def load_sheet(source: Source, kind: str) -> Sheet:
    with source.seekable() as file, refusing_damage("workbook"):
        archive = open_zip(file) if kind == "xlsx" else None
        if archive:
            limits.check_sheets(sheet_xml.extents(archive))
        elif _WRAPPED in (data := file.read()) or _LOCKED.search(data):
            raise InvalidData("The workbook is encrypted. Save it without a password, or as CSV.")
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as book:
            names = _names(book, source.options.sheet)
            loaded = {name: book.get_sheet_by_name(name, load_merged_cells=not archive) for name in names}
            limits.check_sheets((sheet.end[0] + 1, sheet.end[1] + 1) for sheet in loaded.values() if sheet.end)
            sheets = {name: sheet.to_python(False, preserve_errors=True) for name, sheet in loaded.items()}
            if (name := _choose(sheets, source.hints)) is None:
                return Sheet("", [], [], [])
            if archive:
                return Sheet(name, sheets[name], *sheet_xml.merged_and_uncalculated(archive, name))
            return Sheet(name, sheets[name], loaded[name].merged_cell_ranges, _uncalculated(book, loaded[name]))


def _names(book: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not (names := [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]):
        known = ", ".join(repr(sheet.name) for sheet in sheets)
        raise InvalidSetting(f"The workbook has no sheet {wanted!r}. Set `sheet` to one of {known:.500}.")
    return names


def _uncalculated(book: CalamineWorkbook, sheet: CalamineSheet) -> list[Place]:
    """xlwt gives each formula an empty text for its result. Unlike a spreadsheet program, it dates no file."""
    if book.workbook_properties.created is not None:
        return []
    rows = enumerate(sheet.to_python(False, preserve_errors=True, empty_as_none=True))
    return [(row, column) for row, cells in rows if "" in cells for column, cell in enumerate(cells) if cell == ""]


def _choose(sheets: dict[str, Cells], hints: Hints) -> str | None:
    """The only sheet that holds a table, passing over empty sheets and smaller ones with notes."""
    sizes = {name: sum(len(cells) - cells.count("") for cells in sheet) for name, sheet in sheets.items()}
    names = [name for name in sheets if sizes[name]]

    def has_expected_names(sheet: Cells) -> bool:
        rows = (cells for cells in sheet[:MOST_TITLE_ROWS] if _count_filled(cells) > 1)
        return any(hints.matches([str(cell) for cell in cells]) for cells in rows)

    def has_columns(sheet: Cells) -> bool:
        return sum(_count_filled(cells) > 1 for cells in sheet[:HEAD_ROWS]) > 1

    def has_numbers(sheet: Cells) -> bool:
        return sum(any(type(cell) in (int, float) for cell in cells) for cells in sheet[:HEAD_ROWS]) > 1

    names = [name for name in names if has_expected_names(sheets[name])] or names
    for test in has_columns, has_numbers:
        if names and test(sheets[max(names, key=sizes.__getitem__)]):
            names = [name for name in names if test(sheets[name])]
    if len(names) > 1:
        raise InvalidData(
            f"Several sheets hold a table: {', '.join(map(repr, names)):.500}. Set `sheet` to one of them."
        )
    return names[0] if names else None


def is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _count_filled(cells: list[Any]) -> int:
    return sum(map(is_filled, cells))
