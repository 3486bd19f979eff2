"""The sheet of an xlsx or xls workbook that holds the table, with what is known of its cells."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from svm_core.data.readers import limits, sheet_xml
from svm_core.data.readers.contents import Hints
from svm_core.data.readers.header import MOST_TITLE_ROWS
from svm_core.data.readers.sheet_xml import Area, Place
from svm_core.data.readers.source import Source, open_zip, refusing_damage
from svm_core.errors import InvalidData, InvalidSetting

Cells = list[list[Any]]
HEAD_ROWS = 1000
# An xlsx file with a password is wrapped in the container of xls, under this name.
_WRAPPED = "EncryptedPackage\0".encode("utf-16-le")
# An xls file with a password says so in the record after its first, or after that and WriteProtect.
_LOCKED = re.compile(rb"\x09\x08\x10\x00\x00\x06\x05\x00.{12}(\x86\x00\x00\x00)?\x2f\x00", re.DOTALL)


class Sheet(NamedTuple):
    name: str
    cells: Cells
    merged: list[Area]
    # Formulas that were saved without their results.
    uncalculated: list[Place]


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
    test: Callable[[Cells], bool]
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
