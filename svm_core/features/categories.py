"""A 0/1 feature for each category. An empty cell is a category too, and an unseen one sets no feature."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.columns.cells import texts
from svm_core.features.encoder import Encoder, Source
from svm_core.matrix import Matrix

MOST_CATEGORIES = 10_000


@dataclass(frozen=True)
class Categories(Encoder):
    terms: list[str]

    @classmethod
    def fit(cls, source: Source, weights: np.ndarray) -> "Categories":
        cells = source.table.parsed(texts, source.position)
        totals = np.bincount(cells.codes, weights, len(cells.values)).tolist()
        by_weight = sorted((-total, text) for text, total in zip(cells.values, totals, strict=True) if total)
        return cls(sorted(text for _, text in by_weight[:MOST_CATEGORIES]))

    @cached_property
    def _feature_of(self) -> dict[str, int]:
        return {text: feature for feature, text in enumerate(self.terms)}

    def encode(self, source: Source) -> tuple[Matrix, dict[str, Any]]:
        cells = source.table.parsed(texts, source.position)
        features = np.array([self._feature_of.get(text, -1) for text in cells.values])[cells.codes]
        known, empty = features >= 0, np.array([not text for text in cells.values])[cells.codes]
        layout = np.ones(known.sum()), features[known], np.append(0, np.cumsum(known))
        oddities = {"unseen_category": (~known & ~empty).sum(), "empty_cells": empty.sum()}
        return sparse.csr_array(layout, shape=(len(features), len(self.terms))), oddities
