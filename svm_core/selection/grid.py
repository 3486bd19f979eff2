"""The settings that a search tries."""

import math
from itertools import product
from typing import Any, NamedTuple

from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting
from svm_core.features import choose_kernel, fit_features
from svm_core.fitting.machines import lay_out
from svm_core.params import KERNELS_WITH_GAMMA, Params, parse_settings

MOST_CELLS = 2000
_AUTO_C = [0.1, 1.0, 10.0, 100.0, 1000.0]
_AUTO_LINEAR_C = [0.01, 0.1, 1.0, 10.0, 100.0]
_AUTO_NU = [0.02, 0.05, 0.1, 0.2, 0.4]
_AUTO_GAMMA_FACTORS = [1 / 16, 1 / 4, 1, 4, 16]


class Candidate(NamedTuple):
    cell: dict[str, Any]  # What the search sets.
    params: Params


def candidates(dataset: Dataset, params: Params) -> list[Candidate]:
    """One for each cell of the grid; without a search, just `params`. No kernel is left as `auto`."""
    grid = _auto_grid(dataset, _with_kernel(dataset, params)) if params.search == "auto" else params.search
    return [Candidate(cell, _with_kernel(dataset, settings)) for cell, settings in expand(grid or {}, params)]


def expand(grid: dict[Any, list[Any]], params: Params) -> list[Candidate]:
    if (size := math.prod(map(len, grid.values()))) > MOST_CELLS:
        raise InvalidSetting(f"search has {size:,} cells, and the limit is {MOST_CELLS:,}. Give fewer values.")
    given = {name: getattr(params, name) for name in params.model_fields_set - {"search"}}
    # These can be long, and no cell bears on them, so they are not checked again for each.
    listed: dict[str, Any] = {name: given.pop(name) for name in ("ignore", "types", "class_weight") if name in given}
    found = []
    for values in product(*grid.values()):
        try:
            settings = parse_settings(Params, given | dict(zip(grid, values, strict=True)))
        except InvalidSetting as error:
            raise InvalidSetting(f"In search: {error}") from None
        found.append(Candidate({name: getattr(settings, name) for name in grid}, settings.model_copy(update=listed)))
    return found


def _with_kernel(dataset: Dataset, params: Params) -> Params:
    if params.kernel != "auto":
        return params
    return params.model_copy(update={"kernel": choose_kernel(dataset, params)})


def _auto_grid(dataset: Dataset, params: Params) -> dict[str, list[Any]]:
    """Around the defaults, for the settings that the user left open."""
    grid: dict[str, list[Any]] = {}
    has_gamma = params.kernel in KERNELS_WITH_GAMMA
    if params.formulation == "nu-SVC":
        grid["nu"] = sorted({*_AUTO_NU, params.nu or 0})
    elif "C" not in params.model_fields_set:
        grid["C"] = _AUTO_C if has_gamma else _AUTO_LINEAR_C
    if has_gamma and params.gamma == "scale" and params.sigma is None:
        features = fit_features(dataset, params)
        usual = lay_out(features.apply(dataset.table), dataset.targets, params, features.n_absent).kernel.gamma
        grid["gamma"] = [float(f"{usual * factor:.3g}") for factor in _AUTO_GAMMA_FACTORS]
    return grid
