"""Fixed-width float32 vectors for numba, so that a kernel keeps whole rows in registers.

Numba's own vectoriser works through memory, which costs several times more on rows of 10 to 40 numbers. A value here
is a few of LLVM's portable 8-lane vectors, which it maps to AVX, SSE or NEON. (One vector of 40 lanes would not do:
LLVM splits it into scalars.) Values support `+ - * /`, with each other and with scalars.
"""

import operator
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ctrbench.kernels.compiling import inlined

Lanes = Any  # such a value; it exists only inside kernels
Width = np.ndarray  # what `width` returns

REGISTER = 8
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, REGISTER), ir.VectorType(_INT, REGISTER)
_ZEROS = _FLOATS(None)
_ROUNDER = 1.5 * 2**23 + 127


@cache
def width(count: int) -> Width:
    """A token that carries a lane count in its type, so that numba compiles a kernel once per count."""
    return np.zeros(1, dtype=[("lanes", np.uint8, (count,))])


class _LanesType(types.Type):
    def __init__(self, count: int) -> None:
        self.used = [min(REGISTER, count - start) for start in range(0, count, REGISTER)]  # lanes in each register
        super().__init__(name=f"lanes{count}")


register_model(_LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.ArrayType(_FLOATS, len(kind.used)))
)


def _registers(context: Any, builder: Any, value: Any, kind: Any, lanes: _LanesType) -> list[Any]:
    """Those of a value, or of a scalar spread over all lanes."""
    if kind == lanes:
        return cgutils.unpack_tuple(builder, value)
    first = builder.insert_element(_ZEROS, context.cast(builder, value, kind, types.float32), _INT(0))
    return [builder.shuffle_vector(first, first, _INTS(None))] * len(lanes.used)


def _resized(builder: Any, vector: Any, count: int) -> Any:
    """Cut short, or filled up with zeros."""
    mask = ir.VectorType(_INT, count)([min(lane, vector.type.count) for lane in range(count)])
    return builder.shuffle_vector(vector, vector.type(None), mask)


def _address(context: Any, builder: Any, kind: Any, array: Any, index_kind: Any, index: Any) -> Any:
    parts = zip(cgutils.unpack_tuple(builder, index), index_kind, strict=True)
    indices = [context.cast(builder, part, part_kind, types.intp) for part, part_kind in parts]
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), indices)


def _pointers(builder: Any, address: Any, lanes: _LanesType) -> list[Any]:
    return [
        builder.bitcast(builder.gep(address, [_INT(REGISTER * i)]), ir.VectorType(_FLOAT, used).as_pointer())
        for i, used in enumerate(lanes.used)
    ]


def _call(builder: Any, name: str, result: Any, *arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, fastmath=fastmath)


@intrinsic
def full(_: Any, token: Any, value: Any) -> Any:
    """`full(token, x)`: x in every lane."""
    lanes = _LanesType(token.dtype.size)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return cgutils.pack_array(builder, _registers(context, builder, args[1], value, lanes))

    return lanes(token, value), emit


