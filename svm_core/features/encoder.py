"""What every type of column but a plain number needs: a way to turn its cells into features."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix
from svm_core.data.table import Table


class Source(NamedTuple):
    """A column of a table."""

    table: Table
    position: int
    date_format: str | None = None
    sentinels: tuple[Any, ...] = ()


class Encoder(ABC):
    """A frozen dataclass whose fields are arrays or JSON, so that the model file can hold them."""

    is_wide: ClassVar[bool] = False
    group_size: ClassVar[int | None] = None  # How many features in a row share one weight, unless all do.
    terms: list[str]  # One for each feature.

    @cached_property
    def _by_term(self) -> dict[str, int]:
        return dict(zip(self.terms, range(len(self.terms)), strict=True))

    @abstractmethod
    def encode(self, source: Source) -> tuple[Matrix, dict[str, Any]]:
        """Sparse features; and for each kind of warning, how many rows earn it."""

    def narrowed(self, supported: np.ndarray) -> tuple[Self, np.ndarray]:
        """Without what it need not remember of other rows than the support vectors; and what it keeps."""
        return self, np.ones(len(supported), np.bool_)

    def is_readable(self, term: str) -> bool:
        return True

    def credit(self, cell: Any, contributions: dict[str, float]) -> dict[str, float]:
        """The contributions of one cell's terms, under readable terms."""
        return contributions


@dataclass(frozen=True)
class NoTerms(Encoder):
    """For a pair, which is two numbers and nothing else."""

    terms: list[str] = field(default_factory=list)

    def encode(self, source: Source) -> tuple[Matrix, dict[str, Any]]:
        return sparse.csr_array((source.table.n_rows, 0)), {}
