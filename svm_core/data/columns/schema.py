"""The training table's columns: their types, which are features, and where to find those in other tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from svm_core.data.columns import cells, dates
from svm_core.data.matrix import Matrix, as_dense, as_matrix, with_values
from svm_core.data.table import LARGEST_VALUE, Table, within_range
from svm_core.errors import InvalidData
from svm_core.params import ColumnType

# How many numbers a cell of each type gives. A date gives its cycles too.
_N_NUMBERS = {"date": 1, "pair": 2}


@dataclass(frozen=True)
class Schema:
    """Its fields count the table's columns. A `feature` counts only the used ones."""

    names: Sequence[str] | None
    width: int
    target: int | None
    types: dict[int, ColumnType]  # Of those that are not numbers.
    # Why: "setting" (a target, weight, group or order), "ignore", "id", "row_number", "target_copy" or "empty".
    unused: dict[int, str]
    date_formats: dict[int, str | None]
    units: dict[int, str] = field(default_factory=dict)  # Of the numbers that were written with one.
    first_index: int | None = None  # Of column 0, if training was on LIBSVM text.
    missing: list[str] = field(default_factory=list)  # The user's marks of an empty cell, in any column.
    marks: dict[int, list[str]] = field(default_factory=dict)  # The marks and sentinels that training found.
    verbatim: list[int] = field(default_factory=list)
    # Each sentinel, and what is read in its place: a value just past the real ones, or None for an empty cell.
    stand_ins: dict[int, list[list[float | None]]] = field(default_factory=dict)
    finds_sentinels: bool = False  # Whether later rows may bring sentinels of their own.
    decimal: str = "."  # Training's mark. It settles a later 1,911.
    # Of very wide sparse rows, the only columns that are used: those that occur, and the first one that does not.
    occurring: np.ndarray | None = None
    spare: int | None = None  # That one. It holds the length of what a later row has in all the others.

    @cached_property
    def used(self) -> np.ndarray:
        if self.occurring is not None:
            return self.occurring
        return np.delete(np.arange(self.width), list(self.unused)) if self.unused else np.arange(self.width)

    @property
    def n_features(self) -> int:
        """With those that never occur."""
        return self.width - len(self.unused)

    @property
    def places(self) -> np.ndarray:
        """Each used column's place among the `n_features`."""
        return np.asarray(self.used - np.searchsorted(sorted(self.unused), self.used))

    @cached_property
    def feature_types(self) -> dict[int, ColumnType]:
        """Of the features that are not numbers."""
        typed = sorted(self.types.keys() - self.unused.keys())
        return {int(np.searchsorted(self.used, position)): self.types[position] for position in typed}

    @cached_property
    def numeric(self) -> np.ndarray:
        """The feature behind each number. A pair is there twice."""
        if not self.feature_types:
            return np.arange(len(self.used))
        counts = np.ones(len(self.used), np.intp)
        counts[list(self.feature_types)] = [_N_NUMBERS.get(kind, 0) for kind in self.feature_types.values()]
        return np.repeat(np.arange(len(self.used)), counts)

    @cached_property
    def replacements(self) -> list[tuple[int, float, float]]:
        """For each sentinel: its place among the numbers, its value, and what is read instead."""
        numbered = self.used[self.numeric]
        return [
            (int(np.searchsorted(numbered, position)), float(value or 0), np.nan if instead is None else instead)
            for position, pairs in self.stand_ins.items()
            for value, instead in pairs
        ]

    def marked(self, table: Table) -> Table:
        """With the marks of an empty cell that training was given."""
        if table.missing.issuperset(self.missing):
            return table
        return replace(table, missing=table.missing.union(self.missing))

    def name(self, position: int) -> str:
        return f"x{position}" if self.names is None else self.names[position]

    def feature_name(self, feature: int) -> str:
        return self.name(int(self.used[feature]))

    def date_format(self, feature: int, table: Table) -> str | None:
        return table.date_format or self.date_formats[int(self.used[feature])]

    def locate(self, table: Table) -> np.ndarray:
        """Each feature's position in `table`."""
        if table.names is not None and not self._takes_by_position(table):
            if table.names == self.names:
                return self.used
            return np.array([self._position_in(table, self.name(position)) for position in self.used])
        if table.first_index is not None:
            if self.first_index is not None:
                return np.asarray(self.used + self.first_index - table.first_index)
            return self.used if self.target is None else self.used - (self.used > self.target)
        if table.n_columns == self.width:
            return self.used
        if table.n_columns == len(self.used):
            return np.arange(table.n_columns)
        targets = [] if self.target is None else [self.target]
        settings = [position for position, why in self.unused.items() if why == "setting"]
        for absent in list(self.unused), targets, settings:
            if table.n_columns == self.width - len(absent):
                return np.asarray(self.used - np.searchsorted(sorted(absent), self.used))
        raise InvalidData(
            f"features {table.place(0)} has {table.n_columns} columns, but the model was trained on "
            f"{self.width - len(targets)}. Send the same columns, in the same order or by name."
        )

    def numbers(self, table: Table, positions: np.ndarray, norm: int | None = None) -> Matrix:
        """The `numeric` features of `table`, with NaN for an empty cell. `norm` is the kernel's, if it has one."""
        matrix = self._written_numbers(table, positions)
        if norm and self.spare is not None:
            matrix = matrix + self._spare_lengths(table, positions, norm)
        if self.stand_ins:
            matrix = as_dense(matrix).copy()
            for column, value, instead in self.replacements:
                matrix[matrix[:, column] == value, column] = instead
        return matrix

    def features_of(self, table: Table) -> Table:
        """A copy of the used columns, and of nothing else."""
        positions = self.locate(table)
        if not self.feature_types:
            return Table(self._written_numbers(table, positions))
        columns = (
            table.column_at(position) if feature in self.feature_types else self._numbers_at(table, position, feature)
            for feature, position in enumerate(positions.tolist())
        )
        return Table(tuple(columns))

    def _written_numbers(self, table: Table, positions: np.ndarray) -> Matrix:
        if not isinstance(table.cells, tuple) and not self.feature_types and not table.unreadable:
            matrix = _columns_at(table, positions)
            if table.missing and sparse.issparse(matrix):
                return with_values(matrix, cells.without_marked(matrix.data, table))
            return cells.without_marked(matrix, table)
        matrix = np.empty((len(self.numeric), table.n_rows)).T  # Writing across rows would miss the cache.
        for column, feature in enumerate(self.numeric.tolist()):
            if (kind := self.feature_types.get(feature)) is None:
                matrix[:, column] = self._numbers_at(table, positions[feature], feature)
            elif kind == "date":
                matrix[:, column] = table.parsed(dates.days, positions[feature], self.date_format(feature, table))
            else:
                matrix[:, column] = table.parsed(cells.pairs, positions[feature])[:, self.half(column)]
        return np.ascontiguousarray(matrix)

    def half(self, column: int) -> int:
        """Of a pair, which of its two numbers stands at this place among the numbers."""
        return int(column > 0 and self.numeric[column - 1] == self.numeric[column])

    def _spare_lengths(self, table: Table, positions: np.ndarray, norm: int) -> Matrix:
        """A distance counts the columns that no training row had, too."""
        rows, spare = sparse.coo_array(table.cells), int(np.searchsorted(self.used, self.spare or 0))
        own = rows.col - (positions[0] - self.used[0])
        unknown = ~np.isin(rows.col, positions) & (own >= 0) & (own < self.width) & ~np.isin(own, list(self.unused))
        unknown &= table.first_index is not None or table.n_columns == self.width
        counted = unknown | (rows.col == positions[spare])
        lengths = np.bincount(rows.row[counted], np.abs(rows.data[counted]) ** norm, table.n_rows) ** (1 / norm)
        lengths -= table.column_at(positions[spare])
        layout = lengths, (np.arange(table.n_rows), np.full(table.n_rows, spare))
        return as_matrix(sparse.csr_array(layout, shape=(table.n_rows, len(positions))))

    def _numbers_at(self, table: Table, position: int, feature: int) -> np.ndarray:
        if (column := table.column_at(position)).dtype == np.float64 and not table.missing:
            return column
        if self.decimal == "," != table.decimal and not table.decimal_is_known and cells.has_commas(table, position):
            table = replace(table, decimal=",")
        return table.parsed(cells.numbers, position, self.units.get(int(self.used[feature]), ""))

    def _position_in(self, table: Table, name: str) -> int:
        position = table.position(name, "The model")
        if (found := table.name(position)) != name and found in (self.names or ()):
            raise InvalidData(
                f"The model needs the column {name!r:.60}, which is missing: "
                f"{found!r:.60} was another column in training. Add it."
            )
        return position

    def _takes_by_position(self, table: Table) -> bool:
        """A file's header is of no help to a model trained without one. Records have no order to go by."""
        in_order = table.from_file or table.n_columns == 1
        return self.names is None and in_order and table.find(self.feature_name(0)) is None


