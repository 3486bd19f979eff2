"""A date's place in the day, the week and the year, each as a point on a circle."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.columns.dates import days
from svm_core.data.matrix import Matrix
from svm_core.features.encoder import Encoder, Source

_PERIODS = {"time of day": 1.0, "day of week": 7.0, "time of year": 365.2425}
# Dates that are never closer than this stand for whole months or years.
_COARSE = {"time of day": 28, "day of week": 28, "time of year": 365}
TERMS = {f"{cycle} ({wave})" for cycle in _PERIODS for wave in ("cos", "sin")}


@dataclass(frozen=True)
class Cycles(Encoder):
    group_size = 2
    terms: list[str]

    @classmethod
    def fit(cls, source: Source, weights: np.ndarray) -> "Cycles":
        """With the cycles that the dates vary over, and go right round."""
        times = _times(source)[weights > 0]
        times = np.unique(times[~np.isnan(times)])
        cycles = [
            name
            for name, period in _PERIODS.items()
            if len(times) and np.ptp(times) >= period and np.ptp(times % period) > 0
            if np.diff(times).min() < _COARSE[name]
        ]
        return cls([f"{cycle} ({wave})" for cycle in cycles for wave in ("cos", "sin")])

    def encode(self, source: Source) -> tuple[Matrix, dict[str, Any]]:
        times = _times(source)
        periods = np.array([_PERIODS[term.rsplit(" ", 1)[0]] for term in self.terms])
        turns = times[:, None] / periods - np.arange(len(periods)) % 2 / 4
        # From 0 to 1, which suits every kernel. An empty cell lies at the centre.
        return sparse.csr_array((1 + np.nan_to_num(np.cos(2 * np.pi * turns))) / 2), {}


def _times(source: Source) -> np.ndarray:
    times = source.table.parsed(days, source.position, source.date_format)
    return np.where(np.isin(times, source.sentinels), np.nan, times) if source.sentinels else times