@intrinsic
def load(_: Any, token: Any, array: Any, index: Any) -> Any:
    """`load(token, a, (i, j))`: the numbers that lie in memory from `a[i, j]` on. Nothing checks bounds."""
    lanes = _LanesType(token.dtype.size)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointers = _pointers(builder, _address(context, builder, array, args[1], index, args[2]), lanes)
        return cgutils.pack_array(builder, [_resized(builder, builder.load(at, align=4), REGISTER) for at in pointers])

    return lanes(token, array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """`store(a, (i, j), x)`: the reverse of `load`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        pointers = _pointers(builder, _address(context, builder, array, args[0], index, args[1]), value)
        for register, used, at in zip(cgutils.unpack_tuple(builder, args[2]), value.used, pointers, strict=True):
            builder.store(_resized(builder, register, used), at, align=4)

    return types.void(array, index, value), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring one cache line in. The index may lie outside the array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, args[0], index, args[1]), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(1), _INT(3), _INT(1))

    return types.void(array, index), emit


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        *whole, last = cgutils.unpack_tuple(builder, args[0])
        register = reduce(builder.fadd, whole, _resized(builder, _resized(builder, last, x.used[-1]), REGISTER))
        return _call(builder, "llvm.vector.reduce.fadd.v8f32", _FLOAT, _FLOAT(-0.0), register, fastmath=("reassoc",))

    return types.float32(x), emit


@intrinsic
def totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sums of four values of one register each, as four lanes. It takes a third of the work of four `total`s."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def fold(x: Any, y: Any, lanes: tuple[int, ...], step: int) -> Any:
            halves = (builder.shuffle_vector(x, y, _INTS([lane + shift for lane in lanes])) for shift in (0, step))
            return builder.fadd(*halves)

        a, b, c, d = (builder.extract_value(value, 0) for value in args)
        evens = 0, 2, 8, 10, 4, 6, 12, 14
        halves = fold(fold(a, b, evens, 1), fold(c, d, evens, 1), evens, 1)
        return cgutils.pack_array(builder, [fold(halves, halves, (0, 1, 2, 3) * 2, 4)])

    return _LanesType(4)(a, b, c, d), emit


@intrinsic
def transpose_block(_: Any, out: Any, a: Any, i: Any, j: Any) -> Any:
    """`out[j : j + 8, i : i + 8] = a[i : i + 8, j : j + 8].T`, in registers."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def pointers(kind: Any, array: Any, row: Any, column: Any) -> list[Any]:
            rows = (cgutils.pack_array(builder, [builder.add(row, row.type(k)), column]) for k in range(REGISTER))
            addresses = (_address(context, builder, kind, array, (types.intp,) * 2, index) for index in rows)
            return [builder.bitcast(address, _FLOATS.as_pointer()) for address in addresses]

        rows = [builder.load(at, align=4) for at in pointers(a, args[1], args[2], args[3])]
        for bit in (1, 2, 4):  # swap this bit of the row's number with that of the lane's
            low = [lane - bit + REGISTER if lane & bit else lane for lane in range(REGISTER)]
            masks = _INTS(low), _INTS([lane + bit for lane in low])
            rows = [builder.shuffle_vector(rows[k & ~bit], rows[k | bit], masks[k & bit > 0]) for k in range(REGISTER)]
        for row, at in zip(rows, pointers(out, args[0], args[3], args[2]), strict=True):
            builder.store(row, at, align=4)

    return types.void(out, a, types.intp, types.intp), emit


def _unary(build: Callable[[Any, Any], Any]) -> Any:
    return intrinsic(lambda _, x: (x(x), partial(_emit, build)))


def _emit(build: Callable[..., Any], context: Any, builder: Any, signature: Any, args: Any) -> Any:
    lanes = signature.return_type
    operands = (_registers(context, builder, *operand, lanes) for operand in zip(args, signature.args, strict=True))
    return cgutils.pack_array(builder, [build(builder, *registers) for registers in zip(*operands, strict=True)])


def _result(a: Any, b: Any) -> Any:
    """The type of an operation on two operands, of which one may be a scalar."""
    return next((kind for kind in (a, b) if isinstance(kind, _LanesType)), None)


def _binary(build: Callable[[Any, Any, Any], Any]) -> Any:
    return intrinsic(lambda _, a, b: (_result(a, b)(a, b), partial(_emit, build)))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` in one instruction. Left to LLVM, freshly compiled and cached code would fuse different products."""
    return _result(a, b)(a, b, c), partial(
        _emit, lambda builder, *operands: _call(builder, "llvm.fmuladd.v8f32", _FLOATS, *operands)
    )


def _define_operator(instruction: str, *operators: Any) -> None:
    for python_operator in operators:
        type_callable(python_operator)(lambda _: _result)
        for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            lower_builtin(python_operator, *kinds)(partial(_emit, getattr(ir.IRBuilder, instruction)))


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)

# maximum(a, b) is a where a is NaN, so that a diverged run stays visible
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
# where_positive(a, b) is 0 where a <= 0, and b elsewhere
where_positive = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<=", a, _ZEROS), _ZEROS, b))
sqrt = _unary(lambda builder, x: _call(builder, "llvm.sqrt.v8f32", _FLOATS, x))
absolute = _unary(lambda builder, x: _call(builder, "llvm.fabs.v8f32", _FLOATS, x))
_as_exponent = _unary(lambda builder, x: builder.bitcast(builder.shl(builder.bitcast(x, _INTS), _INTS(23)), _FLOATS))


@inlined
def exp2(x: Lanes) -> Lanes:
    """2^x for x <= 0, to a relative 3e-7: a whole power of two times a polynomial. It stays above 1e-27."""
    x = maximum(x, -88.0)
    shifted = x + _ROUNDER  # float32 now holds the nearest whole number, plus the exponent's bias, in its last bits
    r = x - (shifted - _ROUNDER)
    series = fma(r, 0.001321868, 0.009671707)
    series = fma(r, fma(r, fma(r, fma(r, series, 0.055508931), 0.240222379), 0.693146856), 1.0)
    return series * _as_exponent(shifted)
