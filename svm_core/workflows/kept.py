"""The columns that an answer gives back as they were sent."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from svm_core.data.matrix import as_dense
from svm_core.data.names import distinct_names
from svm_core.data.table import Guess, Table, spelled
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.workflows.options import MOST_KEPT

EVERY_COLUMN = "*"


class Kept(NamedTuple):
    positions: dict[str, int]  # By the name that each has in the answer.
    left_out: tuple[Guess, ...] = ()
    takes_nested_cells: bool = False
    # A JSON request's own rows: in a matrix, whole numbers have become floats.
    sent_rows: list[list[Any]] | None = None

    @classmethod
    def of(cls, table: Table, names: Sequence[str], sent_rows: list[Any] | None = None) -> "Kept":
        sent_rows = sent_rows if sent_rows and isinstance(sent_rows[0], list) else None
        positions = {name: table.position(name, "keep") for name in names if name != EVERY_COLUMN}
        for name, position in positions.items():
            if position in table.unreadable:
                raise InvalidData(f"keep cannot return the column {name!r:.60}. {table.unreadable[position]}")
        if EVERY_COLUMN not in names:
            return cls(positions, sent_rows=sent_rows)
        if table.n_columns > MOST_KEPT:
            raise InvalidSetting(
                f"keep '*' asks for {table.n_columns:,} columns, and the limit is {MOST_KEPT:,}. Name those you need."
            )
        readable = [position for position in range(table.n_columns) if position not in table.unreadable]
        left_out = tuple(
            Guess("column_not_kept", f"keep leaves this column out. {why}", table.name(position))
            for position, why in table.unreadable.items()
        )
        positions = dict(zip(distinct_names(list(map(table.name, readable)), verbatim=True), readable, strict=True))
        return cls(positions, left_out, takes_nested_cells=True, sent_rows=sent_rows)

    def cells(self, rows: slice, piece: Table) -> dict[str, list[Any]]:
        positions = list(self.positions.values())
        if self.sent_rows is not None:
            sent = self.sent_rows[rows]
            columns = [[row[position] for row in sent] for position in positions]
        elif isinstance(piece.cells, tuple):
            columns = [piece.cells[position].tolist() for position in positions]
        else:
            columns = as_dense(piece.cells[:, positions]).T.tolist()
        return {
            name: [cell if type(cell) is str else self._writable(cell, name) for cell in cells]
            for name, cells in zip(self.positions, columns, strict=True)
        }

    def _writable(self, cell: Any, column: str) -> Any:
        if isinstance(cell, list | dict):
            if self.takes_nested_cells:
                with suppress(orjson.JSONEncodeError):  # It nests too deeply.
                    return orjson.Fragment(orjson.dumps(cell))
            raise InvalidData(f"A cell of {column!r:.60} is {spelled(cell)}. keep takes columns of single values.")
        if isinstance(cell, int) and abs(cell) >= 2**63:  # Too long for orjson.
            return orjson.Fragment(str(cell))
        return None if cell != cell else cell


NOTHING_KEPT = Kept({})
