"""The models that a child process holds, as copies of those in the server's cache."""

from collections.abc import Callable
from typing import NamedTuple

from svm_core.model.trained import TrainedModel


class CacheReply(NamedTuple):
    model_id: str
    model: TrainedModel | None  # None if the child holds it already.
    keep: list[str]  # Which of its other models the child may go on holding.


# Asks the server, given a name and the ids that are held, the latest last.
Ask = Callable[[str, list[str]], CacheReply]

_held: dict[str, TrainedModel] = {}


def cached_model(ask: Ask, name: str, known_id: str = "") -> tuple[str, TrainedModel]:
    """The id and the model that an id or an alias stands for. The server need not be asked if it sent `known_id`."""
    model_id, model, keep = CacheReply(known_id, None, list(_held)) if known_id in _held else ask(name, list(_held))
    model = _held.pop(model_id, None) or model
    assert model is not None
    for other in _held.keys() - keep:
        del _held[other]
    _held[model_id] = model
    return model_id, model


def forget(model_id: str) -> None:
    _held.pop(model_id, None)
