"""The settings that a search tries, and the choice among them."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting, SvmError
from svm_core.params import Params, parse_settings
from svm_core.selection import scoring
from svm_core.selection.cross_validation import CrossValidation, Result
from svm_core.selection.defaults import Traits, with_defaults
from svm_core.tasks.outcome import Outcome

MOST_CELLS = 2000
# These can be long, and no cell bears on them, so they are not checked again for each.
_LISTS = {"ignore", "types", "verbatim", "class_weight", "column_weights"}


class Candidate(NamedTuple):
    cell: dict[str, Any]  # What the search sets.
    params: Params


def expand(dataset: Dataset, params: Params, grid: dict[Any, list[Any]]) -> list[Candidate]:
    """One for each cell of the grid; for an empty grid, just `params`. No kernel is left as `auto`."""
    if (size := math.prod(map(len, grid.values()))) > MOST_CELLS:
        raise InvalidSetting(f"search has {size:,} cells, and the limit is {MOST_CELLS:,}. Give fewer values.")
    if any(isinstance(value, dict) for value in grid.get("column_weights", ())):
        raise InvalidSetting("In search, column_weights takes 'learn' and 'equal'. Give a map outside search.")
    given = {name: getattr(params, name) for name in params.model_fields_set - {"search", "time_budget"} - _LISTS}
    lists, found = {name: getattr(params, name) for name in params.model_fields_set & _LISTS}, []
    traits = Traits(dataset)
    for values in product(*grid.values()):
        try:
            cell = parse_settings(Params, given | dict(zip(grid, values, strict=True))) if grid else params
        except InvalidSetting as error:
            raise InvalidSetting(f"In search: {error}") from None
        settings = with_defaults(traits, cell.model_copy(update=lists))
        found.append(Candidate({name: getattr(cell, name) for name in grid}, settings))
    return found


class Standings:
    """The cells that have been scored, and the best of them. A tie goes to the smaller C."""

    def __init__(self, metric: str, *, uncalibrated: bool) -> None:
        self._metric, self._uncalibrated = metric, uncalibrated
        self._results: list[tuple[Candidate, float | None, SvmError | None]] = []
        self._leader: tuple[tuple[float, float, int], Outcome] | None = None  # Only its outcome is kept.

    def run(self, folds: CrossValidation, candidates: list[Candidate]) -> None:
        """If it is interrupted, the cells that were finished still count."""
        changes = {"metric": self._metric} | ({"probability": False} if self._uncalibrated else {})
        settings, first = [each.params.model_copy(update=changes) for each in candidates], len(self._results)
        self._results += [(candidate, None, None) for candidate in candidates]

        def receive(index: int, result: Result) -> None:
            try:
                if isinstance(result, SvmError):
                    raise result
                score = scoring.score(settings[index], result, folds.truth)
            except SvmError as error:
                self._results[first + index] = candidates[index], None, error
            else:
                self._results[first + index] = candidates[index], score, None
                loss = score if self._metric in scoring.LOWER_IS_BETTER else -score
                rank = loss, float(settings[index].C), first + index
                if self._leader is None or rank < self._leader[0]:
                    self._leader = rank, result

        folds.run(settings, receive)

    @property
    def best(self) -> Candidate:
        return self._results[self._winner()[0][-1]][0]

    @property
    def outcome(self) -> Outcome:
        return self._winner()[1]

    def _winner(self) -> tuple[tuple[float, float, int], Outcome]:
        if self._leader is None:
            raise next(error for _, _, error in self._results if error)
        return self._leader

    def summary(self, final: Mapping[str, Any]) -> dict[str, Any]:
        """Every cell names the same settings. What a fit chose is `auto`; but in the best, as in the `final` model."""
        best, finished = self.best, [each for each in self._results if each[1:] != (None, None)]
        names = dict.fromkeys(name for (cell, _), _, _ in finished for name in cell)
        if len({tuple(cell) for (cell, _), _, _ in finished}) > 1 or not names:
            names |= dict.fromkeys(name for name in ("C", "gamma") if best.params.leaves_open(name))

        def spelled_out(candidate: Candidate) -> dict[str, Any]:
            cell, params = candidate
            others = final if candidate is best else {}
            return {
                name: cell.get(name, others.get(name, "auto") if params.leaves_open(name) else getattr(params, name))
                for name in names
            }

        results = [
            {"params": spelled_out(candidate), "score": score, "error": error and str(error)}
            for candidate, score, error in finished
        ]
        return {"metric": self._metric, "best": spelled_out(best), "results": results}
