"""Vector primitives for numba: one value holds a float for each of several plans.

Such values take `+ - * /` and unary minus, a plain number stands for itself in every lane, and a
pointer from `vectors` is indexed like an array of them. LLVM lowers them to AVX-512, AVX2, SSE or
NEON. A value is `LANES` wide, one register, or twice that: the code above is the same for both.
A lane's result must not depend on the width, or on what the other lanes hold.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from lookahead_planner.arrays import Floats

FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
MOST_LANES = 16
LANES = MOST_LANES if "+avx512f" in FEATURES else 8
# Matrices of doubles are worked on this many columns at a time.
COLUMNS = 8

_INT = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, width: int, scalar: Any = types.float32) -> None:
        self.width, self.scalar = width, scalar
        super().__init__(f"Lanes{width}_{scalar}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.scalar].be_type, kind.width))


def _fill(builder: Any, scalar: Any, width: int) -> Any:
    empty = ir.VectorType(scalar.type, width)(None)
    first = builder.insert_element(empty, scalar, _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, width)(None))


@lower_cast(types.Number, _Lanes)
def _from_number(context: Any, builder: Any, source: Any, target: _Lanes, value: Any) -> Any:
    return _fill(builder, context.cast(builder, value, source, target.scalar), target.width)


def _call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    kind = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _lanewise(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Teach numba `function` for arguments of which at least one is lanes."""

    def result(*kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, _Lanes)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(values, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, *g, signature.return_type) for g in given))

    typers = [lambda a: result(a), lambda a, b: result(a, b)]
    type_callable(function)(lambda context: typers[arity - 1])
    pairs = [(_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)]
    for kinds in [(_Lanes,)] if arity == 1 else pairs:
        lower_builtin(function, *kinds)(lower)


def above(a: Any, b: Any) -> Any:
    """1 where `a > b`, else 0."""


def maximum(a: Any, b: Any) -> Any:
    """The larger of each pair; `a` where either is NaN."""


def minimum(a: Any, b: Any) -> Any:
    """The smaller of each pair; `a` where either is NaN."""


def sqrt(x: Any) -> Any:
    """Each lane's square root."""


def power_of_two(n: Any) -> Any:
    """The float whose exponent bits are the lowest bits of `n`."""


def _power_of_two(builder: Any, n: Any) -> Any:
    ints = ir.VectorType(_INT, n.type.count)
    return builder.bitcast(builder.shl(builder.bitcast(n, ints), ints(23)), n.type)


for _name in ("add", "sub", "mul", "truediv"):

    def _arithmetic(builder: Any, a: Any, b: Any, name: str = _name[-3:]) -> Any:
        return getattr(builder, f"f{name}")(a, b, flags=("contract",))

    _lanewise(getattr(operator, _name), 2, _arithmetic)
    _lanewise(getattr(operator, f"i{_name}"), 2, _arithmetic)
_lanewise(operator.neg, 1, lambda ll, a: ll.fneg(a))
_lanewise(maximum, 2, lambda ll, a, b: ll.select(ll.fcmp_ordered(">", b, a), b, a))
_lanewise(minimum, 2, lambda ll, a, b: ll.select(ll.fcmp_ordered("<", b, a), b, a))
_lanewise(
    above, 2, lambda ll, a, b: ll.select(ll.fcmp_ordered(">", a, b), a.type(1.0), a.type(0.0))
)
_lanewise(sqrt, 1, lambda ll, a: _call(ll, f"llvm.sqrt.v{a.type.count}f32", a.type, a))
_lanewise(power_of_two, 1, _power_of_two)


