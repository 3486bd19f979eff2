"""The settings that a search tries, and the choice among them."""

import math
from itertools import product
from typing import Any, NamedTuple

from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting, SvmError
from svm_core.fitting.problem import Problem
from svm_core.params import KERNELS_WITH_GAMMA, Params, parse_settings
from svm_core.runtime.progress import Monitor
from svm_core.selection import scoring
from svm_core.selection.cross_validation import CrossValidation, Result
from svm_core.selection.defaults import with_defaults
from svm_core.selection.shared import SharedRows
from svm_core.tasks import TASKS
from svm_core.tasks.outcome import Outcome

MOST_CELLS = 2000
_AUTO_C = [0.1, 1.0, 10.0, 100.0, 1000.0]
_AUTO_LINEAR_C = [0.01, 0.1, 1.0, 10.0, 100.0]
_AUTO_NU = [0.02, 0.05, 0.1, 0.2, 0.4]
_AUTO_GAMMA_FACTORS = [1 / 16, 1 / 4, 1, 4, 16]
# These can be long, and no cell bears on them, so they are not checked again for each.
_LISTS = {"ignore", "types", "verbatim", "class_weight", "column_weights"}


class Candidate(NamedTuple):
    cell: dict[str, Any]  # What the search sets.
    params: Params


def expand(dataset: Dataset, params: Params, grid: dict[Any, list[Any]]) -> list[Candidate]:
    """One for each cell of the grid; for an empty grid, just `params`. No kernel is left as `auto`."""
    if (size := math.prod(map(len, grid.values()))) > MOST_CELLS:
        raise InvalidSetting(f"search has {size:,} cells, and the limit is {MOST_CELLS:,}. Give fewer values.")
    given = {name: getattr(params, name) for name in params.model_fields_set - {"search"} - _LISTS}
    lists, found = {name: getattr(params, name) for name in params.model_fields_set & _LISTS}, []
    for values in product(*grid.values()):
        try:
            cell = parse_settings(Params, given | dict(zip(grid, values, strict=True))) if grid else params
        except InvalidSetting as error:
            raise InvalidSetting(f"In search: {error}") from None
        settings = with_defaults(dataset, cell.model_copy(update=lists))
        found.append(Candidate({name: getattr(cell, name) for name in grid}, settings))
    return found


def auto_grid(rows: SharedRows, params: Params) -> dict[str, list[Any]]:
    """Around the defaults, for the settings that the user left open."""
    grid: dict[str, list[Any]] = {}
    has_gamma = params.kernel in KERNELS_WITH_GAMMA
    if params.formulation == "nu-SVC":
        grid["nu"] = sorted({*_AUTO_NU, params.nu or 0})
    elif "C" not in params.model_fields_set:
        grid["C"] = _AUTO_C if has_gamma else _AUTO_LINEAR_C
    if has_gamma and params.gamma == "scale" and params.sigma is None:
        usual = Problem.of(rows.encoded(params), rows.dataset.targets, params, Monitor(), 1).layout.kernel.gamma
        grid["gamma"] = [float(f"{usual * factor:.3g}") for factor in _AUTO_GAMMA_FACTORS]
    return grid


def search(
    folds: CrossValidation, candidates: list[Candidate], *, uncalibrated: bool
) -> tuple[Params, Outcome, dict[str, Any]]:
    """The best settings, their outcome, and the search's part of the summary. A tie goes to the smaller C."""
    settings = [candidate.params for candidate in candidates]
    if uncalibrated:
        settings = [params.model_copy(update={"probability": False}) for params in settings]
    metric = TASKS[settings[0].task].metric(settings[0])
    sign = 1 if metric in scoring.LOWER_IS_BETTER else -1
    results: list[dict[str, Any]] = [{"params": cell, "score": None, "error": None} for cell, _ in candidates]
    errors: dict[int, SvmError] = {}
    leader: tuple[tuple[float, float, int], Outcome] | None = None  # Only its outcome is kept.

    def receive(index: int, result: Result) -> None:
        nonlocal leader
        try:
            if isinstance(result, SvmError):
                raise result
            results[index]["score"] = score = scoring.score(settings[index], result, folds.truth)
        except SvmError as error:
            errors[index], results[index]["error"] = error, str(error)
        else:
            rank = sign * score, float(settings[index].C), index
            if leader is None or rank < leader[0]:
                leader = rank, result

    folds.run(settings, receive)
    if leader is None:
        raise errors[0]
    best = candidates[leader[0][-1]]
    return best.params, leader[1], {"metric": metric, "best": best.cell, "results": results}
