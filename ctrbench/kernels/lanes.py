"""Fixed-width float32 vectors for numba, so that a kernel keeps whole rows in registers.

Numba's own vectoriser works through memory, which costs several times more on rows of 10 to 40 numbers. These are
LLVM's portable vectors: it maps them to AVX2, AVX-512 or NEON. They support `+ - * /`, with each other and with scalars.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Lanes = Any  # such a vector; it exists only inside kernels
Width = np.ndarray  # what `width` returns

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function whose `prange` loop runs on all threads, and keep the machine code on disk."""
    return njit(function, parallel=True, cache=True, error_model="numpy")


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return njit(function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


@cache
def width(count: int) -> Width:
    """A token that carries a lane count in its type, so that numba compiles a kernel once per count."""
    return np.zeros(1, dtype=[("lanes", np.float32, (count,))])


class _LanesType(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"lanes{count}")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(_FLOAT, self.count)


register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: _LanesType) -> Any:
    if kind == lanes:
        return value
    first = builder.insert_element(lanes.llvm(None), context.cast(builder, value, kind, types.float32), _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, lanes.count)(None))


def _address(context: Any, builder: Any, kind: Any, array: Any, index_kind: Any, index: Any) -> Any:
    parts = zip(cgutils.unpack_tuple(builder, index), index_kind, strict=True)
    indices = [context.cast(builder, part, part_kind, types.intp) for part, part_kind in parts]
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), indices)


def _call(builder: Any, name: str, result: Any, *arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, fastmath=fastmath)


@intrinsic
def full(_: Any, token: Any, value: Any) -> Any:
    """`full(token, x)`: x in every lane."""
    lanes = _LanesType(token.dtype.size // 4)
    return lanes(token, value), lambda context, builder, _, args: _spread(context, builder, args[1], value, lanes)


@intrinsic
def load(_: Any, token: Any, array: Any, index: Any) -> Any:
    """`load(token, a, (i, j))`: the numbers that lie in memory from `a[i, j]` on. Nothing checks bounds."""
    lanes = _LanesType(token.dtype.size // 4)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[1], index, args[2])
        return builder.load(builder.bitcast(address, lanes.llvm.as_pointer()), align=4)

    return lanes(token, array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """`store(a, (i, j), x)`: the reverse of `load`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], index, args[1])
        builder.store(args[2], builder.bitcast(address, value.llvm.as_pointer()), align=4)

    return types.void(array, index, value), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring one cache line in."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, args[0], index, args[1]), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(1), _INT(3), _INT(1))

    return types.void(array, index), emit


def _lanewise(build: Callable[..., Any]) -> Any:
    """An intrinsic of two operands, of which one may be a scalar."""

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        lanes = a if isinstance(a, _LanesType) else b

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return build(builder, *(_spread(context, builder, *pair, lanes) for pair in zip(args, (a, b), strict=True)))

        return lanes(a, b), emit

    return apply


def _define_operator(instruction: str, *operators: Any) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))
    for python_operator in operators:
        overload(python_operator, inline="never")(
            lambda a, b: (lambda a, b: apply(a, b)) if _LanesType in (type(a), type(b)) else None
        )


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)

# maximum(a, b) is a where a is NaN, so that a diverged run stays visible
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
# where_positive(a, b) is b where a > 0, and 0 elsewhere
where_positive = _lanewise(
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, a.type(None)), b, a.type(None))
)


def _unary(build: Callable[..., Any], scalar: bool = False) -> Any:
    @intrinsic
    def apply(_: Any, x: Any) -> Any:
        result = types.float32 if scalar else x
        return result(x), lambda context, builder, _, args: build(builder, args[0], f"v{x.count}f32")

    return apply


def _power_of_two(builder: Any, x: Any, _: str) -> Any:
    integers = ir.VectorType(_INT, x.type.count)
    return builder.bitcast(builder.shl(builder.add(builder.fptosi(x, integers), integers(127)), integers(23)), x.type)


sqrt = _unary(lambda builder, x, kind: _call(builder, f"llvm.sqrt.{kind}", x.type, x))
absolute = _unary(lambda builder, x, kind: _call(builder, f"llvm.fabs.{kind}", x.type, x))
total = _unary(
    lambda builder, x, kind: _call(
        builder, f"llvm.vector.reduce.fadd.{kind}", _FLOAT, _FLOAT(-0.0), x, fastmath=("reassoc",)
    ),
    scalar=True,
)
_nearest = _unary(lambda builder, x, kind: _call(builder, f"llvm.rint.{kind}", x.type, x))
_two_to_the = _unary(_power_of_two)


@helper
def exp(x: Lanes) -> Lanes:
    """e^x for x <= 0, to float32's precision: a power of two times a Taylor series. It stays above 1e-26."""
    x = maximum(x, -60.0)
    n = _nearest(x * 1.4426950408889634)
    r = x - n * 0.6931471805599453
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * _two_to_the(n)
