"""A 0/1 feature for each category. An empty cell is a category too, and an unseen one sets no feature."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from svm_core.data.columns.cells import texts
from svm_core.data.columns.spellings import commonest_spellings, spelling_key
from svm_core.data.matrix import Matrix
from svm_core.data.table import MISSING
from svm_core.features.encoder import Encoder, Source

MOST_CATEGORIES = 10_000


@dataclass(frozen=True)
class Categories(Encoder):
    terms: list[str]
    # `loose` joins the spellings of a word. `cased` overlooks only spacing, and `verbatim` not even `NA`.
    matching: Literal["loose", "cased", "verbatim"] = "cased"
    other_spellings: list[str] = field(default_factory=list)  # Of the terms, as training met them.

    @classmethod
    def fit(cls, source: Source, weights: np.ndarray, *, verbatim: bool = False) -> "Categories":
        cells = source.table.parsed(texts, source.position, *[True] * verbatim)
        totals = np.bincount(cells.codes, weights, len(cells.values)).tolist()
        weight_of = {text: total for text, total in zip(cells.values, totals, strict=True) if total}
        usual, joined = None if verbatim else commonest_spellings(weight_of), Counter[str]()
        for text, total in weight_of.items():
            joined[usual[text] if usual else text] += total
        terms = sorted(sorted(joined, key=lambda text: (-joined[text], text))[:MOST_CATEGORIES])
        if usual is None:
            return cls(terms, "verbatim" if verbatim else "cased")
        kept = set(terms)
        return cls(terms, "loose", sorted(text for text in usual if text not in kept and usual[text] in kept))

    def encode(self, source: Source) -> tuple[Matrix, dict[str, Any]]:
        cells = source.table.parsed(texts, source.position, *[True] * (self.matching == "verbatim"))
        found = list(map(self.feature_of, cells.values))
        features, shape = np.array(found, np.int32)[cells.codes], (len(cells.codes), len(self.terms))
        if -1 not in found and "" not in cells.values:
            layout = np.ones(len(features)), features, np.arange(len(features) + 1, dtype=np.int32)
            return sparse.csr_array(layout, shape=shape), {}
        known, empty = features >= 0, np.array([not text for text in cells.values])[cells.codes]
        layout = np.ones(known.sum()), features[known], np.append(0, np.cumsum(known))
        oddities = {"unseen_category": (~known & ~empty).sum(), "empty_cells": empty.sum()}
        return sparse.csr_array(layout, shape=shape), oddities

    def feature_of(self, text: str) -> int:
        """-1 for an unseen category."""
        if (feature := self._by_term.get(text, -1)) >= 0 or self.matching != "loose":
            return feature
        key = spelling_key(text)
        return self._by_key.get(key, self._by_digits.get(key.lstrip("0"), -1) if key.isdecimal() else -1)

    def spellings(self) -> dict[str, int]:
        """Each category's feature under its usual spellings, for a program that can only look them up."""
        known: dict[str, int] = {}
        for term in [*self.terms, *self.other_spellings]:
            others = [f"{term}.0"] * term.removeprefix("-").isdecimal() if term else sorted(MISSING)
            others += [term.title(), term.upper()] * (term in ("true", "false"))
            known |= dict.fromkeys(others * (self.matching != "verbatim"), self.feature_of(term))
            forms = term, term.lower(), term.upper(), term.title(), term.capitalize(), f"{term}.", term.lstrip("0")
            known |= {form: feature for form in forms if (feature := self.feature_of(form)) >= 0}
        return known

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {spelling_key(text): feature for feature, text in enumerate(self.terms)}

    @cached_property
    def _by_digits(self) -> dict[str, int]:
        """JSON and spreadsheets drop a code's leading zeros. It is still known, unless another has the same digits."""
        digits = {feature: text.lstrip("0") for feature, text in enumerate(self.terms) if text.isdecimal()}
        counts = Counter(digits.values())
        return {text: feature for feature, text in digits.items() if counts[text] == 1}
