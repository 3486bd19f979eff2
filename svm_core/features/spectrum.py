"""The spectrum kernel's features: a string's counts of k-mers, scaled to length 1."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svm_core.errors import InvalidData
from svm_core.matrix import Matrix
from svm_core.table import Table


@dataclass(frozen=True)
class Spectrum:
    length: int
    column_of: dict[str, int]

    @classmethod
    def of(cls, table: Table, length: int) -> "Spectrum":
        """With a column for each k-mer in `table`."""
        kmers = {kmer for text in _strings(table) for kmer in _kmers(text, length)}
        return cls(length, {kmer: column for column, kmer in enumerate(sorted(kmers))})

    def apply(self, table: Table) -> Matrix:
        columns: list[int] = []
        starts, width = [0], len(self.column_of)
        for text in _strings(table):
            # An unknown k-mer matches no support vector, but counts towards the string's length.
            unknown: dict[str, int] = {}
            columns += [
                self.column_of[kmer]
                if kmer in self.column_of
                else unknown.setdefault(kmer, width + len(unknown))
                for kmer in _kmers(text, self.length)
            ]
            starts.append(len(columns))
        shape = table.n_rows, max(width, max(columns, default=0) + 1)
        counts = sparse.csr_array((np.ones(len(columns)), np.array(columns, np.intp), starts), shape=shape)
        counts.sum_duplicates()
        counts.data /= np.repeat(np.sqrt(counts.power(2).sum(axis=1)), np.diff(counts.indptr))
        return counts[:, :width]


def _kmers(text: str, length: int) -> Iterable[str]:
    """A string shorter than `length` is its own only k-mer. Composed and decomposed accents are alike."""
    text = unicodedata.normalize("NFC", text)
    return (text[start : start + length] for start in range(max(1, len(text) - length + 1)))


def _strings(table: Table) -> np.ndarray:
    if not isinstance(table.cells, tuple):
        raise InvalidData(
            'features row 0 holds numbers, but the spectrum kernel takes strings. Send a list such as ["acgt", "ggct"].'
        )
    return table.column_at(0)
