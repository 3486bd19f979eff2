"""The answers for a table's pieces, written as one body within a limit."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from service.work.bounds import check_answer_size
from svm_core.model.trained import TrainedModel
from svm_core.workflows.answers import Answer, as_csv, as_json
from svm_core.workflows.pieces import Warnings
from svm_core.workflows.predicting import NOT_BY_ROW

PART_BYTES, JOINED_BYTES = 2**20, 2**15


class Written(NamedTuple):
    model_id: str
    parts: list[bytes]
    warnings: list[dict[str, Any]]


def write(model_id: str, model: TrainedModel, pieces: Iterable[Answer], in_csv: bool, most_bytes: int) -> Written:
    warnings, n_bytes, body = Warnings(model), 0, _Text()
    document: dict[str, Any] = {"model_id": model_id}
    for piece in pieces:
        warnings.add(piece)
        n_bytes += body.add(as_csv(piece, header=not n_bytes)) if in_csv else _extend(document, piece, NOT_BY_ROW)
        check_answer_size(n_bytes, most_bytes)
        piece.clear()  # Or it would last while the next is made.
    if listed := warnings.listed():
        document["warnings"] = listed
    for text in () if in_csv else _as_json(document):
        body.add(text)
    return Written(model_id, body.parts, listed)


class _Text:
    """Bytes in parts that are small enough to send one by one, and to pass on without a copy."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def add(self, text: bytes) -> int:
        if self.parts and len(self.parts[-1]) + len(text) <= JOINED_BYTES:
            self.parts[-1] += text
        else:
            self.parts += (text[start : start + PART_BYTES] for start in range(0, len(text), PART_BYTES))
        return len(text)


def _extend(lists: dict[str, Any], more: dict[str, Any], whole: Collection[str] = ()) -> int:
    """JSON has a list for each field and each kept column, which every piece adds to. Returns the bytes added."""
    n_bytes = 0
    for name, cells in more.items():
        if isinstance(cells, dict):
            n_bytes += _extend(lists.setdefault(name, {}), cells)
        elif name not in whole:
            written = lists.setdefault(name, _Text())
            n_bytes += written.add(b"," if written.parts else b"[") + written.add(as_json(cells)[1:-1])
        elif name == "classes":
            lists[name] = cells
    return n_bytes


def _as_json(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict) and value:
        for number, (name, inner) in enumerate(value.items()):
            yield from (b"," if number else b"{", as_json(name) + b":", *_as_json(inner))
        yield b"}"
    else:
        yield from (*value.parts, b"]") if isinstance(value, _Text) else [as_json(value)]
