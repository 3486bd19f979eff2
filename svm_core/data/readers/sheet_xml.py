"""What calamine does not tell about a sheet: its size before it is loaded, and formulas that were never calculated."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from svm_core.data.readers import limits

_FILLED = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]+)([0-9]+)["'][^<>]*+(?<!/)>""")
_FORMULA = re.compile(
    rb"""c r=["']([A-Z]++)([0-9]++)["']([^<>]*+)>\s*+"""
    rb"<(?:\w++:)?f\b([^<>]*+)(?:(?<=/)>|>[^<]*+</[^<>]*+>)\s*+"
    rb"(?:<(?:\w++:)?v>([^<]*+))?"
)
_AREA = rb"""\bref=["']([A-Z]++)([0-9]++):([A-Z]++)([0-9]++)["']"""
_MERGED = re.compile(rb"mergeCell\s++" + _AREA)
# With these a writer asks the spreadsheet program to work out the results.
_NOT_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)|calcOnSave=["'](0|false)""")

# A row and a column, from 0; and the first and the last cell of a rectangle.
Place = tuple[int, int]
Area = tuple[Place, Place]


def extents(archive: ZipFile) -> Iterator[tuple[int, int]]:
    """Each sheet's last row and column that hold something."""
    for xml in map(archive.read, archive.infolist()):
        if b"sheetData" in xml and (places := _FILLED.findall(xml)):
            letters, rows = (set(part) for part in zip(*places, strict=True))
            yield max(map(int, rows)), max(map(_column_number, letters))


def merged_and_uncalculated(archive: ZipFile, sheet: str) -> tuple[list[Area], list[Place]]:
    """Calamine could give the merged cells, but would parse the whole sheet again for them."""
    xml = archive.read(_member(archive, sheet))
    merged = [_area(found) for found in _MERGED.finditer(xml, xml.rfind(b"sheetData>"))]
    if b"</f>" not in xml and b":f>" not in xml:
        return merged, []
    return merged, _uncalculated(xml, bool(_NOT_CALCULATED.search(archive.read("xl/workbook.xml"))))


def _uncalculated(xml: bytes, may_hold_zeros: bool) -> list[Place]:
    """openpyxl stores no result. XlsxWriter stores 0 unless it is given one, so a column of only zeros has none."""
    places, zeros, calculated = [], [], set()
    for letters, row, cell, formula, result in _FORMULA.findall(xml):
        if not result and b"str" not in cell:
            places.append(_place(letters, row))
        elif result != b"0":
            calculated.add(letters)
        elif may_hold_zeros:
            zeros.append((letters, row, formula))
    for letters, row, formula in zeros:
        if letters not in calculated:
            places.append(place := _place(letters, row))
            if b"array" in formula and (spread := re.search(_AREA, formula)):
                last = min(_area(spread)[1][1], place[1] + limits.MOST_COLUMNS)
                places += [(place[0], column) for column in range(place[1] + 1, last + 1)]
    return places


def _place(letters: bytes, row: bytes) -> Place:
    return int(row) - 1, _column_number(letters) - 1


def _area(found: re.Match[bytes]) -> Area:
    return _place(found[1], found[2]), _place(found[3], found[4])


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


def _member(archive: ZipFile, sheet: str) -> str:
    listed = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = next(entry for entry in listed if entry.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return str(PurePosixPath("/xl", target)).lstrip("/")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters.upper()[::-1][:8]))
