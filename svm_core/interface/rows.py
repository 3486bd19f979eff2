"""Rows in whatever form a Python user has them. Each form is read as the server reads it, and answered in kind."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.readers import Contents, Hints, read_file, with_spellings
from svm_core.data.table import Table
from svm_core.errors import InvalidSetting
from svm_core.interface.values import one_column, plain
from svm_core.params import FileOptions
from svm_core.workflows.rows import table_from_json

Columns = dict[str, Any]
# Given a file's name, if the rows have one.
HintsFor = Callable[[str | None], Hints]

_CHUNK = 2**20


class Rows:
    """One form of rows. Unless a subclass says otherwise, it is answered with a dict of lists."""

    name: str | None = None  # A file's, for messages.

    def __init__(self, given: Any) -> None:
        self.given = given

    def read(self, options: FileOptions, hints_for: HintsFor, labels: Any = None) -> Contents:
        return Contents(self.table(options, hints_for), None if labels is None else one_column("labels", labels))

    def table(self, options: FileOptions, hints_for: HintsFor) -> Table:
        raise NotImplementedError

    def column(self, table: Table, position: int) -> Any:
        """One of `table`'s columns, as it was given."""
        raise NotImplementedError

    def column_dtype(self, position: int) -> np.dtype | None:
        return None

    def answer(self, columns: Columns) -> Any:
        return {name: cells.tolist() if isinstance(cells, np.ndarray) else cells for name, cells in columns.items()}


class File(Rows):
    """A path, an open file, or bytes."""

    def read(self, options: FileOptions, hints_for: HintsFor, labels: Any = None) -> Contents:
        if labels is not None:
            raise InvalidSetting("A file holds its own labels. Name their column in target, and remove labels.")
        with self.on_disk() as path:
            return read_file(path, options, hints_for(self.name))

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """The readers look ahead and back, so a stream is first copied to a temporary file."""
        with ExitStack() as stack:
            source = self.given
            if isinstance(source, str | os.PathLike):
                path = Path(source).expanduser()
                try:
                    source = stack.enter_context(path.open("rb"))
                except OSError as error:
                    if isinstance(source, str):
                        error.add_note("A string is a file's path. To give one text as a row, put it in a list.")
                    raise
                if path.is_file():
                    self.name = path.name
                    yield path
                    return
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="svm-"))) / "rows"
            if isinstance(source, bytes):
                copy.write_bytes(source)
            else:
                is_text = isinstance(source.read(0), str)
                with copy.open("w", encoding="utf-8", newline="") if is_text else copy.open("wb") as file:
                    shutil.copyfileobj(source, file, _CHUNK)
            yield copy


class Array(Rows):
    """Of numbers, dense or sparse; or a structured array."""

    def table(self, options: FileOptions, hints_for: HintsFor) -> Table:
        from svm_core.data.readers.arrays import table_from_array

        return with_spellings(table_from_array(self.given, hints_for(None)), options)

    def column(self, table: Table, position: int) -> Any:
        if sparse.issparse(self.given):
            return table.column_at(position)
        return self.given[self.given.dtype.names[position]] if self.given.dtype.names else self.given[:, position]

    def column_dtype(self, position: int) -> np.dtype | None:
        dtype: np.dtype = self.given.dtype
        return dtype[position] if dtype.names else dtype


class Items(Rows):
    """A list of records, of rows or of texts."""

    def table(self, options: FileOptions, hints_for: HintsFor) -> Table:
        return table_from_json(plain(self.given), options)

    @property
    def are_records(self) -> bool:
        return isinstance(self.given[0], Mapping)

    def column(self, table: Table, position: int) -> Any:
        name = table.name(position)
        if self.are_records and any(name in record for record in self.given):
            return [record.get(name) for record in self.given]
        if isinstance(self.given[0], list | tuple):
            return [row[position] for row in self.given]
        return table.column_at(position)

    def answer(self, columns: Columns) -> Any:
        lists = super().answer(columns)
        if not self.are_records:
            return lists
        return [dict(zip(lists, cells, strict=True)) for cells in zip(*lists.values(), strict=True)]
