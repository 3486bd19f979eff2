"""The models that a child has borrowed from the server's cache."""

from collections.abc import Callable
from typing import NamedTuple

from svm_core.model.trained import TrainedModel


class Loan(NamedTuple):
    model_id: str
    model: TrainedModel | None  # None if the child holds it already.
    keep: list[str]  # Which of its other models the child may go on holding.


# Given a name and the ids that are held, the latest last.
Ask = Callable[[str, list[str]], Loan]

_held: dict[str, TrainedModel] = {}


def borrow(ask: Ask, name: str) -> tuple[str, TrainedModel]:
    """The id and the model that an id or an alias stands for now."""
    loan = ask(name, list(_held))
    model = _held.pop(loan.model_id, None) or loan.model
    assert model is not None
    for model_id in _held.keys() - loan.keep:
        del _held[model_id]
    _held[loan.model_id] = model
    return loan.model_id, model
