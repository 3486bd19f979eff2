"""Which reader a file needs, told from its first bytes. Each is imported only when it is needed."""

import re

from service.readers.contents import Hints, Reader
from service.readers.source import Source, open_zip, refusing_damage
from svm_core.errors import InvalidData
from svm_core.params import FileOptions

START_CHARACTERS = 2**16
UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save it as xlsx without a password, or as CSV",
    b"\x80": "a pickle, which is never loaded because that can run code. Save the data as CSV or npz",
    b"\x1f\x8b": "compressed twice. Compress it once",
    b"\xfd7zXZ": "compressed with xz. Use gzip or bzip2",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Use gzip or bzip2",
    b"\x89HDF": "HDF5. Save the data as CSV, Parquet or npz",
    b"%PDF-": "a PDF document. Send the table as CSV or xlsx",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`",
}
UNSUPPORTED_TEXT = {
    r"(?i)<!doctype html|<html|<\?xml": "a web page or XML, not a table. Send the data itself, such as CSV",
    r"```": "wrapped in a Markdown fence. Remove line 1 and the closing ```",
    r"(//|/\*|#).*\s++[\[{]\s*+[\[{\"]": "JSON with a comment on line 1. Remove it",
}


def reader_for(source: Source, options: FileOptions, hints: Hints) -> Reader:
    start = source.start(128)
    kind = _binary_kind(source, start)
    if kind == "xlsx":
        from service.readers.workbook import workbook_reader

        return workbook_reader(source, options, hints)
    if kind == "parquet":
        from service.readers.parquet import parquet_reader

        return parquet_reader(source, hints)
    if kind:
        from service.readers.arrays import array_reader

        return array_reader(source, kind, options.sheet, hints)
    for magic, description in UNSUPPORTED.items():
        if start.startswith(magic) and options.encoding is None:
            raise InvalidData(f"The file is {description}.")
    return _text_reader(source, options, hints)


def _binary_kind(source: Source, start: bytes) -> str | None:
    if start.startswith(b"PK\x03\x04"):
        with source.seekable() as file, refusing_damage("zip, xlsx or npz file"):
            members = open_zip(file, streamed=source.streamed).namelist()
        if "xl/workbook.xml" in members:
            return "xlsx"
        if any(member.endswith(".npy") for member in members):
            return "npz"
        raise InvalidData("The file is a zip archive, but not xlsx or npz. Send the table itself, or use gzip.")
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    # A table's first name could begin with these words, but would not go on with bytes that are not text.
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    return "mat" if start[124:] in (b"\0\1IM", b"\1\0MI", b"\0\2IM") else None


def _text_reader(source: Source, options: FileOptions, hints: Hints) -> Reader:
    from service.readers.delimited import delimited_reader
    from service.readers.json_items import is_json
    from service.readers.libsvm import is_libsvm, libsvm_reader
    from service.readers.records import RecordsReader

    start = next(source.text(START_CHARACTERS), "")
    if options.delimiter is None:
        if is_json(start):
            return RecordsReader(source, options.header, hints)
        if is_libsvm(start):
            return libsvm_reader(source)
        for pattern, description in UNSUPPORTED_TEXT.items():
            if re.match(pattern, start.lstrip()):
                raise InvalidData(f"The file is {description}.")
    return delimited_reader(source, options, hints)
