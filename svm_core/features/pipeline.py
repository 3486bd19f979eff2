"""A table's features, side by side: first the numbers, then their flags for an empty cell, then each encoded column."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.columns.gaps import with_new_sentinels
from svm_core.data.columns.schema import Schema, check_lone_string, check_range
from svm_core.data.matrix import Matrix, as_dense
from svm_core.data.table import Table
from svm_core.dataset import Dataset
from svm_core.errors import InvalidData
from svm_core.features.categories import Categories
from svm_core.features.cycles import Cycles
from svm_core.features.encoder import Encoder, NoTerms, Source
from svm_core.features.robust import fit_robust
from svm_core.features.scaling import Scaling, fit_scaling
from svm_core.features.spectrum import Spectrum
from svm_core.features.text import Text
from svm_core.params import Params

# Columns that are no numbers are spread over this many features at most, before they are stored sparsely.
MOST_DENSE_FEATURES, DENSE_FEATURES_PER_NUMBER = 256, 4
MOST_ODD_COLUMNS = 20
NORMS = {"rbf": 2, "matern": 2, "laplacian": 1, "chi2": 1}  # Of the kernels that measure a distance.


class Oddity(NamedTuple):
    """Some cells of a column are unlike the training rows. The user hears of them by `check`, and then by column."""

    check: tuple[int, int]  # The encoded column, or -1 for all the numbers; and which of its checks found this.
    position: int
    code: str
    n_rows: int


@dataclass(frozen=True)
class Features:
    schema: Schema
    scaling: Scaling  # Of the schema's numeric features.
    encoders: dict[int, Encoder]  # By the number of their column, among the used ones.

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each encoder's features start in the matrix, and lastly its width."""
        n_numbers = len(self.schema.numeric) + len(self.scaling.flagged)
        return np.cumsum([n_numbers, *(len(encoder.terms) for encoder in self.encoders.values())])

    @cached_property
    def spans(self) -> dict[int, slice]:
        """Each encoded column's features in the matrix."""
        return dict(zip(self.encoders, starmap(slice, pairwise(self.starts.tolist())), strict=True))

    @cached_property
    def owners(self) -> np.ndarray:
        """For each column of the matrix, the used column that it comes from."""
        numeric, encoded = self.schema.numeric, np.array(self._encoded, np.intp)
        return np.concatenate([numeric, numeric[self.scaling.flagged], np.repeat(encoded, np.diff(self.starts))])

    @cached_property
    def groups(self) -> np.ndarray:
        """For each column of the matrix, its group of neighbours that share one weight. They ascend from 0 by 1."""
        opens_group = np.zeros(self.starts[-1], np.bool_)
        opens_group[: self.starts[0]] = True
        for feature, span in self.spans.items():
            opens_group[span][:: self.encoders[feature].group_size or self.starts[-1]] = True
        return np.asarray(np.cumsum(opens_group) - 1)

    @property
    def n_columns(self) -> int:
        """With the sparse columns that never occur. The matrix lacks them, but they count towards a default gamma."""
        return int(self.starts[-1]) + self.schema.n_features - len(self.schema.used)

    def apply(self, table: Table, oddities: list[Oddity] | None = None) -> Matrix:
        """Adds to `oddities` what is unlike the training rows."""
        table, positions, numbers = _read(self.schema, table, self.scaling.kernel)
        return self._encode(table, positions, numbers, [] if oddities is None else oddities)

    def _encode(self, table: Table, positions: np.ndarray, numbers: Matrix, oddities: list[Oddity]) -> Matrix:
        schema = self.schema
        if is_odd := not self.scaling.is_ordinary(numbers):
            check_range(numbers, table, positions[schema.numeric])
            schema, sentinels = with_new_sentinels(schema, numbers, self.scaling.low, self.scaling.high)
            if sentinels:
                oddities += [Oddity((-1, 0), position, "sentinel", count) for position, count in sentinels.items()]
                numbers = schema.numbers(table, positions, NORMS.get(self.scaling.kernel))
            for check, (code, counts) in enumerate(self.scaling.oddities(numbers).items(), 1):
                odd = np.flatnonzero(counts)[:MOST_ODD_COLUMNS]
                by_position = dict(zip(schema.used[schema.numeric[odd]].tolist(), counts[odd].tolist(), strict=True))
                oddities += [Oddity((-1, check), at, code, n) for at, n in by_position.items() if at != schema.spare]
        parts = [self.scaling.apply(numbers, has_gaps=is_odd)]
        if not self.encoders:
            return parts[0]
        for feature, encoder in self.encoders.items():
            part, counts_by_code = encoder.encode(_source(schema, table, positions, feature))
            parts.append(part)
            for check, (code, count) in enumerate(counts_by_code.items()):
                if count:
                    oddities.append(Oddity((feature, check), int(schema.used[feature]), code, int(count)))
        return self._side_by_side(parts)

    def narrowed(self, vectors: Matrix) -> tuple["Features", np.ndarray]:
        """Without the rare terms that `vectors` do not hold; and the columns of the matrix that stay."""
        supported, kept, encoders = (vectors != 0).sum(axis=0) > 0, np.ones(self.starts[-1], np.bool_), {}
        for feature, span in self.spans.items():
            encoders[feature], kept[span] = self.encoders[feature].narrowed(supported[span])
        return replace(self, encoders=encoders), np.flatnonzero(kept)

    def origin(self, column: int) -> tuple[int, str | None]:
        """The used column behind a column of the matrix and, unless it is a plain number, the term."""
        number = int(np.searchsorted(self.starts, column, side="right")) - 1
        if number < 0:
            if (flag := column - len(self.schema.numeric)) >= 0:
                feature, half = self.origin(int(self.scaling.flagged[flag]))
                return feature, f"{half} empty" if half else "empty"
            feature = int(self.schema.numeric[column])
            is_pair = self.schema.feature_types.get(feature) == "pair"
            return feature, ("first", "second")[self.schema.half(column)] if is_pair else None
        feature = self._encoded[number]
        return feature, self.encoders[feature].terms[column - self.starts[number]]

    @cached_property
    def is_wide(self) -> bool:
        return any(encoder.is_wide for encoder in self.encoders.values())

    @cached_property
    def _encoded(self) -> list[int]:
        return list(self.encoders)

    def _side_by_side(self, parts: list[Any]) -> Matrix:
        if not self.is_wide and self.starts[-1] <= max(MOST_DENSE_FEATURES, DENSE_FEATURES_PER_NUMBER * self.starts[0]):
            return np.hstack([as_dense(part) for part in parts])
        if len(parts) == 2 and not self.starts[0]:
            return parts[1]
        return sparse.hstack([part if sparse.issparse(part) else sparse.csr_array(part) for part in parts], "csr")


