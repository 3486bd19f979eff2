"""Which reader a file needs, told from its first bytes."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from svm_core.data.readers.archive import choose_member, is_table
from svm_core.data.readers.arff import is_arff, read_arff
from svm_core.data.readers.contents import Reader
from svm_core.data.readers.delimited import delimited_reader
from svm_core.data.readers.json_items import is_json
from svm_core.data.readers.libsvm import is_libsvm, libsvm_reader
from svm_core.data.readers.records import RecordsReader
from svm_core.data.readers.source import Source, open_zip, refusing_damage
from svm_core.data.readers.typed import TypedColumns
from svm_core.errors import InvalidData

START_CHARACTERS = 2**16
# A table's first name could begin with one of these words, but would not go on with bytes that are not text.
SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "xls",
    b"PAR1\x15": "Parquet",
    b"ARROW1\0\0": "Arrow",
    b"\xff\xff\xff\xff": "Arrow stream",
    b"\x93NUMPY": "npy",
}
UNSUPPORTED = {
    b"\x80": "a pickle, which is never loaded because that can run code. Save the data as CSV or npz",
    b"\x1f\x8b": "compressed twice. Compress it once",
    b"\xfd7zXZ": "compressed with xz. Use gzip or bzip2",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Use gzip or bzip2",
    b"\x89HDF": "HDF5. Save the data as CSV, Parquet or npz",
    b"%PDF-": "a PDF document. Send the table as CSV or xlsx",
    b"\x89PNG\r\n": "a PNG picture, not a table. Send the data itself, such as CSV",
    b"\xff\xd8\xff": "a JPEG picture, not a table. Send the data itself, such as CSV",
    b"7z\xbc\xaf": "a 7z archive. Use zip, gzip or bzip2",
    b"Rar!\x1a": "a RAR archive. Use zip, gzip or bzip2",
    b"SQLite format 3\0": "an SQLite database. Export the table as CSV",
    b"FEA1\0": "in the first version of Feather. Save it again with a recent Arrow, or as Parquet",
    b"$FL2@(#)": "an SPSS file. Export the table as CSV",
    b"<stata_dta>": "a Stata file. Export the table as CSV",
    b"X\n\0\0\0": "R's own format. Save the table with `write.csv`",
    b"RDX3\nX\n": "R's own format. Save the table with `write.csv`",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`",
}
UNSUPPORTED_ZIP = {
    "xl/workbook.bin": "a binary workbook, xlsb. Save it as xlsx, or as CSV",
    "META-INF/manifest.xml": "an OpenDocument file, such as ods. Save it as xlsx, or as CSV",
    "Index/Document.iwa": "a Numbers or Pages document. Export it as xlsx, or as CSV",
    "[Content_Types].xml": "an Office document, but no workbook. Send the table as xlsx or CSV",
}
UNSUPPORTED_TEXT = {
    r"(?i)<!doctype html|<html|<\?xml": "a web page or XML, not a table. Send the data itself, such as CSV",
    r"```": "wrapped in a Markdown fence. Remove line 1 and the closing ```",
    r"(//|/\*|#).*\s++[\[{]\s*+[\[{\"]": "JSON with a comment on line 1. Remove it",
}


def reader_for(source: Source) -> Reader:
    start = source.start(128)
    if start.startswith(b"PK\x03\x04"):
        return _zip_reader(source)
    for magic, kind in SIGNATURES.items():
        if start.startswith(magic):
            return _binary_reader(source, kind)
    if start[124:] in (b"\0\1IM", b"\1\0MI", b"\0\2IM"):
        return _binary_reader(source, "mat")
    if source.options.encoding is None:
        _refuse_any(UNSUPPORTED, start.startswith)
    return _text_reader(source) if source.options.delimiter is None else delimited_reader(source)


def _zip_reader(source: Source) -> Reader:
    with source.seekable() as file, refusing_damage("zip, xlsx or npz file"):
        members = {member.filename: member for member in open_zip(file, streamed=source.streamed).infolist()}
    if "xl/workbook.xml" in members:
        return _binary_reader(source, "xlsx")
    _refuse_any(UNSUPPORTED_ZIP, members.__contains__)
    if any(member.endswith(".npy") and is_table(member) for member in members):
        return _binary_reader(source, "npz")
    return reader_for(choose_member(source, members))


def _binary_reader(source: Source, kind: str) -> Reader:
    """Each is imported only when it is needed."""
    if kind in ("xlsx", "xls"):
        from svm_core.data.readers.workbook import workbook_reader

        return workbook_reader(source, kind)
    from svm_core.data.readers import arrays, columnar

    read = arrays.read_arrays if kind in ("npy", "npz", "mat") else columnar.read_columnar
    return partial(read, source, kind, TypedColumns())


def _text_reader(source: Source) -> Reader:
    start = next(source.text(START_CHARACTERS), "")
    if is_json(start):
        return RecordsReader(source)
    if is_arff(start):
        return partial(read_arff, source, TypedColumns())
    if is_libsvm(start):
        return libsvm_reader(source)
    _refuse_any(UNSUPPORTED_TEXT, partial(re.match, string=start.lstrip()))
    return delimited_reader(source)


def _refuse_any(descriptions: dict[Any, str], shows: Callable[[Any], object]) -> None:
    for sign in filter(shows, descriptions):
        raise InvalidData(f"The file is {descriptions[sign]}.")
