"""LIBSVM text: `label index:value …`. Indices count from 1, unless the file uses 0."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import sparse

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents, Reader
from svm_core.data.readers.source import Source
from svm_core.data.table import LARGEST_VALUE, Table
from svm_core.errors import InvalidData

# Clock times look like pairs (`1 12:30`), but a table that holds them has a header or other cells too.
_LABEL = r"[-+]?[\w.]++(?:(?<=[eE])[-+]\d++)?(?:,\d++)*+"
_LINE = re.compile(rf"\s*+(?:{_LABEL}\s++)?(?:qid:\S++\s++)?\d++:[^\s:,;]++(?:\s++\d++:|\s*+$)")


def is_libsvm(start: str) -> bool:
    """Whether the first line with more than a label has pairs, and only numbers come before it."""
    for line in start.split("\n"):
        data = line.partition("#")[0]
        if not re.fullmatch(r"\s*+[-+.\deE]*+\s*+(qid:\S++\s*+)?", data):
            return bool(_LINE.match(data))
    return False


def libsvm_reader(source: Source) -> Reader:
    end, first, labelled, named = 1, 1, None, False

    def read() -> Iterator[Contents]:
        nonlocal end, first, labelled, named
        done = 0
        for batch in source.lines(limits.CHUNK_CHARACTERS):
            text = pl.Series(batch, dtype=pl.String).str.replace_all(r"#.*|\bqid:\S*", "")
            tokens = text.str.extract_all(r"\S+")
            places = np.flatnonzero(tokens.list.len().to_numpy())
            lines, done = done + 1 + places, done + len(batch)
            if not places.size:
                continue
            tokens = tokens.gather(places)
            firsts = tokens.list.first()
            has_label = ~firsts.str.contains(":", literal=True).to_numpy()
            labelled = bool(has_label[0]) if labelled is None else labelled
            _refuse_any(has_label != labelled, lines, firsts, "begins the line, but not all lines have a label")
            matrix = _matrix(tokens.list.slice(int(labelled)), lines, end)
            end, first, labels = matrix.shape[1], int(matrix.indices.min(initial=first)), None
            matrix.eliminate_zeros()
            if labelled:
                _refuse_any(firsts.str.contains(",").to_numpy(), lines, firsts, "is more than one label")
                labels = firsts.cast(pl.Float64, strict=False).to_numpy(writable=True)
                named = named or not (np.abs(labels) < 2**53).all()
                labels = firsts.to_numpy(writable=True) if named else labels
            yield Contents(Table(matrix[:, first:], lines=lines, first_index=first), labels)

    return read


def _matrix(pairs: pl.Series, lines: np.ndarray, least_width: int) -> sparse.csr_array:
    counts = pairs.list.len().to_numpy().astype(np.int64)
    rows = np.repeat(np.arange(len(counts)), counts)
    flat = pairs.explode().drop_nulls()
    index, value = flat.str.splitn(":", 2).struct.unnest()
    columns = index.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
    values = value.cast(pl.Float64, strict=False).to_numpy()
    bad = (columns < 0) | ~(np.abs(values) <= LARGEST_VALUE)
    _refuse_any(bad, lines[rows], flat, "is not an index and a finite value")
    most = limits.MOST_SPARSE_COLUMNS
    _refuse_any(columns >= most, lines[rows], flat, f"is past the limit of {most:,} columns")

    shape = len(counts), max(least_width, columns.max(initial=0) + 1)
    matrix = sparse.csr_array((values, (rows, columns)), shape=shape)
    if matrix.nnz < len(values):
        repeated = np.ones(len(values), bool)
        repeated[np.unique(rows * most + columns, return_index=True)[1]] = False
        _refuse_any(repeated, lines[rows], flat, "repeats an index")
    return matrix


def _refuse_any(bad: np.ndarray, lines: np.ndarray, tokens: pl.Series, fault: str) -> None:
    if bad.any():
        at = int(bad.argmax())
        raise InvalidData(
            f"{tokens[at]!r:.60} on line {lines[at]} {fault}. Write each line of LIBSVM text as "
            "`1 3:0.5 7:2`; if the file is a table instead, set `delimiter`."
        )
