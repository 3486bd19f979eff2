"""The models that a child process holds, as copies of those in the server's cache."""

import math
from collections.abc import Callable
from typing import NamedTuple

from svm_core.model.trained import TrainedModel


class CacheReply(NamedTuple):
    model_id: str
    model: TrainedModel | None  # None if the child holds it already.
    most_bytes: int  # For all that the child holds, though it always keeps the latest.


# Asks the server, given a name and the ids that are held.
Ask = Callable[[str, list[str]], CacheReply]

_held: dict[str, TrainedModel] = {}  # The latest last.


def cached_model(ask: Ask, name: str, known_id: str = "") -> tuple[str, TrainedModel]:
    """The id and the model that an id or an alias stands for. The server need not be asked if it sent `known_id`."""
    model_id, model, most_bytes = (known_id, None, math.inf) if known_id in _held else ask(name, list(_held))
    model = _held.pop(model_id, None) or model
    assert model is not None
    while _held and model.nbytes + sum(other.nbytes for other in _held.values()) > most_bytes:
        del _held[next(iter(_held))]
    _held[model_id] = model
    return model_id, model


def forget(model_id: str) -> None:
    _held.pop(model_id, None)
