"""Per-thread floating-point state."""

import platform
from typing import Any

from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from ctrbench.kernels.compiling import kernel

_DEFAULT, _FLUSH_DENORMALS = 0x1F80, 0x8040  # bits of x86's MXCSR register


@intrinsic
def _set_control(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        if platform.machine().lower() in ("x86_64", "amd64"):  # ARM computes denormals at full speed
            slot = builder.bitcast(cgutils.alloca_once_value(builder, args[0]), cgutils.voidptr_t)
            signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
            builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.sse.ldmxcsr"), [slot])

    return types.void(types.int32), emit


@kernel
def flush_denormals(threads: int, on: bool) -> None:
    """Like `torch.set_flush_denormal`, but on every thread of the pool and not only on the caller's."""
    for _ in prange(threads):
        _set_control(_DEFAULT | _FLUSH_DENORMALS if on else _DEFAULT)
