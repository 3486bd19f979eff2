"""`Lanes`: eight vector registers of floats that compiled code treats as one number.

Arithmetic, `abs`, `min` and `max` work lane by lane, and a plain number stands for itself in every lane.
A loop so keeps its running sums in registers, which numba's own vectoriser does not manage for nested loops or
for an argmax; eight independent ones hide the latency of a multiply-add.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from svm_core.runtime.compiled.jit import LANE_BYTES

Lanes = Any  # For annotations: the type exists only inside compiled code.


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = LANE_BYTES * 8 // dtype.bitwidth
        self.vector = ir.VectorType(ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), self.count)
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), LanesType(array_type.dtype).vector.as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, source: Any, lanes: LanesType) -> Any:
    if isinstance(source, LanesType):
        return value
    number = context.cast(builder, value, source, lanes.dtype)
    first = builder.insert_element(lanes.vector(ir.Undefined), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, lanes.count)(None))


def _lanewise(emit: Callable[..., Any], *operands: Any) -> Any:
    """Type and generate an operation on operands of which at least one is `Lanes`."""
    lanes = next(operand for operand in operands if isinstance(operand, LanesType))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, value, source, lanes) for value, source in pairs))

    return lanes(*operands), generate


@intrinsic
def lane_count(_: Any, array: Any) -> Any:
    """How many of the array's elements one `Lanes` holds."""
    return types.intp(array), lambda *_: cgutils.intp_t(LanesType(array.dtype).count)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The elements of a contiguous array from a flat index on. Bounds are the caller's duty."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return LanesType(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, LanesType(array.dtype)), generate


@intrinsic
def filled(_: Any, array: Any, number: Any) -> Any:
    """`number` in every lane, in the precision of `array`."""
    lanes = LanesType(array.dtype)
    return lanes(array, number), lambda context, builder, _, values: _as_vector(
        context, builder, values[1], number, lanes
    )


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, 2, …"""
    return like(like), lambda *_: like.vector([float(lane) for lane in range(like.count)])


@intrinsic
def where_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)

    return _lanewise(emit, left, right, then, otherwise)


@intrinsic
def highest(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{lanes.count}f{lanes.dtype.bitwidth}"
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(lanes.vector.element, [lanes.vector]), name
        )
        return builder.call(reduce, values, fastmath=("nnan", "nsz"))

    return lanes.dtype(lanes), generate


@intrinsic
def square_root(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        name, kind = f"llvm.sqrt.v{lanes.count}f{lanes.dtype.bitwidth}", ir.FunctionType(lanes.vector, [lanes.vector])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])

    return _lanewise(emit, lanes)


@intrinsic
def add_to_exponent(_: Any, lanes: Any, low_bits: Any) -> Any:
    """Multiply by 2ⁿ, where n is the integer in the lowest bits of `low_bits`."""
    integers = ir.VectorType(ir.IntType(lanes.dtype.bitwidth), lanes.count)
    mantissa_bits = integers([23 if lanes.dtype.bitwidth == 32 else 52] * lanes.count)

    def emit(builder: Any, value: Any, power: Any) -> Any:
        shifted = builder.shl(builder.bitcast(power, integers), mantissa_bits)
        return builder.bitcast(builder.add(builder.bitcast(value, integers), shifted), lanes.vector)

    return _lanewise(emit, lanes, low_bits)


def _define(functions: list[Any], implementation: Callable[[Any, Any], Any]) -> None:
    def for_lanes(left: Any, right: Any) -> Any:
        return implementation if LanesType in (type(left), type(right)) else None

    for function in functions:
        overload(function, strict=False, jit_options={"forceinline": True})(for_lanes)


def _define_arithmetic(name: str, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        # "contract" lets a product and a sum fuse, but reorders nothing.
        return _lanewise(lambda builder, *pair: getattr(builder, instruction)(*pair, flags=["contract"]), left, right)

    _define([getattr(operator, name), getattr(operator, f"i{name}")], lambda left, right: apply(left, right))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(_name, _instruction)
_define([max], lambda left, right: where_greater(left, right, left, right))
_define([min], lambda left, right: where_greater(right, left, left, right))
