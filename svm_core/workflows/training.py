"""A user's rows and settings, checked and trained on."""

from collections.abc import Callable
from typing import Any

from svm_core.data.readers import Contents, Hints
from svm_core.dataset import labelled, make_dataset, text_columns
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.params import Params, TrainingSettings
from svm_core.selection import Plan
from svm_core.tasks import TASKS

Reading = Callable[[], Contents]


def training_hints(params: Params, filename: str | None) -> Hints:
    return Hints(
        filename,
        as_text=frozenset(text_columns(params)),
        expected_names=() if params.target is None else (params.target,),
        last_as_text=params.target is None and TASKS[params.task].has_classes,
    )


class Training(Plan):
    """All that a model is made from."""

    @classmethod
    def of(
        cls, settings: TrainingSettings, contents: Contents, weights: Any, read_validation: Reading | None
    ) -> "Training":
        """`weights` has one for each row, unless it is None or the name of their column, as in `settings`."""
        params, options = settings.split()
        listed = None if isinstance(weights, str) else weights
        dataset = make_dataset(contents.table, contents.labels, listed, params, options)
        if read_validation is None:
            return cls.checked(dataset, params)
        try:
            held_out = read_validation()
            validation = labelled(dataset, held_out.table, held_out.labels)
        except (InvalidData, InvalidSetting) as error:
            raise type(error)(f"In 'validation': {error}") from None
        return cls.checked(dataset, params, validation)
