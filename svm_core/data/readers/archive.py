"""Which file of a zip archive holds the table."""

import re
from pathlib import PurePosixPath

from svm_core.data.readers.source import Source, open_zip, refusing_damage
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


def choose_member(source: Source, wanted: str | None) -> tuple[str, str | None]:
    """The member, and what `wanted` leaves to choose within it: a workbook's sheet, or an array."""
    if source.member is not None:
        raise InvalidData(f"{source.member!r:.100} is a zip archive within another. Send the inner one.")
    with source.path.open("rb") as file:
        if file.read(2) != b"PK":
            raise InvalidData("The file is compressed twice. Send the zip archive as it was.")
    with source.seekable() as file, refusing_damage("zip archive"):
        members = {member.filename: member for member in open_zip(file, streamed=source.streamed).infolist()}
    files = [name for name in members if not _CLUTTER.search(name)]
    tables = list(filter(is_table, files)) or files
    known = ", ".join(map(repr, tables))
    if not tables:
        raise InvalidData("The zip archive holds no file. Put the table in it.")
    if wanted is not None:
        # A lone workbook may have a sheet that is called as the file is.
        by_stem = len(tables) > 1 or not tables[0].lower().endswith((".xlsx", ".xls"))
        if len(named := _named(files, wanted) or _named(tables, wanted, by_stem=by_stem)) == 1:
            tables, wanted = named, None
        elif len(tables) > 1:
            raise InvalidSetting(
                f"The zip archive has no one file {wanted!r:.100}. Set `sheet` to one of {known:.500}."
            )
    if len(tables) > 1:
        raise InvalidData(f"The zip archive holds several files: {known:.500}. Set `sheet` to one of them.")
    if members[tables[0]].flag_bits & _ENCRYPTED:
        raise InvalidData("The zip archive is encrypted. Pack the table again without a password.")
    return tables[0], wanted


def _named(names: list[str], wanted: str, *, by_stem: bool = False) -> list[str]:
    def short(name: str) -> str:
        return PurePosixPath(name).stem if by_stem else PurePosixPath(name).name

    return (
        [wanted] if wanted in names else [n for n in names if wanted.casefold() in (n.casefold(), short(n).casefold())]
    )
