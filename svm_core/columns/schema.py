"""The training table's columns: their types, which are features, and where to find those in other tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from svm_core.columns import cells, dates
from svm_core.columns.detection import detect
from svm_core.errors import InvalidData
from svm_core.matrix import Matrix
from svm_core.params import ColumnType, Params
from svm_core.table import LARGEST_VALUE, Table, within_range

_MOST_NAMED_COLUMNS = 200_000


@dataclass(frozen=True)
class Schema:
    """Its fields count the table's columns. A `feature` counts only the used ones."""

    names: Sequence[str] | None
    width: int
    target: int | None
    types: dict[int, ColumnType]  # Of those that are not numbers.
    unused: dict[int, str]  # Why: "setting" (a target, weight, group or order), "ignore", "id" or "empty".
    date_formats: dict[int, str | None]
    units: dict[int, str] = field(default_factory=dict)  # Of the numbers that were written with one.
    first_index: int | None = None  # Of column 0, if training was on LIBSVM text.

    @cached_property
    def used(self) -> np.ndarray:
        return np.delete(np.arange(self.width), list(self.unused))

    @cached_property
    def feature_types(self) -> dict[int, ColumnType]:
        """Of the features that are not numbers."""
        typed = sorted(self.types.keys() - self.unused.keys())
        return {int(np.searchsorted(self.used, position)): self.types[position] for position in typed}

    @cached_property
    def numeric(self) -> np.ndarray:
        """The features that are numbers or dates."""
        others = [feature for feature, kind in self.feature_types.items() if kind != "date"]
        return np.delete(np.arange(len(self.used)), others)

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
        for absent in targets, settings:
            if table.n_columns == self.width - len(absent):
                return np.asarray(self.used - np.searchsorted(sorted(absent), self.used))
        raise InvalidData(
            f"features {table.place(0)} has {table.n_columns} columns, but the model was trained on "
            f"{self.width - len(targets)}. Send the same columns, in the same order or by name."
        )

    def numbers(self, table: Table, positions: np.ndarray) -> Matrix:
        """The `numeric` features of `table`, with NaN for an empty cell."""
        if not isinstance(table.cells, tuple) and not self.feature_types:
            matrix = table.cells
            if table.first_index is not None:  # The indices that the file never uses are zeros.
                before, after = max(0, -positions[0]), max(0, positions[-1] + 1 - table.n_columns)
                layout = matrix.data, matrix.indices + int(before), matrix.indptr
                matrix = sparse.csr_array(layout, shape=(table.n_rows, before + table.n_columns + after))
                positions = positions + before
            if matrix.shape[1] == len(positions) and (table.names is None or (np.diff(positions) > 0).all()):
                return matrix
            return matrix[:, positions].sorted_indices() if sparse.issparse(matrix) else matrix.take(positions, 1)
        matrix = np.empty(
            (len(self.numeric), table.n_rows)
        ).T  # Writing across rows would miss the cache for each cell.
        for column, feature in enumerate(self.numeric.tolist()):
            if feature in self.feature_types:
                matrix[:, column] = table.parsed(dates.days, positions[feature], self.date_format(feature, table))
            else:
                matrix[:, column] = self._numbers_at(table, positions[feature], feature)
        return np.ascontiguousarray(matrix)

    def features_of(self, table: Table) -> Table:
        """A copy of the used columns, and of nothing else."""
        positions = self.locate(table)
        if not self.feature_types:
            return Table(self.numbers(table, positions))
        columns = (
            table.column_at(position) if feature in self.feature_types else self._numbers_at(table, position, feature)
            for feature, position in enumerate(positions.tolist())
        )
        return Table(tuple(columns))

    def _numbers_at(self, table: Table, position: int, feature: int) -> np.ndarray:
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
        in_order = table.lines is not None or table.n_columns == 1
        return self.names is None and in_order and table.find(self.feature_name(0)) is None


def make_schema(table: Table, params: Params, target: int | None) -> Schema:
    if (table.names is not None or isinstance(table.cells, tuple)) and table.n_columns > _MOST_NAMED_COLUMNS:
        raise InvalidData(
            f"The table has {table.n_columns:,} columns, and the limit is {_MOST_NAMED_COLUMNS:,}. "
            "Send wider data as rows of numbers, LIBSVM text or npz."
        )
    for name in table.names or ():
        table.find(name)  # Refuses a repeated name.
    unused = {table.position(name, "ignore"): "ignore" for name in params.ignore}
    for setting in "sample_weight", "group_by", "order_by":
        if (name := getattr(params, setting)) is not None:
            unused[table.position(name, setting)] = "setting"
    if target is not None:
        unused[target] = "setting"
    types = {table.position(name, "types"): kind for name, kind in params.types.items()}
    unused |= {position: "id" for position, kind in types.items() if kind == "id" and position not in unused}
    detected = _detect(table, types, unused, params.kernel)
    types = {position: kind for position, kind in (detected | types).items() if kind and kind != "number"}
    unused = {position: kind or "empty" for position, kind in detected.items() if kind in ("id", None)} | unused
    if len(unused) == table.n_columns:
        raise InvalidData(
            "No column is left to learn from: each is the target, ignored or empty. Add a column of features."
        )
    date_formats = {
        position: table.date_format or dates.find_format(table, position)
        for position, kind in types.items()
        if kind == "date" and position not in unused
    }
    units = {
        position: unit
        for position in range(table.n_columns if isinstance(table.cells, tuple) else 0)
        if position not in types and (position not in unused or (position == target and params.task == "regression"))
        if (unit := table.parsed(cells.common_unit, position))
    }
    names = table.names and list(table.names)
    schema = Schema(names, table.n_columns, target, types, unused, date_formats, units, table.first_index)
    if params.kernel == "spectrum":
        check_lone_string(schema)
    check_range(schema.numbers(table, schema.used), table, schema.used[schema.numeric])
    return schema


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


def _detect(
    table: Table, declared: dict[int, ColumnType], unused: dict[int, str], kernel: str
) -> dict[int, ColumnType | None]:
    if not isinstance(table.cells, tuple) and table.names is None:
        if sparse.issparse(table.cells) or not np.isnan(table.cells[0]).any():
            return {}
        return dict.fromkeys(set(np.flatnonzero(np.isnan(table.cells).all(axis=0)).tolist()) - declared.keys())
    found: dict[int, ColumnType | None] = {}
    for position in sorted(set(range(table.n_columns)) - declared.keys()):
        try:
            found[position] = detect(table, position, alone=False)
        except InvalidData:
            if position not in unused:
                raise
    kinds = {position: kind for position, kind in (found | declared).items() if kind and position not in unused}
    # Ids are left out only where something else remains.
    features = [position for position, kind in kinds.items() if kind != "id"] or list(kinds)
    for position in set(features) - declared.keys():
        if len(features) == 1 and kernel == "spectrum" and table.column_at(position).dtype == object:
            found[position] = "sequence"
        elif len(features) == 1 or kinds[position] == "id":
            found[position] = detect(table, position, alone=True)
    return found
