"""Rows and settings as a request's body: JSON for Python's own lists, and otherwise a form with files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from svm_client.cells import as_record, column_name, dumps, listed, plain
from svm_client.errors import InvalidData, InvalidSetting
from svm_client.frames import Frame, frame_of
from svm_client.tables import told_apart
from svm_client.uploads import JSON_FILE, Upload, Uploads, is_file, is_sparse, spells_numbers

# The server answers a small JSON request soonest. A larger matrix is quicker in binary.
MOST_CELLS_IN_JSON = 10_000
NAMES_A_COLUMN = ("target", "group_by", "order_by")
LISTS_NAMES = ("ignore", "verbatim", "keep", "include", "missing")

Settings = dict[str, Any]
Body = dict[str, Any]  # httpx's own arguments.


@dataclass(frozen=True)
class Rows:
    data: Any  # A Frame, a file, a matrix, or a list of records, rows or strings.
    labels: list[Any] | None = None

    @classmethod
    def of(cls, given: Any, labels: Any = None) -> "Rows":
        if is_sparse(given) and given.ndim != 2:
            raise InvalidData(f"The sparse array has the shape {given.shape}. For one row, give matrix[[row]].")
        data: Any = frame_of(given) or (given if is_file(given) or _is_large_matrix(given) else _items(given))
        if labels is None:
            return cls(data)
        if is_file(data):
            raise InvalidSetting("A file holds its own labels. Name their column in target, and remove labels.")
        n_rows = data.n_rows if isinstance(data, Frame) else len(data) if isinstance(data, list) else data.shape[0]
        if len(labels := _one_column("labels", labels)) != n_rows:
            raise InvalidData(f"labels has {len(labels):,} entries for {n_rows:,} rows. Give one for each row.")
        return cls(data, labels)

    @property
    def are_records(self) -> bool:
        return isinstance(self.data, list) and bool(self.data) and isinstance(self.data[0], Mapping)

    @property
    def names(self) -> list[str] | None:
        if isinstance(self.data, Frame):
            return self.data.names
        return list(map(column_name, set().union(*self.data))) if self.are_records else None

    def document(self) -> dict[str, Any]:
        return {"features": self.data} | ({} if self.labels is None else {"labels": self.labels})

    def upload(self, uploads: Uploads, target: str | None) -> Upload:
        """The labels become the column `target`; or the last one, where columns have no names."""
        if isinstance(self.data, Frame):
            return uploads.of_frame(self.data, {} if self.labels is None else {str(target): self.labels})
        if is_file(self.data):
            return uploads.of_file(self.data)
        if not isinstance(self.data, list):
            return uploads.of_matrix(self.data, self.labels)
        if self.labels is None:
            return uploads.of_items([self.data])
        pairs = zip(self.data, self.labels, strict=True)
        if self.are_records:
            return uploads.of_items([[{**record, target: label} for record, label in pairs]])
        return uploads.of_items([[[row, label] if isinstance(row, str) else [*row, label] for row, label in pairs]])


def training_body(uploads: Uploads, rows: Rows, validation: Any, settings: Settings) -> Body:
    settings = spelled(settings)
    is_bare_matrix = hasattr(rows.data, "shape") and rows.labels is None
    if is_bare_matrix and "target" not in settings and settings.get("task") != "novelty":
        raise InvalidData("labels is missing. Give one for each row, or name their column in target, such as 'x0'.")
    if isinstance(rows.data, Frame) and (declared := _declared_types(rows.data, settings)):
        settings["types"] = declared | settings.get("types", {})
    if validation is None or isinstance(validation, Real):
        return body(uploads, rows, settings | {"validation": validation}, trains=True)
    if isinstance(validation, Mapping) and "features" in validation and validation.keys() <= {"features", "labels"}:
        validation = validation["features"], validation.get("labels")
    if isinstance(validation, list) and len(validation) == 2 and len(getattr(validation[0], "shape", ())) == 2:
        validation = tuple(validation)  # As `[X, y]`: a frame or a matrix is no row.
    is_pair = isinstance(validation, tuple) and len(validation) == 2
    return body(uploads, rows, settings, Rows.of(*validation) if is_pair else Rows.of(validation), trains=True)


def body(
    uploads: Uploads, rows: Rows, settings: Settings, validation: Rows | None = None, trains: bool = False
) -> Body:
    settings, target = spelled(settings), settings.get("target")
    parts = {"file": rows} | ({"validation": validation} if validation else {})
    if all(isinstance(part.data, list) for part in parts.values()):
        document = settings | rows.document() | ({"validation": validation.document()} if validation else {})
        return {"content": dumps(document).encode(), "headers": {"Content-Type": "application/json"}}
    if rows.labels is not None and target is not None:
        raise InvalidSetting(f"target names the column {target!r:.60}, but the rows came with labels. Remove one.")
    if rows.labels is not None and (names := rows.names) is not None:
        folded = [name.strip().casefold() for name in names]
        settings["target"] = told_apart(["label"], folded)[0]
    target = settings.get("target")
    files = {field: part.upload(uploads, target or "label") for field, part in parts.items()}
    # Labels that are given apart keep their spellings, as in a JSON request. Nor do a column's strings become numbers.
    are_apart = rows.labels is not None and any(isinstance(label, str) for label in rows.labels)
    is_json = files["file"].name == JSON_FILE
    if trains and target and (are_apart or (is_json and spells_numbers(_labels_of(rows, target)))):
        settings["verbatim"] = [*settings.get("verbatim", ()), target]
    return form(files, settings)


def form(files: Mapping[str, Upload], settings: Settings) -> Body:
    fields = {name: value if isinstance(value, str) else dumps(value) for name, value in spelled(settings).items()}
    return {"data": fields, "files": {field: (file.name, file) for field, file in files.items()}}


def spelled(settings: Settings) -> Settings:
    """As JSON values, with columns by the names that the server knows. None is left out."""
    result: Settings = {}
    for name, value in settings.items():
        if value is None:
            continue
        is_several = isinstance(value, Iterable) and not isinstance(value, str)
        if name in LISTS_NAMES:
            result[name] = list(map(column_name, value if is_several else [value]))
        elif name == "sample_weight" and is_several:
            result[name] = _one_column(name, value)
        elif name in (*NAMES_A_COLUMN, "sample_weight"):
            if is_several and not isinstance(value, tuple):
                raise InvalidSetting(f"{name} is the name of a column." + " Give labels= instead." * (name == "target"))
            result[name] = column_name(value)
        else:
            result[name] = plain(value)
    return result


def _declared_types(frame: Frame, settings: Settings) -> dict[str, str]:
    """No file tells the server that numbers are categories. What the caller has said of a column comes first."""
    named = [settings[name] for name in (*NAMES_A_COLUMN, "sample_weight") if isinstance(settings.get(name), str)]
    spoken_for = {frame.find(name) for name in [*named, *settings.get("types", ())]}
    return {name: "category" for name in frame.categorical() if frame.find(name) not in spoken_for}


def _labels_of(rows: Rows, target: str) -> Iterable[Any]:
    if isinstance(rows.data, Frame) and (position := rows.data.find(target)) is not None:
        return listed(rows.data.cells(position, slice(None)))
    return (record.get(target) for record in rows.data) if rows.are_records else ()


def _is_large_matrix(rows: Any) -> bool:
    if is_sparse(rows):
        return True
    is_numeric = getattr(getattr(rows, "dtype", None), "kind", None) in ("b", "i", "u", "f")
    return is_numeric and not hasattr(rows, "mask") and rows.size > MOST_CELLS_IN_JSON


def _items(rows: Any) -> list[Any]:
    if not isinstance(rows, Iterable):
        raise InvalidData(f"The rows are {rows!r:.60}. Give a frame, a path, an open file, an array or a list.")
    items = listed(rows)
    return items if not items or as_record(items[0]) is items[0] else list(map(as_record, items))


def _one_column(name: str, given: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InvalidSetting(f"{name} is {given!r:.60}. Give one for each row, or name their column in target.")
    if (frame := frame_of(given)) is not None:
        if len(frame.names) != 1:
            raise InvalidData(f"{name} has {len(frame.names)} columns. Give just one.")
        given = frame.cells(0, slice(None))
    elif getattr(given, "shape", ())[1:] == (1,):
        given = [row[0] for row in listed(given)]
    values: list[Any] = plain(given)
    return values
