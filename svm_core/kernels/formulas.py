"""Every kernel is `shape(Σ term(x_k, z_k))` over the columns k, after a scaling by gamma."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from svm_core.kernels.embedding import Embedding
from svm_core.runtime.compiled.exponential import exp2
from svm_core.runtime.compiled.jit import inlined
from svm_core.runtime.compiled.lanes import Lanes, square_root, where_greater

LOG2_E = math.log2(math.e)
PRODUCT, SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE, CHI_SQUARE, MINIMUM = range(5)
IDENTITY, EXPONENTIAL, POWER, TANH, MATERN = range(5)
_FARTHEST = 500.0  # Of the Matérn kernel's r × log₂e. It keeps an infinite distance from making ∞ × 0.
_TERMS_AND_SHAPES = {
    "linear": (PRODUCT, IDENTITY),
    "poly": (PRODUCT, POWER),
    "sigmoid": (PRODUCT, TANH),
    "rbf": (SQUARED_DIFFERENCE, EXPONENTIAL),
    "matern": (SQUARED_DIFFERENCE, MATERN),
    "laplacian": (ABSOLUTE_DIFFERENCE, EXPONENTIAL),
    "chi2": (CHI_SQUARE, EXPONENTIAL),
    "intersection": (MINIMUM, IDENTITY),
}


class Formula(NamedTuple):
    """shape(scale × Σ term + constant), as compiled code takes it."""

    term: int
    shape: int
    scale: float = 1.0
    constant: float = 0.0
    degree: int = 1

    @property
    def decays(self) -> bool:
        """Whether the kernel is 1 at a distance of 0, and falls from there towards 0."""
        return self.shape in (EXPONENTIAL, MATERN)


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None  # The user's own: K(rows, other rows).
    embedding: Embedding | None = None

    @property
    def is_linear(self) -> bool:
        """Whether a machine is w · x + b."""
        return self.name == "linear" and self.embedding is None

    @property
    def formula(self) -> Formula:
        term, shape = _TERMS_AND_SHAPES[self.name]
        if shape in (POWER, TANH):
            return Formula(term, shape, self.gamma, self.coef0, self.degree if shape == POWER else 1)
        if shape == MATERN:  # The argument is -(r × log₂e)².
            return Formula(term, shape, -3 * self.gamma * LOG2_E**2)
        return Formula(term, shape, -self.gamma * LOG2_E if shape == EXPONENTIAL else 1.0)


@inlined
def direct_term(term: int, x: float, z: Lanes) -> Lanes:
    """One column's term, for the kernels that are no function of an inner product."""
    difference = z - x
    if term == SQUARED_DIFFERENCE:
        return difference * difference
    if term == ABSOLUTE_DIFFERENCE:
        return max(difference, x - z)
    if term == CHI_SQUARE:
        return where_greater(z + x, 0.0, difference * difference / (z + x), 0.0)
    return min(z, x)


@inlined
def matern_distance(argument: Lanes) -> Lanes:
    return square_root(max(0.0 - max(argument, -(_FARTHEST**2)), 0.0))


@inlined
def matern(distance: Lanes) -> Lanes:
    return (distance * (1 / LOG2_E) + 1.0) * exp2(0.0 - distance)


@inlined
def apply_shape(formula: Formula, argument: Lanes) -> Lanes:
    if formula.shape == EXPONENTIAL:
        return exp2(argument)
    if formula.shape == MATERN:
        return matern(matern_distance(argument))
    if formula.shape == POWER:
        power = where_greater(formula.degree, 0.0, argument, 1.0)
        for _ in range(1, formula.degree):
            power *= argument
        return power
    if formula.shape == TANH:
        decay = exp2(max(argument, 0.0 - argument) * (-2 * LOG2_E))
        size = (1.0 - decay) / (1.0 + decay)
        return where_greater(argument, 0.0, size, 0.0 - size)
    return argument
