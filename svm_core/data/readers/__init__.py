"""Users' files as tables. Readers only read: the core decides what each column means.

formats        picks the reader from the content
  delimited      splitting → rows → header, subheaders → grid (sifting, totals)
  workbook       sheets (sheet_xml), merged_cells; rows → header → grid
  records        json_items, json_frames
  columnar       typed (column_types)
  arrays         matlab; typed
  libsvm, arff
  archive        picks a zip's member
frames         pandas, Polars and Arrow frames, by way of `typed`
source         bytes and lines, decompressed and decoded, within `limits`
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents, Hints, Reader, joined, layout_of
from svm_core.data.readers.formats import reader_for
from svm_core.data.readers.source import Source
from svm_core.data.table import Table
from svm_core.errors import InvalidData
from svm_core.params import FileOptions

__all__ = ["Contents", "Hints", "read_chunks", "read_file", "with_spellings"]


def read_file(path: Path | str, options: FileOptions, hints: Hints) -> Contents:
    read = reader_for(Source(Path(path), options.encoding), options, hints)
    chunks = _within_limits(read)
    if not chunks:
        raise _no_rows(hints)
    if len(set(map(layout_of, chunks))) > 1:
        chunks.clear()
        chunks = _within_limits(read)
    return _finished(joined(chunks), options)


def read_chunks(path: Path | str, options: FileOptions, hints: Hints) -> Iterator[Contents]:
    """The rows of `read_file`, a few megabytes at a time, and any number of them.

    A long file is read twice. The first pass settles the columns, and finds any fault before a row is given.
    """
    read = reader_for(Source(Path(path), options.encoding, streamed=True), options, hints)
    survey = read()
    first = next(survey, None)
    if first is None:
        raise _no_rows(hints)
    done = 0
    for chunk in read() if sum(1 for _ in survey) else [first]:
        yield _finished(chunk, options, done)
        done += chunk.table.n_rows


def with_spellings(table: Table, options: FileOptions) -> Table:
    """With the options that the core applies to the cells."""
    if options.decimal:
        table = replace(table, decimal=options.decimal, decimal_is_known=True)
    if options.date_format or options.missing:
        table = replace(table, date_format=options.date_format, missing=frozenset(options.missing))
    return table


def _finished(chunk: Contents, options: FileOptions, first_row: int = 0) -> Contents:
    """A file is untyped unless its reader says otherwise."""
    table = with_spellings(chunk.table, options)
    numbers = first_row + np.arange(table.n_rows) if first_row else None
    table = replace(table, row_numbers=numbers, origin=table.origin if table.from_file else "untyped")
    return Contents(table, chunk.labels)


def _within_limits(read: Reader) -> list[Contents]:
    chunks, rows, cells = [], 0, 0
    for chunk in read():
        table = chunk.table
        rows += table.n_rows
        cells += table.n_rows * len(table.cells) if isinstance(table.cells, tuple) else table.cells.size
        limits.check_size(rows, cells)
        chunks.append(chunk)
    return chunks


def _no_rows(hints: Hints) -> InvalidData:
    name = f"The file {hints.filename!r:.100}" if hints.filename else "The file"
    return InvalidData(f"{name} has no rows of data. Send at least one, below the header if there is one.")
