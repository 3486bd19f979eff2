"""The answers for a table's pieces, written as one body within a limit."""

from collections.abc import Iterable, Iterator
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
    # JSON has a list for each field and each kept column, which every piece adds to.
    fields: dict[str, _Text] = {}
    kept: dict[str, _Text] = {}
    for piece in pieces:
        warnings.add(piece)
        if in_csv:
            n_bytes += body.add(as_csv(piece, header=not n_bytes))
        else:
            by_row = {name: cells for name, cells in piece.items() if name not in (*NOT_BY_ROW, "kept")}
            n_bytes += _extend(fields, by_row) + _extend(kept, piece.get("kept", {}))
        check_answer_size(n_bytes, most_bytes)
        piece.clear()  # Or it would last while the next is made.
    listed = warnings.listed()
    if not in_csv:
        for text in _document(model_id, model, fields, kept, listed):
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


def _extend(lists: dict[str, _Text], more: dict[str, Any]) -> int:
    n_bytes = 0
    for name, cells in more.items():
        written = lists.setdefault(name, _Text())
        n_bytes += written.add(b"," if written.parts else b"[") + written.add(as_json(cells)[1:-1])
    return n_bytes


def _document(
    model_id: str, model: TrainedModel, fields: dict[str, _Text], kept: dict[str, _Text], warnings: list[dict[str, Any]]
) -> Iterator[bytes]:
    yield b'{"model_id":' + as_json(model_id)
    for name, cells in fields.items():
        yield from (b"," + as_json(name) + b":", *cells.parts, b"]")
        if name == "predictions" and model.classes:
            yield b',"classes":' + as_json(model.classes)
    for number, (name, cells) in enumerate(kept.items()):
        yield from (b"," if number else b',"kept":{', as_json(name) + b":", *cells.parts, b"]")
    yield b"}" * bool(kept) + (b',"warnings":' + as_json(warnings) if warnings else b"") + b"}"
