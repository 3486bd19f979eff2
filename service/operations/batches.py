"""Small requests for labels that arrive together are predicted together: most of a prediction is its overhead."""

import asyncio
from contextlib import suppress

import numpy as np

from svm_core.data.table import Table
from svm_core.errors import SvmError
from svm_core.model.trained import TrainedModel
from svm_core.workflows.answers import Answer

_Waiting = list[tuple[np.ndarray, "asyncio.Future[Answer | None]"]]


class Batches:
    """A batch is what one turn of the event loop brings, so nobody waits for more to come."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, int], _Waiting] = {}

    def join(self, model_id: str, model: TrainedModel, rows: np.ndarray) -> "asyncio.Future[Answer | None]":
        """The answer; or None if the rows must be predicted alone, since a warning or an error is someone's own."""
        loop, key = asyncio.get_running_loop(), (model_id, rows.shape[1])
        if key not in self._open:
            self._open[key] = []
            loop.call_soon(self._answer, key, model)
        self._open[key].append((rows, future := loop.create_future()))
        return future

    def _answer(self, key: tuple[str, int], model: TrainedModel) -> None:
        waiting, together, start = self._open.pop(key), None, 0
        try:
            if len(waiting) > 1:
                with suppress(SvmError):
                    together = model.predict(Table(np.concatenate([rows for rows, _ in waiting])))
        finally:
            for rows, future in waiting:
                own = None
                if together and "warnings" not in together:
                    own = together | {"predictions": together["predictions"][start : start + len(rows)]}
                start += len(rows)
                if not future.cancelled():
                    future.set_result(own)
