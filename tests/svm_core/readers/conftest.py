import io

import numpy as np
import openpyxl
import pytest
from scipy import sparse

from svm_core.data.readers import Hints, limits, read_chunks, read_file
from svm_core.params import FileOptions


def rows_of(table):
    """Plain lists, with None for an empty cell."""
    cells = table.cells.toarray() if sparse.issparse(table.cells) else table.cells
    rows = zip(*(column.tolist() for column in cells), strict=True) if isinstance(cells, tuple) else cells.tolist()
    return [[None if cell != cell else cell for cell in row] for row in rows]


def saved(write, *arguments, **keywords):
    file = io.BytesIO()
    write(file, *arguments, **keywords)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


@pytest.fixture(scope="session")
def put(tmp_path_factory):
    path = tmp_path_factory.mktemp("readers") / "up[l]oad*"

    def put(data):
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return put


@pytest.fixture(scope="session")
def read(put):
    """Read a file whole, and check on the way that its chunks say the same."""

    def read(data, hints=None, **options):
        arguments = put(data), FileOptions(**options), hints or Hints()
        whole, chunks = read_file(*arguments), list(read_chunks(*arguments))
        assert [row for chunk in chunks for row in rows_of(chunk.table)] == rows_of(whole.table)
        assert {chunk.table.names for chunk in chunks} == {whole.table.names}
        assert {chunk.table.guesses for chunk in chunks} == {whole.table.guesses}
        counts = [chunk.table.n_rows for chunk in chunks]
        assert [chunk.table.first_row for chunk in chunks] == [0, *np.cumsum(counts)[:-1]]
        if whole.labels is not None:
            np.testing.assert_array_equal(np.concatenate([chunk.labels for chunk in chunks]), whole.labels)
        return whole

    return read


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 64)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 12)
