"""Strings as counts of their terms: the part that text and sequences share."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count, repeat

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix


@dataclass(frozen=True)
class Counts:
    terms: list[str]  # Sorted, so that a row's sums do not depend on the rows that came with it.
    matrix: Matrix  # rows × terms

    @classmethod
    def of(cls, rows: Iterable[Iterable[str]]) -> "Counts":
        number_of: dict[str, int] = defaultdict(count().__next__)
        numbers, starts = array("i"), [0]
        for terms in rows:
            numbers.extend(map(number_of.__getitem__, terms))
            starts.append(len(numbers))
        terms, rank = sorted(number_of), np.empty(len(number_of), np.int32)
        rank[list(map(number_of.__getitem__, terms))] = np.arange(len(terms))
        layout = np.ones(len(numbers)), rank[np.frombuffer(numbers, np.int32)], np.array(starts)
        matrix = sparse.csr_array(layout, shape=(len(starts) - 1, len(terms)))
        matrix.sum_duplicates()
        return cls(terms, matrix)

    def __getitem__(self, rows: np.ndarray) -> "Counts":
        return replace(self, matrix=self.matrix[rows])

    def frequencies(self, weights: np.ndarray) -> np.ndarray:
        """For each term, the weight of the rows that hold it."""
        return np.bincount(self.matrix.indices, np.repeat(weights, np.diff(self.matrix.indptr)), len(self.terms))

    def unit_rows(self, feature_of: Mapping[str, int], weights: np.ndarray) -> Matrix:
        """Weighted, and of length 1. An unknown term has the last weight, and counts only in the length."""
        features = np.fromiter(map(feature_of.get, self.terms, repeat(-1)), np.int32, len(self.terms))
        features, n_rows = features[self.matrix.indices], self.matrix.shape[0]
        rows = np.repeat(np.arange(n_rows), np.diff(self.matrix.indptr))
        values, known = self.matrix.data * weights[features], features >= 0
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        layout = values[known], features[known], np.append(0, np.cumsum(known))[self.matrix.indptr]
        return sparse.csr_array(layout, shape=(n_rows, len(feature_of)))
