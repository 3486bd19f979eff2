"""The values that one column is tried at: as a user would write them, and as features."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense, sample_of
from svm_core.data.table import Table, objects
from svm_core.errors import InvalidData
from svm_core.features import Features
from svm_core.features.categories import Categories
from svm_core.features.encoder import Source
from svm_core.features.text import Text, shown
from svm_core.plots.evidence import Sample

_MOST_TICKS = 300
_OUTER_SHARE = 0.005  # Of the rows at each end, which would stretch the axis.
_SECONDS_IN_A_DAY, _DAYS_IN_A_YEAR = 86_400, 365.2425
_FARTHEST_DAY = 300_000  # From 1970. Beyond it years are shown as numbers, since an axis of dates ends with 9999.


class ColumnValues(NamedTuple):
    name: str  # Of the axis; or what the names are, such as "categories".
    shown: np.ndarray | list[str]  # Ascending numbers or dates; or names.
    features: np.ndarray  # Of the matrix.
    cells: Matrix  # values × features.
    seen: np.ndarray = np.empty(0)  # Some rows' own numbers or dates.


def of_column(features: Features, column: int, sample: Sample, most: int) -> list[ColumnValues]:
    """One for each number of the column, or one for its categories or words."""
    if len(numbers := np.flatnonzero(features.schema.numeric == column)):
        return [_of_number(features, column, int(number), sample, most) for number in numbers]
    return [_of_terms(features, column, sample, most)]


def _of_number(features: Features, column: int, number: int, sample: Sample, most: int) -> ColumnValues:
    schema, scaling, kind = features.schema, features.scaling, features.schema.feature_types.get(column)
    flags = len(schema.numeric) + np.flatnonzero(scaling.flagged == number)
    own = np.r_[number, flags] if kind == "pair" else np.flatnonzero(features.owners == column)
    cells = as_dense(sample.matrix[:, own])
    if (is_filled := ~cells[:, np.isin(own, flags)].any(axis=1)).any():
        cells = cells[is_filled]
    low, high = np.quantile(cells[:, 0], [_OUTER_SHARE, 1 - _OUTER_SHARE], method="nearest")
    cells = cells[(cells[:, 0] >= low) & (cells[:, 0] <= high)] if low < high else cells
    seen = scaling.unscaled(number, sample_of(cells[:, 0], _MOST_TICKS))
    levels, firsts = np.unique(cells[:, 0], return_index=True)
    if kind == "date" or len(levels) <= most // 6:  # A date's cycles come with it, so the rows' own are tried.
        cells = cells[sample_of(firsts, most)]
        values = scaling.unscaled(number, cells[:, 0])
    else:
        first, last = scaling.unscaled(number, levels[[0, -1]])
        values, cells = np.linspace(first, last, most), np.zeros((most, len(own)))
        cells[:, 0] = scaling.scaled(number, values)
    if kind == "date" and np.abs(values).max() > _FARTHEST_DAY:
        values, seen = (1970 + days / _DAYS_IN_A_YEAR for days in (values, seen))
    elif kind == "date":
        values, seen = ((days * _SECONDS_IN_A_DAY).round().astype("datetime64[s]") for days in (values, seen))
    half, unit = features.origin(number)[1], schema.units.get(int(schema.used[column]))
    name = schema.feature_name(column) + f": {half}" * bool(half) + f" ({unit})" * bool(unit)
    return ColumnValues(name, values, own, cells, seen)


def _of_terms(features: Features, column: int, sample: Sample, most: int) -> ColumnValues:
    """The commonest, each as the whole of a cell."""
    encoder, own = features.encoders[column], np.flatnonzero(features.owners == column)
    counts, terms = sample.weights @ (sample.matrix[:, own] != 0), list[int]()
    for term in np.argsort(-counts, kind="stable").tolist():
        is_phrase = encoder.is_wide and " " in shown(encoder.terms[term])  # It would only repeat its words.
        if encoder.is_readable(encoder.terms[term]) and not is_phrase:
            terms.append(term)
        if len(terms) == most:
            break
    if not terms:
        raise InvalidData(
            f"The column {features.schema.feature_name(column)!r:.60} has no word to show. Choose another."
        )
    names = [encoder.terms[term] for term in terms]
    if isinstance(encoder, Text):  # A word brings its runs of letters.
        names = list(map(shown, names))
        return ColumnValues("words", names, own, encoder.encode(Source(Table((objects(names),)), 0))[0])
    cells = sparse.eye_array(len(own), format="csr")[terms]
    what = "categories" if isinstance(encoder, Categories) else "runs of letters"
    return ColumnValues(what, [name or "(empty)" for name in names], own, cells)
