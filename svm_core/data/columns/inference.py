"""Work out a training table's schema, and say what was guessed on the way."""

from dataclasses import replace
from statistics import mode

import numpy as np
from scipy import sparse

from svm_core.data.columns import cells, dates, gaps, leaks
from svm_core.data.columns.detection import detect
from svm_core.data.columns.identifiers import row_numbers
from svm_core.data.columns.schema import Schema, check_lone_string, check_range
from svm_core.data.columns.spellings import commonest_spellings, joined_guesses
from svm_core.data.table import Guess, Table
from svm_core.data.targets import Targets
from svm_core.errors import InvalidData
from svm_core.params import MOST_NAMED_COLUMNS, ColumnType, Params

# Sparse rows wider than this, in which most columns never occur, cost only as much as those that do.
_VERY_WIDE = 2**16
_GIVES_AWAY = (
    "This column alone tells the target of every row. If it is not known before the target is, list it in ignore."
)


def make_schema(table: Table, params: Params, target: int | None, targets: Targets) -> tuple[Schema, list[Guess]]:
    _check_names(table)
    unused = _set_aside(table, params, target)
    declared = {table.position(name, "types"): kind for name, kind in params.types.items()}
    verbatim = sorted({table.position(name, "verbatim") for name in params.verbatim})
    unused = {position: "id" for position, kind in declared.items() if kind == "id"} | unused
    unused = _not_features(table, declared, unused, target, targets) | unused
    detected = _detect(table, declared, unused, params.kernel)
    detected |= {position: "id" for position, why in unused.items() if why == "row_number"}
    types: dict[int, ColumnType] = {at: kind for at, kind in (detected | declared).items() if kind and kind != "number"}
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
        if table.cells[position].dtype == object and position not in types
        if (position not in unused or (position == target and not targets.classes))
        if (unit := table.parsed(cells.common_unit, position))
    }
    layout = table.names and list(table.names), table.n_columns, target, types, unused, date_formats, units
    schema = Schema(
        *layout,
        first_index=table.first_index,
        missing=sorted(table.missing),
        verbatim=verbatim,
        finds_sentinels=not sparse.issparse(table.cells),
        decimal=table.decimal,
    )
    if sparse.issparse(table.cells) and table.names is None and not types:
        schema = narrowed(schema, sparse.csr_array(table.cells).indices)
    if params.kernel == "spectrum":
        check_lone_string(schema)
    return _with_cells_read(schema, table, targets)


def _with_cells_read(schema: Schema, table: Table, targets: Targets) -> tuple[Schema, list[Guess]]:
    numbers = schema.numbers(table, schema.used)
    check_range(numbers, table, schema.used[schema.numeric])
    if sparse.issparse(numbers):
        return schema, []
    schema, guesses = gaps.with_marks(schema, table)
    schema, more = gaps.with_sentinels(schema, numbers, targets)
    guesses += more
    for position, kind in schema.types.items():
        if kind == "category" and position not in schema.unused and position not in schema.verbatim:
            counts = table.parsed(cells.texts, position).counts()
            guesses += joined_guesses(commonest_spellings(counts) or {}, counts, schema.name(position))
    if targets.values.any() and (table.names is not None or table.from_file):
        telling = leaks.giveaways(table, schema, numbers, targets)
        guesses += [Guess("gives_target_away", _GIVES_AWAY, schema.feature_name(feature)) for feature in telling]
    return schema, guesses


def _check_names(table: Table) -> None:
    if (table.names is not None or isinstance(table.cells, tuple)) and table.n_columns > MOST_NAMED_COLUMNS:
        raise InvalidData(
            f"The table has {table.n_columns:,} columns, and the limit is {MOST_NAMED_COLUMNS:,}. "
            "Send wider data as rows of numbers, LIBSVM text or npz."
        )
    if table.names and len(set(table.names)) < len(table.names):
        table.find(mode(table.names))  # Refuses the repeated name.


def _set_aside(table: Table, params: Params, target: int | None) -> dict[int, str]:
    unused = {position: "ignore" for name in params.ignore for position in table.positions_within(name, "ignore")}
    for setting in "sample_weight", "group_by", "order_by":
        if (name := getattr(params, setting)) is not None:
            unused[table.position(name, setting)] = "setting"
    return unused if target is None else unused | {target: "setting"}


def _not_features(
    table: Table, declared: dict[int, ColumnType], unused: dict[int, str], target: int | None, targets: Targets
) -> dict[int, str]:
    """Row numbers and copies of the target. They are left out only where something else remains."""
    if sparse.issparse(table.cells):
        return {}
    spoken_for = unused.keys() | declared.keys() | table.unreadable.keys()
    open_to_doubt = [position for position in range(table.n_columns) if position not in spoken_for]
    found = dict.fromkeys(row_numbers(table, open_to_doubt), "row_number")
    # Bare rows of numbers are features by the sender's own word, whatever the labels beside them are.
    if table.names is not None or target is not None:
        found |= dict.fromkeys(leaks.copies(table, open_to_doubt, target, targets), "target_copy")
    return found if len(found) + len(unused) < table.n_columns else {}


def _detect(
    table: Table, declared: dict[int, ColumnType], unused: dict[int, str], kernel: str
) -> dict[int, ColumnType | None]:
    if table.names is None and not isinstance(table.cells, tuple):  # Bare numbers, of which some may be empty.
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


def narrowed(schema: Schema, indices: np.ndarray) -> Schema:
    """For sparse rows with these column `indices`: if they are very wide, only the columns that occur are used."""
    width, unused = schema.width, np.array(list(schema.unused), np.intp)
    if width <= _VERY_WIDE or 2 * len(taken := np.union1d(indices, unused)) > width:
        return schema
    spare = int(np.argmax(np.append(taken, width + 1) != np.arange(len(taken) + 1)))
    return replace(schema, occurring=np.setdiff1d(np.append(taken, spare), unused).astype(np.int64), spare=spare)