def _columns_at(table: Table, positions: np.ndarray) -> Matrix:
    matrix: Matrix = table.cells
    # Only names can change the columns' order, and only LIBSVM's indices can shift them.
    same_ends = table.first_index is None or (positions[0] == 0 and positions[-1] == len(positions) - 1)
    if matrix.shape[1] == len(positions) and same_ends and (table.names is None or (np.diff(positions) > 0).all()):
        return matrix
    if not sparse.issparse(matrix):
        return matrix.take(positions, 1)
    if table.names is not None:
        return matrix[:, positions].sorted_indices()
    # The indices that LIBSVM text never uses are zeros, and scipy's own indexing would allocate for every one.
    columns = np.searchsorted(positions, matrix.indices).clip(max=len(positions) - 1)
    kept = positions[columns] == matrix.indices
    starts = np.append(0, np.cumsum(kept))[matrix.indptr].astype(matrix.indptr.dtype)
    layout = matrix.data[kept], columns[kept].astype(matrix.indices.dtype), starts
    return sparse.csr_array(layout, shape=(table.n_rows, len(positions)))


def check_lone_string(schema: Schema) -> None:
    if len(schema.used) > 1 or len(schema.numeric):
        raise InvalidData(
            'The spectrum kernel takes strings, in one column. Send a list such as ["acgt", "ggct"], '
            "list the other columns in ignore, or choose another kernel."
        )


def check_range(matrix: Matrix, table: Table, positions: np.ndarray) -> None:
    """`positions` says where in `table` each column of `matrix` came from."""
    if not within_range(matrix):
        rows, columns = (abs(matrix) > LARGEST_VALUE).nonzero()
        if len(rows):
            raise InvalidData(
                f"The cell in {table.place(rows[0], positions[columns[0]])} is "
                f"{matrix[rows[0], columns[0]]:g}. Replace it with a finite number, within "
                f"±{LARGEST_VALUE:g}, or leave it empty."
            )
