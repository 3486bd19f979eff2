"""What calamine does not tell about a sheet: its size before it is loaded, and cells that only seem empty."""

import re
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from service.readers import limits
from svm_core.errors import InvalidData

_FILLED = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]+)([0-9]+)["'][^<>]*+(?<!/)>""")
_CELL = rb'<c r="([A-Z]+)([0-9]+)"'
_FORMULA = rb"(?:<f[^<>]*+(?<=/)>|<f[^<>]*+>[^<]*+</f>)"
_ERROR = re.compile(_CELL + rb'[^<>]*? t="e"[^<>]*+>' + _FORMULA + rb"?<v>([^<]++)</v>")
# Programs other than spreadsheets write a formula without its result.
_UNCALCULATED = re.compile(_CELL + rb'(?![^<>]*t="str")[^<>]*+>' + _FORMULA + rb"(?:<v ?/>|<v></v>)?</c>")


def check_extent(archive: ZipFile) -> None:
    cells = 0
    for member in archive.infolist():
        xml = archive.read(member)
        if b"sheetData" not in xml or not (places := _FILLED.findall(xml)):
            continue
        letters, rows = (set(part) for part in zip(*places, strict=True))
        height, width = max(map(int, rows)), max(map(_column_number, letters))
        cells += height * width
        if cells > limits.MOST_SHEET_CELLS:
            raise InvalidData(
                f"A sheet reaches row {height:,} and column {width:,}, and the limit for a workbook is "
                f"{limits.MOST_SHEET_CELLS:,} cells. Delete stray cells far from the table, or use CSV."
            )


def error_cells(archive: ZipFile, sheet: str) -> list[tuple[int, int, str]]:
    """The row and column, from 1, and the text of each cell such as #DIV/0!."""
    xml = archive.read(_member(archive, sheet))
    if b"</f>" in xml and (formula := _UNCALCULATED.search(xml)):
        raise InvalidData(
            f"Cell {(formula[1] + formula[2]).decode()} of sheet {sheet!r} holds a formula "
            "but not its result. Open the workbook in a spreadsheet program and save it again."
        )
    errors = _ERROR.findall(xml) if b't="e"' in xml else []
    return [(int(row), _column_number(letters), text.decode()) for letters, row, text in errors]


def _member(archive: ZipFile, sheet: str) -> str:
    listed = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = next(entry for entry in listed if entry.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return str(PurePosixPath("/xl", target)).lstrip("/")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters.upper()[::-1][:8]))
