"""An answer as a table, with the columns that it has as CSV."""

from collections.abc import Iterable, Sequence

from svm_client.cells import column_name
from svm_client.errors import InvalidData
from svm_client.frames import Columns, Frame
from svm_client.results import Prediction

EVERY_COLUMN = "*"


def outcomes(answer: Prediction) -> Columns:
    columns: Columns = {"prediction": answer.predictions}
    for values, name in (answer.decision_values, "decision_value"), (answer.probabilities, "probability"):
        if values and isinstance(values[0], list):
            names = (f"{name}_{column_name(label)}" for label in answer.classes or ())
            columns.update(zip(names, map(list, zip(*values, strict=True)), strict=True))
        elif values:
            columns[name] = values
    extras = {"explanation": answer.explanations, "column_effects": answer.get("column_effects")}
    return columns | {name: cells for name, cells in extras.items() if cells}


def all_columns(answer: Prediction) -> Columns:
    """With the cells that the server kept."""
    lines, kept, given = {"line": answer.line} if answer.line else {}, answer.kept or {}, outcomes(answer)
    return dict(zip(told_apart(list(kept), [*lines, *given]), kept.values(), strict=True)) | given | lines


def kept_positions(frame: Frame, keep: Sequence[str]) -> dict[str, int]:
    """A frame's cells are kept on this side, where they lose nothing of their types."""
    positions = {}
    for name in keep:
        if (position := frame.find(name)) is not None:
            positions[name] = position
        elif name != EVERY_COLUMN:
            raise InvalidData(
                f"keep needs the column {name!r:.60}, which is missing. Add it, or correct the name. "
                f"The columns are {', '.join(map(repr, frame.names)):.1000}."
            )
    return {name: at for at, name in enumerate(frame.names)} if EVERY_COLUMN in keep else positions


def told_apart(names: Sequence[str], taken: Iterable[str]) -> list[str]:
    """A name that is taken gets the first free ending of `_2`, `_3` and so on, as in the server's CSV."""
    used, wanted, given = set(taken), set(names), []
    for name in names:
        own, ending = name, 1
        while own in used or (own != name and own in wanted):
            ending += 1
            own = f"{name}_{ending}"
        used.add(own)
        given.append(own)
    return given
