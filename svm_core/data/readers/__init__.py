"""Users' files as tables. Readers only read: the core decides what each column means.

formats        picks the reader from the content; archive picks a zip's member
  delimited      splitting → rows → header, subheaders → grid (sifting, totals)
  workbook       sheets (sheet_xml) → rows → header → grid
  records        json_items, json_frames → typed
  arrays         matlab → typed
  columnar       typed
  arff           typed
  libsvm
frames         pandas, Polars and Arrow frames → typed
source         bytes and lines, decompressed and decoded, within `limits`
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents, Hints, Reader, joined, layout_of
from svm_core.data.readers.source import Source
from svm_core.data.table import Table
from svm_core.errors import InvalidData
from svm_core.params import FileOptions

__all__ = ["Contents", "Hints", "read_chunks", "read_file", "with_spellings"]


def read_file(path: Path | str, options: FileOptions, hints: Hints) -> Contents:
    read = _reader(Source(Path(path), options, hints))
    chunks = list(read())
    if len(set(map(layout_of, chunks))) > 1:
        chunks.clear()
        chunks = list(read())
    return joined(chunks)


def read_chunks(path: Path | str, options: FileOptions, hints: Hints) -> Iterator[Contents]:
    """The rows of `read_file`, a few megabytes at a time, and any number of them.

    A long file is read twice. The first pass settles the columns, and finds any fault before a row is given.
    """
    read = _reader(Source(Path(path), options, hints, streamed=True))
    survey = read()
    first = next(survey)
    yield from read() if sum(1 for _ in survey) else [first]


def with_spellings(table: Table, options: FileOptions) -> Table:
    """With the options that the core applies to the cells."""
    if options.decimal:
        table = replace(table, decimal=options.decimal, decimal_is_known=True)
    if options.date_format or options.missing:
        table = replace(table, date_format=options.date_format, missing=frozenset(options.missing))
    return table


def _reader(source: Source) -> Reader:
    """The format's own, held to the limits. A file is untyped unless that reader says otherwise."""
    from svm_core.data.readers.formats import reader_for  # It brings Polars, which JSON requests can do without.

    read_format = reader_for(source)

    def read() -> Iterator[Contents]:
        rows = cells = 0
        for chunk in read_format():
            table = with_spellings(chunk.table, source.options)
            numbers = rows + np.arange(table.n_rows) if rows and source.streamed else None
            rows += table.n_rows
            cells += table.n_rows * table.n_columns if isinstance(table.cells, tuple) else table.cells.size
            if not source.streamed:
                limits.check_size(rows, cells)
            origin = table.origin if table.from_file else "untyped"
            yield Contents(replace(table, row_numbers=numbers, origin=origin), chunk.labels)
        if not rows:
            name = f"The file {source.hints.filename!r:.100}" if source.hints.filename else "The file"
            raise InvalidData(f"{name} has no rows of data. Send at least one, below the header if there is one.")

    return read