@intrinsic
def where(_: Any, flags: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where `flags` is 1, and `b` where it is 0, even if the other is NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.fcmp_ordered(">", values[0], values[0].type(0.0))
        return builder.select(chosen, *values[1:])

    return (flags(flags, flags, flags), emit) if isinstance(flags, _Lanes) else None


@intrinsic
def bits(_: Any, flags: Any) -> Any:
    """A whole number with a bit set for each lane where `flags` is 1."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.fcmp_ordered(">", values[0], values[0].type(0.0))
        return builder.zext(builder.bitcast(chosen, ir.IntType(flags.width)), cgutils.intp_t)

    return types.intp(flags), emit


@intrinsic
def lowest_bit(_: Any, number: Any) -> Any:
    """The first lane among some `bits`, of which there must be one."""
    return types.intp(types.intp), lambda c, builder, s, v: builder.cttz(v[0], cgutils.true_bit)


@intrinsic
def lane(_: Any, value: Any, index: Any) -> Any:
    """One lane's number."""
    return value.scalar(value, types.intp), lambda c, builder, s, v: builder.extract_element(*v)


@intrinsic
def least(_: Any, value: Any) -> Any:
    """The least of the lanes, none of which may be NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fmin.v{value.width}f32"
        result = _call(builder, name, ir.FloatType(), *values)
        result.fastmath.add("nnan")
        return result

    return types.float32(value), emit


@intrinsic
def zeros(_: Any) -> Any:
    """`LANES` zeros."""
    return _Lanes(LANES)(), lambda c, builder, s, v: c.get_value_type(s.return_type)(None)


@intrinsic
def lane_numbers(_: Any) -> Any:
    """0, 1, 2 and so on, in `LANES` lanes."""
    numbers = [float(number) for number in range(LANES)]
    return _Lanes(LANES)(), lambda c, builder, s, v: c.get_value_type(s.return_type)(numbers)


@intrinsic
def width(_: Any, pointer: Any) -> Any:
    """How many lanes the values behind a pointer have: a constant to the compiler."""
    return types.intp(pointer), lambda c, *_: c.get_constant(types.intp, pointer.dtype.width)


def _data(context: Any, builder: Any, array: Any, value: Any) -> Any:
    return context.make_array(array)(context, builder, value).data


def memory(count: int, vector: tuple[int, ...]) -> Floats:
    """Zeros for `count` `vectors`, each (LANES,) or (2, LANES), and room to align them."""
    return np.zeros((count + 1, *vector), np.float32)


@intrinsic
def vectors(_: Any, array: Any) -> Any:
    """A pointer into some `memory`. LLVM assumes a vector at a multiple of its size."""
    kind = types.CPointer(_Lanes(LANES * (array.ndim - 1)))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, size = cgutils.intp_t, 4 * kind.dtype.width
        start = builder.ptrtoint(_data(context, builder, array, values[0]), word)
        start = builder.and_(builder.add(start, word(size - 1)), word(-size))
        return builder.inttoptr(start, context.get_value_type(kind))

    return kind(array), emit


@intrinsic
def numbers_of(_: Any, source: Any) -> Any:
    """A pointer to the plain numbers in a contiguous array, or behind a pointer to lanes."""
    if isinstance(source, types.Array):
        return types.CPointer(source.dtype)(source), lambda c, b, s, v: _data(c, b, source, v[0])
    kind = types.CPointer(source.dtype.scalar)
    return kind(source), lambda c, builder, s, v: builder.bitcast(v[0], c.get_value_type(kind))


@intrinsic
def read(_: Any, pointer: Any) -> Any:
    """`COLUMNS` doubles, from any address."""
    kind = _Lanes(COLUMNS, types.float64)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = builder.bitcast(values[0], context.get_value_type(kind).as_pointer())
        return builder.load(place, align=8)

    return kind(pointer), emit


@intrinsic
def write(_: Any, pointer: Any, value: Any) -> Any:
    """The reverse of `read`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[1], builder.bitcast(values[0], values[1].type.as_pointer()), align=8)

    return types.void(pointer, _Lanes(COLUMNS, types.float64)), emit


@intrinsic
def call(_: Any, address: Any, pointers: Any) -> Any:
    """Run the machine code at an address, on a tuple of pointers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arguments = cgutils.unpack_tuple(builder, values[1])
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments)

    return types.void(address, pointers), emit


@intrinsic
def skip(_: Any, pointer: Any, count: Any) -> Any:
    """The pointer, `count` items further on."""
    return pointer(pointer, types.intp), lambda c, builder, s, v: builder.gep(v[0], [v[1]])


def _first_lanes(builder: Any, pointer: Any, count: Any, value: Any) -> list[Any]:
    """Address, alignment and mask for LLVM's loads and stores that touch no further memory."""
    size = value.type.count
    numbers = ir.VectorType(_INT, size)(list(range(size)))
    mask = builder.icmp_signed("<", numbers, _fill(builder, count, size))
    return [builder.bitcast(pointer, value.type.as_pointer()), _INT(4), mask]


@intrinsic
def load(_: Any, pointer: Any, count: Any, rest: Any) -> Any:
    """`rest`, with its first `count` lanes read from floats at any address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, place = f"llvm.masked.load.v{rest.width}f32.p0", _first_lanes(builder, *values)
        return _call(builder, name, values[2].type, *place, values[2])

    return rest(pointer, types.int32, rest), emit


@intrinsic
def store(_: Any, pointer: Any, count: Any, value: Any) -> Any:
    """Write the first `count` lanes to floats at any address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        name, place = f"llvm.masked.store.v{value.width}f32.p0", _first_lanes(builder, *values)
        whole = builder.icmp_signed(">=", values[1], _INT(value.width))
        with builder.if_else(whole, likely=True) as (plain, partial):
            with plain:  # masked stores are slow on AMD processors
                builder.store(values[2], place[0], align=4)
            with partial:
                _call(builder, name, ir.VoidType(), values[2], *place)

    return (types.void(pointer, types.int32, value), emit) if isinstance(value, _Lanes) else None


@intrinsic
def keep_as_written(_: Any) -> Any:
    """Stop LLVM from inlining or unrolling the calling function: either spills its registers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.function.attributes.add("noinline")
        builder.function.attributes.add("optsize")

    return types.void(), emit
