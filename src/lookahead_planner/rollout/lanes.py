"""Vector primitives for numba: one value holds a float for each of `LANES` plans.

Such values take `+ - * /` and unary minus, with one another or with plain numbers, and a pointer
from `vectors` is indexed like an array of them. LLVM lowers them to AVX-512, AVX2, SSE or NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8
# Outputs of a dense layer that are summed side by side, each in a register of its own.
BLOCK = 8

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_FUSE = ("contract",)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(f"Lanes{LANES}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = _Lanes()


def _fill(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INTS, None))


def _lanewise(function: Any, arity: int, emit: Callable[..., Any]) -> Any:
    """Teach numba `function` on lanes. A plain number among its arguments fills every lane."""

    def unary(a: Any) -> Any:
        return _LANES if a == _LANES or function is splat else None

    def binary(a: Any, b: Any) -> Any:
        return _LANES if _LANES in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            v if kind == _LANES else _fill(builder, context.cast(builder, v, kind, types.float32))
            for v, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    type_callable(function)(lambda context: unary if arity == 1 else binary)
    pairs = [(_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)]
    singles = [(types.Number if function is splat else _Lanes,)]
    for kinds in singles if arity == 1 else pairs:
        lower_builtin(function, *kinds)(lower)
    return function


def splat(x: Any) -> Any:
    """A plain number in every lane."""


def maximum(a: Any, b: Any) -> Any:
    """The larger of each pair; `a` where either is NaN."""


def minimum(a: Any, b: Any) -> Any:
    """The smaller of each pair; `a` where either is NaN."""


def above(a: Any, b: Any) -> Any:
    """1 where `a > b`, else 0."""


def sqrt(x: Any) -> Any:
    """Each lane's square root."""


def power_of_two(n: Any) -> Any:
    """`2**n` for whole numbers from -126 to 127."""


def _call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    kind = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _power_of_two(builder: Any, n: Any) -> Any:
    exponent = builder.add(builder.fptosi(n, _INTS), _INTS(127))
    return builder.bitcast(builder.shl(exponent, _INTS(23)), _FLOATS)


for _name in ("add", "sub", "mul", "truediv"):

    def _arithmetic(builder: Any, a: Any, b: Any, name: str = _name[-3:]) -> Any:
        return getattr(builder, f"f{name}")(a, b, flags=_FUSE)

    _lanewise(getattr(operator, _name), 2, _arithmetic)
    _lanewise(getattr(operator, f"i{_name}"), 2, _arithmetic)
_lanewise(operator.neg, 1, lambda ll, a: ll.fneg(a))
_lanewise(splat, 1, lambda ll, a: a)
_lanewise(maximum, 2, lambda ll, a, b: ll.select(ll.fcmp_ordered(">", b, a), b, a))
_lanewise(minimum, 2, lambda ll, a, b: ll.select(ll.fcmp_ordered("<", b, a), b, a))
_lanewise(above, 2, lambda ll, a, b: ll.uitofp(ll.fcmp_ordered(">", a, b), _FLOATS))
_lanewise(sqrt, 1, lambda ll, a: _call(ll, f"llvm.sqrt.v{LANES}f32", _FLOATS, a))
_lanewise(power_of_two, 1, _power_of_two)


def _address(kind: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.bitcast(data, context.get_value_type(types.CPointer(kind)))

    return types.CPointer(kind)(array), emit


@intrinsic
def vectors(_: Any, array: Any) -> Any:
    """A pointer to the lanes in a float32 array that is aligned to 64 bytes."""
    return _address(_LANES, array)


@intrinsic
def floats(_: Any, array: Any) -> Any:
    """A pointer to the numbers in a contiguous float32 array."""
    return _address(types.float32, array)


@intrinsic
def skip(_: Any, pointer: Any, count: Any) -> Any:
    """The pointer, `count` items further on."""
    return pointer(pointer, types.intp), lambda c, builder, s, v: builder.gep(v[0], [v[1]])


def _masked(builder: Any, name: str, address: Any, count: Any, value: Any) -> Any:
    """Load or store the first `count` lanes, touching no memory past them."""
    mask = builder.icmp_signed("<", _INTS(list(range(LANES))), _fill(builder, count))
    place = [address, ir.IntType(32)(4), mask]
    if name == "load":
        return _call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, *place, value)
    return _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), value, *place)


@intrinsic
def load(_: Any, pointer: Any, count: Any) -> Any:
    """Lanes from up to `count` floats at any address. The other lanes are zero."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(values[0], _FLOATS.as_pointer())
        return _masked(builder, "load", address, values[1], _FLOATS(None))

    return _LANES(pointer, types.int32), emit


@intrinsic
def store(_: Any, pointer: Any, count: Any, value: Any) -> Any:
    """Write the first `count` lanes to floats at any address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(values[0], _FLOATS.as_pointer())
        whole = builder.icmp_signed(">=", values[1], ir.IntType(32)(LANES))
        with builder.if_else(whole, likely=True) as (plain, partial):
            with plain:  # masked stores are slow on AMD processors
                builder.store(values[2], address, align=4)
            with partial:
                _masked(builder, "store", address, values[1], values[2])

    return types.void(pointer, types.int32, _LANES), emit


@intrinsic
def keep_as_written(_: Any) -> Any:
    """Stop LLVM from inlining or unrolling the calling function: either spills its registers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.function.attributes.add("noinline")
        builder.function.attributes.add("optsize")

    return types.void(), emit
