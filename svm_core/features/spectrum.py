"""A sequence's counts of k-mers, scaled to length 1. The spectrum kernel is their inner product."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from svm_core.columns.cells import cell_text, distinct, texts
from svm_core.features.encoder import Encoder, Source
from svm_core.features.terms import Counts
from svm_core.matrix import Matrix
from svm_core.table import Table


@dataclass(frozen=True)
class Spectrum(Encoder):
    is_wide = True
    terms: list[str]
    length: int
    aligned: bool = False  # A k-mer then counts at its own position, as `GTA@31`.

    @classmethod
    def fit(cls, source: Source, weights: np.ndarray, length: int, *, may_align: bool = False) -> "Spectrum":
        """Where they `may_align`, sequences that all have one length are taken to be aligned."""
        cells = source.table.parsed(texts, source.position)
        lengths = np.array(list(map(len, cells.values)))[cells.codes[weights > 0]]
        aligned = may_align and len(np.unique(lengths[lengths > 0])) == 1
        counts = source.table.parsed(_count, source.position, length, aligned)
        return cls(list(compress(counts.terms, counts.frequencies(weights) > 0)), length, aligned)

    @cached_property
    def _feature_of(self) -> dict[str, int]:
        return {kmer: feature for feature, kmer in enumerate(self.terms)}

    def encode(self, source: Source) -> tuple[Matrix, dict[str, Any]]:
        counts = source.table.parsed(_count, source.position, self.length, self.aligned)
        matrix = counts.unit_rows(self._feature_of, np.ones(len(self.terms) + 1))
        return matrix, {"no_known_word": (np.diff(matrix.indptr) == 0).sum()}

    def narrowed(self, supported: np.ndarray) -> tuple["Spectrum", np.ndarray]:
        return replace(self, terms=list(compress(self.terms, supported))), supported


def _count(table: Table, position: int, length: int, aligned: bool) -> Counts:
    cells = table.parsed(distinct, position)
    strings = (cell if isinstance(cell, str) else cell_text(cell) for cell in cells.values)
    return Counts.of(_kmers(text, length, aligned) for text in strings)[cells.codes]


def _kmers(text: str, length: int, aligned: bool) -> Iterable[str]:
    """A string shorter than `length` is its own only k-mer. Composed and decomposed accents are alike."""
    text = unicodedata.normalize("NFC", text)
    kmers = (text[start : start + length] for start in range(max(1, len(text) - length + 1)))
    return (f"{kmer}@{start}" for start, kmer in enumerate(kmers)) if aligned else kmers
