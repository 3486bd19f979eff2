"""What the settings that were left at `auto` stand for, as far as the table's shape tells."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svm_core.data.matrix import as_dense
from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting
from svm_core.features.encoder import Source
from svm_core.features.robust import can_be_robust
from svm_core.features.scaling import are_alike, stays_sparse
from svm_core.features.spectrum import have_one_length
from svm_core.fitting.learning.wild_targets import tamed
from svm_core.fitting.regions.count import count_regions
from svm_core.params import Params

# Beyond these, `auto` takes the linear kernel; but a learned kernel takes a long table in regions.
_WIDE, _LONG = 2000, 250_000
# So many numbers, most of whose ranges lie within this factor, are pixels or an embedding.
_MANY_ALIKE, _SAME_RANGE = 64, 2


@dataclass(frozen=True)
class Traits:
    """What takes a pass over the rows to find out. A grid's cells share one."""

    dataset: Dataset

    @cached_property
    def is_one_measurement(self) -> bool:
        return _is_one_measurement(self.dataset)

    @cached_property
    def has_wild_targets(self) -> bool:
        values = self.dataset.targets.values[self.dataset.targets.weights > 0]
        return self.dataset.task.continuous and tamed(values) is not values


def with_defaults(traits: Traits, params: Params) -> Params:
    """No kernel is left as `auto`. What is, or is open to the data, the fit will learn."""
    dataset = traits.dataset
    if isinstance(params.column_weights, dict):
        params = params.model_copy(update={"column_weights": _by_exact_name(dataset, params.column_weights)})
    kernel = _textbook_kernel(dataset, params)
    if kernel != "rbf" or not _may_learn(dataset, params):
        is_long = params.kernel == "auto" and dataset.table.n_rows > _LONG and not _needs_width(params)
        plain = {"kernel": "linear" if is_long and kernel == "rbf" else kernel, "column_weights": "equal"}
        return _filled(params, plain | {"additive": False, "regions": 1})
    n_rows, is_one_measurement = int(np.count_nonzero(dataset.targets.weights)), traits.is_one_measurement
    count = count_regions(n_rows, len(dataset.classes), is_one_measurement=is_one_measurement)
    chosen: dict[str, Any] = {"kernel": "matern", "regions": count if params.kernel_parts == 1 else 1}
    if not is_one_measurement:
        chosen |= {"scale": "robust", "column_weights": "learn"}
        if not _filled(params, chosen).has_regions:  # Regions try for themselves whether curves help.
            chosen["additive"] = True
    loss = {} if "loss" in params.model_fields_set or traits.has_wild_targets else {"loss": "squared_hinge"}
    return _filled(params, chosen).model_copy(update=loss).open_to_data(may_lower_regions=params.regions == "auto")


def _filled(params: Params, chosen: dict[str, Any]) -> Params:
    return params.model_copy(update={name: value for name, value in chosen.items() if getattr(params, name) == "auto"})


def _textbook_kernel(dataset: Dataset, params: Params) -> str:
    if params.kernel != "auto":
        return params.kernel
    kinds, n_columns = list(dataset.schema.feature_types.values()), dataset.schema.n_features
    if params.has_regions:
        return "rbf"
    if kinds == ["sequence"] and n_columns == 1 and params.scale in ("auto", "none") and params.degree:
        aligned = have_one_length(Source(dataset.table, int(dataset.schema.used[0])), dataset.targets.weights)
        return "linear" if aligned else "spectrum"
    if params.solver == "newton" or not params.support_vectors:
        return "linear"
    return "linear" if ("text" in kinds or n_columns > _WIDE) and not _needs_width(params) else "rbf"


def _needs_width(params: Params) -> bool:
    return params.asks_for_rbf or params.has_regions or params.kernel_parts > 1


def _may_learn(dataset: Dataset, params: Params) -> bool:
    """Whoever names a textbook's setting, or sends its file format, expects its answers."""
    is_textbook = params.asks_for_rbf or params.nu is not None or params.C == "inf" or params.scale == "none"
    is_textbook |= params.solver not in ("auto", "smo") or dataset.schema.first_index is not None
    has_words = not {"text", "sequence"}.isdisjoint(dataset.schema.feature_types.values())
    return params.kernel == "auto" and not is_textbook and not has_words


def _is_one_measurement(dataset: Dataset) -> bool:
    """Whether the numbers are many entries of one kind. Their sizes mean something, which ranks would lose."""
    schema = dataset.schema
    if len(schema.numeric) < _MANY_ALIKE:
        return False
    table = schema.marked(dataset.table)
    numbers = schema.numbers(table, schema.locate(table))[dataset.targets.weights > 0]
    if stays_sparse(numbers) or not can_be_robust(numbers):
        return True
    numbers = as_dense(numbers)
    ranges = np.nan_to_num(np.fmax.reduce(numbers) - np.fmin.reduce(numbers))
    narrow, wide = np.quantile(ranges[ranges > 0] if ranges.any() else ranges, [0.25, 0.9])
    return are_alike(ranges) and bool(wide <= _SAME_RANGE * narrow)


def _by_exact_name(dataset: Dataset, weights: dict[str, float]) -> dict[str, float]:
    table, schema = dataset.table, dataset.schema
    by_position = {table.position(name, "column_weights"): weight for name, weight in weights.items()}
    if schema.target in by_position:
        raise InvalidSetting(f"column_weights names the target, {schema.name(schema.target)!r:.60}. Remove it.")
    if not any(by_position.get(position, 1) for position in schema.used.tolist()):
        raise InvalidSetting("column_weights gives every used column a weight of 0. Give some column more.")
    return {schema.name(position): weight for position, weight in by_position.items()}
