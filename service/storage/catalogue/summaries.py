"""A model's record holds a short summary, so that lists and the queue cost the same whatever the models.

The fields that were cut to make it short are kept whole in `large_fields`, as JSON that is served unparsed.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import Field
from pydantic_core import to_json

from service.schemas import ModelInfo
from service.storage.catalogue.tables import large_fields

MOST_SUMMARY_BYTES = 8 * 2**10
# These lose only their large entries, so settings and scores are listed for every model.
_NESTED = {("params",), ("search",), ("metrics",), ("metrics", "train"), ("metrics", "validation")}
# Far above what we write. An imported file may hold anything.
_MOST_KEY_BYTES = 1000

Path = tuple[str, ...]


class ListedModel(ModelInfo):
    """A model, without the largest of its fields if it is large."""

    omitted: list[str] = Field(
        default=[],
        exclude_if=lambda names: not names,
        description="The fields that are null here for their size, if any. `GET /models/{id}` has them.",
    )


class Split(NamedTuple):
    short: dict[str, Any]
    large: dict[str, bytes]


def split(summary: dict[str, Any]) -> Split:
    """The largest parts go first, until the rest fits."""
    summary = with_count(summary)
    encoded = {name: _encode(value) for name, value in summary.items()}
    excess = sum(map(len, encoded.values())) - MOST_SUMMARY_BYTES
    if excess <= 0:
        return Split(summary, {})
    parts = [part for name, value in summary.items() for part in _parts((name,), value, len(encoded[name]))]
    short, omitted = summary, []
    for size, path in sorted(parts, reverse=True):
        if excess > 0:
            short, excess = _without(short, path), excess - size
            omitted.append(path)
    names = sorted(".".join(path) for path in omitted)
    return Split(short | {"omitted": names}, {path[0]: encoded[path[0]] for path in omitted})


def with_count(summary: dict[str, Any]) -> dict[str, Any]:
    """Those of the first format list every machine, and do not count them."""
    return {"n_machines": len(machines)} | summary if (machines := summary.get("machines")) else summary


def write_large(db: sa.Connection, model_id: str, large: dict[str, bytes]) -> None:
    if large:
        rows = [{"model_id": model_id, "name": name, "json": content} for name, content in large.items()]
        db.execute(large_fields.insert(), rows)


def read_large(db: sa.Connection, model_id: str, names: Collection[str] | None = None) -> dict[str, bytes]:
    query = sa.select(large_fields.c.name, large_fields.c.json).where(large_fields.c.model_id == model_id)
    query = query.order_by(large_fields.c.name)
    rows = db.execute(query if names is None else query.where(large_fields.c.name.in_(names)))
    return {row.name: row.json for row in rows}


def delete_large(db: sa.Connection, model_id: str) -> None:
    db.execute(large_fields.delete().where(large_fields.c.model_id == model_id))


def whole_json(model: ListedModel, large: dict[str, bytes]) -> bytes:
    still_omitted = [path for path in model.omitted if path.partition(".")[0] not in large]
    short = model.model_copy(update={"omitted": still_omitted}).model_dump_json(exclude=set(large)).encode()
    spliced = (piece for name, content in large.items() for piece in (b",", _encode(name), b":", content))
    return b"".join([short.removesuffix(b"}"), *spliced, b"}"])


def _parts(path: Path, value: Any, size: int) -> Iterator[tuple[int, Path]]:
    if path in _NESTED and isinstance(value, dict) and len(_encode(list(value))) <= _MOST_KEY_BYTES:
        for key, entry in value.items():
            yield from _parts((*path, key), entry, len(_encode(entry)))
    else:
        yield size, path


def _without(mapping: dict[str, Any], path: Path) -> dict[str, Any]:
    return mapping | {path[0]: _without(mapping[path[0]], path[1:]) if path[1:] else None}


def _encode(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null")
