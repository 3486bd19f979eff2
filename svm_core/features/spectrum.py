"""A sequence's counts of k-mers, scaled to length 1. The spectrum kernel is their inner product."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.columns.cells import cell_text, distinct, texts
from svm_core.data.matrix import Matrix
from svm_core.data.table import Table
from svm_core.features.encoder import Encoder, Source
from svm_core.features.terms import Counts


@dataclass(frozen=True)
class Spectrum(Encoder):
    is_wide = True
    terms: list[str]
    length: int
    aligned: bool = False  # A k-mer then also counts at its own position, as `GTA@31`.

    @classmethod
    def fit(cls, source: Source, weights: np.ndarray, length: int, *, may_align: bool = False) -> "Spectrum":
        """Where they `may_align`, sequences that all have one length are taken to be aligned."""
        aligned = may_align and have_one_length(source, weights)
        counts = source.table.parsed(_count, source.position, length, aligned)
        return cls(list(compress(counts.terms, counts.frequencies(weights) > 0)), length, aligned)

    def encode(self, source: Source) -> tuple[Matrix, dict[str, Any]]:
        counts = source.table.parsed(_count, source.position, self.length, self.aligned)
        matrix = counts.unit_rows(self._by_term, np.ones(len(self.terms) + 1))
        return matrix, {"no_known_word": (np.diff(matrix.indptr) == 0).sum()}

    def narrowed(self, supported: np.ndarray) -> tuple["Spectrum", np.ndarray]:
        return replace(self, terms=list(compress(self.terms, supported))), supported


def have_one_length(source: Source, weights: np.ndarray) -> bool:
    cells = source.table.parsed(texts, source.position)
    lengths = np.array(list(map(len, cells.values)))[cells.codes[weights > 0]]
    return len(np.unique(lengths[lengths > 0])) == 1


def _count(table: Table, position: int, length: int, aligned: bool) -> Counts:
    cells = table.parsed(distinct, position)
    strings = [cell if isinstance(cell, str) else cell_text(cell) for cell in cells.values]
    counts = Counts.of(_kmers(text, length) for text in strings)
    if aligned:
        placed = Counts.of((f"{kmer}@{at}" for at, kmer in enumerate(_kmers(text, length))) for text in strings)
        # A motif may lie anywhere or in one place, so the two kinds of count weigh the same.
        halves = [
            sparse.diags_array(half.matrix.power(2).sum(axis=1) ** -0.5) @ half.matrix for half in (counts, placed)
        ]
        counts = Counts(counts.terms + placed.terms, sparse.hstack(halves, format="csr").sorted_indices())
    return counts[cells.codes]


def _kmers(text: str, length: int) -> Iterable[str]:
    """A string shorter than `length` is its own only k-mer. Composed and decomposed accents are alike."""
    text = unicodedata.normalize("NFC", text)
    return (text[start : start + length] for start in range(max(1, len(text) - length + 1)))
