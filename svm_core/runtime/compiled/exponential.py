"""2ˣ on `Lanes`, to within a few roundings, for x up to about zero."""

import math
from typing import Any

import numpy as np
from numba.extending import overload
from numpy.polynomial import Chebyshev, Polynomial

from svm_core.runtime.compiled.lanes import Lanes, add_to_exponent

# Results stop at 2 to these powers: far below any rounding, and far above the slow subnormal numbers.
_LOWEST_POWER = {32: -70.0, 64: -500.0}
_DEGREE = {32: 5, 64: 11}


def exp2(x: Lanes) -> Lanes:
    raise TypeError("exp2 runs only in compiled code")


def _coefficients(degree: int) -> tuple[float, ...]:
    """Of a polynomial near 2ˣ on [-½, ½], highest power first: the Taylor series, economised."""
    taylor = Polynomial([math.log(2) ** power / math.factorial(power) for power in range(20)])
    series = taylor.convert(domain=[-0.5, 0.5], kind=Chebyshev).cutdeg(degree).convert(kind=Polynomial)
    return (*map(float, series.coef[:0:-1]), 1.0)  # Exactly 1 at 0.


@overload(exp2, jit_options={"forceinline": True})
def _exp2(x: Any) -> Any:
    lowest = _LOWEST_POWER[x.dtype.bitwidth]
    leading, *others = _coefficients(_DEGREE[x.dtype.bitwidth])
    rest = tuple(others)
    # Adding this pushes the fraction out of the mantissa, and leaves the nearest integer in its low bits.
    rounder = 1.5 * 2.0 ** np.finfo(x.dtype.name).nmant

    def implementation(x: Any) -> Any:
        clamped = max(x, lowest)
        shifted = clamped + rounder
        fraction = clamped - (shifted - rounder)
        power = fraction * leading + rest[0]
        for term in range(1, len(rest)):
            power = power * fraction + rest[term]
        return add_to_exponent(power, shifted)

    return implementation