class Encoded(NamedTuple):
    """Training rows as a matrix, with the features that were fitted to them."""

    features: Features
    matrix: Matrix
    oddities: list[Oddity]


def fit_features(dataset: Dataset, params: Params) -> Encoded:
    schema, weights, oddities = dataset.schema, dataset.targets.weights, list[Oddity]()
    if params.kernel == "spectrum":
        check_lone_string(schema)
    (table, positions, numbers), encoders = _read(schema, dataset.table, params.kernel), dict[int, Encoder]()
    for feature, kind in schema.feature_types.items():
        source = _source(schema, table, positions, feature)
        if kind == "sequence" or params.kernel == "spectrum":
            encoders[feature] = Spectrum.fit(
                source, weights, max(params.degree, 1), may_align=params.kernel != "spectrum"
            )
        elif kind == "category":
            encoders[feature] = Categories.fit(source, weights, verbatim=schema.used[feature] in schema.verbatim)
        elif kind == "pair":
            encoders[feature] = NoTerms()
        else:
            encoders[feature] = (Cycles.fit if kind == "date" else Text.fit)(source, weights)
    if params.scale == "robust":
        scaling: Scaling = fit_robust(numbers, weights, params.kernel)
    else:
        novelty = not dataset.task.supervised
        scaling = fit_scaling(numbers, weights, params.scale, params.kernel, mixed=bool(encoders), novelty=novelty)
    features = Features(schema, scaling, encoders)
    if not features.starts[-1]:
        raise InvalidData("The training rows hold no word to learn from. Send some text, or another column.")
    return Encoded(features, features._encode(table, positions, numbers, oddities), oddities)


def _read(schema: Schema, table: Table, kernel: str) -> tuple[Table, np.ndarray, Matrix]:
    """The table with the schema's marks, each feature's position in it, and its numbers."""
    table = schema.marked(table)
    positions = schema.locate(table)
    return table, positions, schema.numbers(table, positions, NORMS.get(kernel))


def _source(schema: Schema, table: Table, positions: np.ndarray, feature: int) -> Source:
    if schema.feature_types[feature] != "date":
        return Source(table, int(positions[feature]))
    sentinels = tuple(value for value, _ in schema.stand_ins.get(int(schema.used[feature]), ()))
    return Source(table, int(positions[feature]), schema.date_format(feature, table), sentinels)
