"""Which file of a zip archive holds the table."""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from zipfile import ZipInfo

from svm_core.data.readers.source import Source
from svm_core.errors import InvalidData, InvalidSetting

_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.[^/.]|~\$|thumbs\.db$|desktop\.ini$)|/$", re.IGNORECASE)
_NOTES = re.compile(
    r"(^|/)(read.?me[^/]*|(licen[cs]e|copying|changelog|citation)(\.txt|\.cff)?|index)$"
    r"|\.(md|rst|pdf|docx?|rtf|html?|names|info|png|jpe?g|py|r|ipynb)$",
    re.IGNORECASE,
)
_ENCRYPTED = 1  # A bit of a member's flags.


def is_table(member: str) -> bool:
    """As far as its name tells."""
    return not _CLUTTER.search(member) and not _NOTES.search(member)


def choose_member(source: Source, members: dict[str, ZipInfo]) -> Source:
    """The option `sheet` names the member, or is left to choose within it: a workbook's sheet, or an array."""
    if source.member is not None:
        raise InvalidData(f"{source.member!r:.100} is a zip archive within another. Send the inner one.")
    with source.path.open("rb") as file:
        if file.read(2) != b"PK":
            raise InvalidData("The file is compressed twice. Send the zip archive as it was.")
    files = [name for name in members if not _CLUTTER.search(name)]
    tables = list(filter(is_table, files)) or files
    known = ", ".join(map(repr, tables))
    if not tables:
        raise InvalidData("The zip archive holds no file. Put the table in it.")
    if (wanted := source.options.sheet) is not None:
        # A lone workbook may have a sheet that is called as the file is.
        by_stem = len(tables) > 1 or not tables[0].lower().endswith((".xlsx", ".xls"))
        if len(named := _named(files, wanted, "name") or _named(tables, wanted, "stem" if by_stem else "name")) == 1:
            tables, wanted = named, None
        elif len(tables) > 1:
            raise InvalidSetting(
                f"The zip archive has no one file {wanted!r:.100}. Set `sheet` to one of {known:.500}."
            )
    if len(tables) > 1:
        raise InvalidData(f"The zip archive holds several files: {known:.500}. Set `sheet` to one of them.")
    if members[tables[0]].flag_bits & _ENCRYPTED:
        raise InvalidData("The zip archive is encrypted. Pack the table again without a password.")
    return replace(source, member=tables[0], options=source.options.model_copy(update={"sheet": wanted}))


def _named(names: list[str], wanted: str, short: str) -> list[str]:
    """By the whole path, or by its part that is called `short`."""
    alike = [n for n in names if wanted.casefold() in (n.casefold(), getattr(PurePosixPath(n), short).casefold())]
    return [wanted] if wanted in names else alike
