"""Free text as TF-IDF over words, pairs of words, and runs of letters within words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.columns.cells import cell_text, texts
from svm_core.data.columns.detection import UNSPACED
from svm_core.data.matrix import Matrix
from svm_core.data.table import Table
from svm_core.features.encoder import Encoder, Source
from svm_core.features.terms import Counts
from svm_core.features.words import words_of

_MOST_TERMS = 300_000
_RUN = "\0"  # Starts a run of letters. It is in no word, and sorts before them all.
_RUN_LENGTHS = (2, 3, 4)
_RUN_WEIGHT = 0.5  # A word has many runs, which would otherwise drown it.
_TRIPLES = re.compile(f"(?=([{UNSPACED}] [{UNSPACED}] [{UNSPACED}]))")
_GAP = re.compile(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")


@dataclass(frozen=True)
class Text(Encoder):
    is_wide = True
    terms: list[str]
    idf: np.ndarray  # For each term; and last for an unknown one, which is as rare as a term seen once.

    @classmethod
    def fit(cls, source: Source, weights: np.ndarray) -> "Text":
        counts = source.table.parsed(_count, source.position)
        frequencies = counts.frequencies(weights)
        kept = frequencies > 0
        if kept.sum() > _MOST_TERMS:
            kept[np.argsort(-frequencies, kind="stable")[_MOST_TERMS:]] = False
        frequencies = np.append(frequencies[kept], weights[weights > 0].min().clip(max=1))
        return cls(list(compress(counts.terms, kept)), 1 + np.log((1 + weights.sum()) / (1 + frequencies)))

    @cached_property
    def _is_word(self) -> np.ndarray:
        return np.fromiter(map(str.isalnum, self.terms), np.float64, len(self.terms))

    def encode(self, source: Source) -> tuple[Matrix, dict[str, Any]]:
        counts = source.table.parsed(_count, source.position)
        matrix, empty = counts.unit_rows(self._by_term, self.idf), np.diff(counts.matrix.indptr) == 0
        unknown = (matrix @ self._is_word == 0) & ~empty
        return matrix, {"empty_cells": empty.sum(), "no_known_word": unknown.sum()}

    def narrowed(self, supported: np.ndarray) -> tuple["Text", np.ndarray]:
        kept = supported | (self.idf[:-1] < self.idf[-1])
        return Text(list(compress(self.terms, kept)), self.idf[np.append(kept, True)]), kept

    def is_readable(self, term: str) -> bool:
        return not term.startswith(_RUN)

    def credit(self, cell: Any, contributions: dict[str, float]) -> dict[str, float]:
        """A run of letters is credited to the words that it came from."""
        runs = [(run, word) for word in words_of(cell_text(cell)) for run in _runs(word)]
        sharers = Counter(run for run, _ in runs)
        credits = defaultdict(float, {term: part for term, part in contributions.items() if term[0] != _RUN})
        for run, word in runs:
            if run in contributions:
                credits[word] += contributions[run] / sharers[run]
        return credits


def shown(term: str) -> str:
    return _GAP.sub("", term).replace(_RUN, "…")


def _count(table: Table, position: int) -> Counts:
    cells = table.parsed(texts, position)
    phrases = Counts.of(_phrases(words_of(text)) for text in cells.values)
    # Each different word is cut into runs once, and a product counts the runs of every row.
    runs = Counts.of(map(_runs, phrases.terms))
    parts = [phrases.matrix @ runs.matrix, phrases.matrix]
    for part, weight in zip(parts, (_RUN_WEIGHT, 1), strict=True):
        part.sort_indices()
        part.data = weight * (1 + np.log(part.data))
    return Counts(runs.terms + phrases.terms, sparse.hstack(parts, format="csr"))[cells.codes]


def _phrases(words: list[str]) -> Iterable[str]:
    """Words and pairs; and triples of characters, where there are no spaces to show the words."""
    joined = " ".join(words)
    return chain(words, map(" ".join, pairwise(words)), () if joined.isascii() else _TRIPLES.findall(joined))


def _runs(word: str) -> list[str]:
    if len(word) < 2 or " " in word or word[0] == word[-1] == "_":
        return []
    padded = f" {word} "
    return [_RUN + padded[at : at + length] for length in _RUN_LENGTHS for at in range(len(padded) - length + 1)]
