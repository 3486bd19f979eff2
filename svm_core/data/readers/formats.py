"""Which reader a file needs, told from its first bytes. Each is imported only when it is needed."""

import re
from dataclasses import replace

from svm_core.data.readers.archive import choose_member, is_table
from svm_core.data.readers.contents import Hints, Reader
from svm_core.data.readers.source import Source, open_zip, refusing_damage
from svm_core.errors import InvalidData
from svm_core.params import FileOptions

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


def reader_for(source: Source, options: FileOptions, hints: Hints) -> Reader:
    start = source.start(128)
    kind = _zip_kind(source) if start.startswith(b"PK\x03\x04") else _binary_kind(start)
    if kind == "zip":
        member, sheet = choose_member(source, options.sheet)
        return reader_for(replace(source, member=member), options.model_copy(update={"sheet": sheet}), hints)
    if kind in ("xlsx", "xls"):
        from svm_core.data.readers.workbook import workbook_reader

        return workbook_reader(source, kind, options, hints)
    if kind in ("Parquet", "Arrow", "Arrow stream"):
        from svm_core.data.readers.columnar import ColumnarReader

        return ColumnarReader(source, kind, hints)
    if kind:
        from svm_core.data.readers.arrays import array_reader

        return array_reader(source, kind, options.sheet, hints)
    for magic, description in UNSUPPORTED.items():
        if start.startswith(magic) and options.encoding is None:
            raise InvalidData(f"The file is {description}.")
    return _text_reader(source, options, hints)


def _binary_kind(start: bytes) -> str | None:
    is_mat = start[124:] in (b"\0\1IM", b"\1\0MI", b"\0\2IM")
    return next((kind for magic, kind in SIGNATURES.items() if start.startswith(magic)), "mat" if is_mat else None)


def _zip_kind(source: Source) -> str:
    with source.seekable() as file, refusing_damage("zip, xlsx or npz file"):
        members = open_zip(file, streamed=source.streamed).namelist()
    if "xl/workbook.xml" in members:
        return "xlsx"
    for member, description in UNSUPPORTED_ZIP.items():
        if member in members:
            raise InvalidData(f"The file is {description}.")
    return "npz" if any(member.endswith(".npy") and is_table(member) for member in members) else "zip"


def _text_reader(source: Source, options: FileOptions, hints: Hints) -> Reader:
    from svm_core.data.readers.arff import ArffReader, is_arff
    from svm_core.data.readers.delimited import delimited_reader
    from svm_core.data.readers.json_items import is_json
    from svm_core.data.readers.libsvm import is_libsvm, libsvm_reader
    from svm_core.data.readers.records import RecordsReader

    start = next(source.text(START_CHARACTERS), "")
    if options.delimiter is None:
        if is_json(start):
            return RecordsReader(source, options.header, hints)
        if is_arff(start):
            return ArffReader(source, hints)
        if is_libsvm(start):
            return libsvm_reader(source)
        for pattern, description in UNSUPPORTED_TEXT.items():
            if re.match(pattern, start.lstrip()):
                raise InvalidData(f"The file is {description}.")
    return delimited_reader(source, options, hints)
