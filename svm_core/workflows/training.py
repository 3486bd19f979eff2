"""A user's rows and settings, checked and trained on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from svm_core.data.readers import Contents, Hints
from svm_core.dataset import Dataset, labelled, make_dataset, text_columns
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.model.trained import TrainedModel
from svm_core.params import Params, TrainingSettings
from svm_core.runtime.progress import Report
from svm_core.selection import Workers, train
from svm_core.tasks import TASKS


def training_hints(params: Params, filename: str | None) -> Hints:
    return Hints(
        filename,
        as_text=frozenset(text_columns(params)),
        expected_names=() if params.target is None else (params.target,),
        last_as_text=params.target is None and TASKS[params.task].has_classes,
    )


@dataclass(frozen=True)
class Training:
    """All that a model is made from."""

    params: Params
    dataset: Dataset
    validation: Dataset | None = None

    @classmethod
    def of(
        cls,
        settings: TrainingSettings,
        contents: Contents,
        weights: Any,
        read_validation: Callable[[], Contents] | None,
    ) -> "Training":
        """`weights` has one for each row, unless it is None or the name of their column, as in `settings`."""
        params, options = settings.split()
        listed = None if isinstance(weights, str) else weights
        dataset = make_dataset(contents.table, contents.labels, listed, params, options)
        if read_validation is None:
            return cls(params, dataset)
        try:
            held_out = read_validation()
            return cls(params, dataset, labelled(dataset, held_out.table, held_out.labels))
        except (InvalidData, InvalidSetting) as error:
            raise type(error)(f"In 'validation': {error}") from None

    def run(self, on_progress: Report | None = None, workers: Workers | None = None) -> TrainedModel:
        return train(self.dataset, self.params, validation=self.validation, on_progress=on_progress, workers=workers)
