"""Pointers, aligned and stack buffers, and bit casts for kernels.

Indexing a pointer skips the test for negative indices, which would stop loops from vectorising.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

type Pointer = Any
type Record = Any  # an element of a structured array, whose fields are attributes
I32 = ir.IntType(32)


def aligned(lines: int, width: int, memory: NDArray[np.uint8] | None = None) -> NDArray[np.uint8]:
    """Room that starts on a cache line, within `memory` if that is given."""
    spare = np.empty(lines * width + 64, np.uint8) if memory is None else memory
    return spare[-spare.ctypes.data % 64 :][: lines * width].reshape(lines, width)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to an LLVM intrinsic or a C library function."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def emit_address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Emit the address of an element, given an array or a pointer, and an index."""
    base = values[0]
    if isinstance(kinds[0], types.Array):
        base = context.make_array(kinds[0])(context, builder, base).data
    return builder.gep(base, [context.cast(builder, values[1], kinds[1], types.intp)])


@intrinsic
def at(_: Any, base: Any, index: Any) -> Any:
    """A pointer to element `index` of a contiguous array, counted flat, or past another pointer."""
    return types.CPointer(base.dtype)(base, index), lambda c, b, s, v: emit_address(c, b, s.args, v)


@intrinsic
def at_address(_: Any, address: Any, dtype: Any) -> Any:
    pointer = types.CPointer(dtype.dtype)
    return pointer(types.intp, dtype), lambda c, b, s, v: b.inttoptr(v[0], c.get_value_type(pointer))


@intrinsic(prefer_literal=True)
def scratch(_: Any, size: Any, dtype: Any) -> Any:
    """An uninitialised buffer on the stack. `size` is a constant."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_data_type(dtype.dtype)
        with builder.goto_entry_block():
            buffer = builder.alloca(ir.ArrayType(element, size.literal_value))
        buffer.align = 64
        return builder.bitcast(buffer, element.as_pointer())

    return (types.CPointer(dtype.dtype)(size, dtype), emit) if isinstance(size, types.Literal) else None


@intrinsic
def prefetch(_: Any, base: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(emit_address(context, builder, signature.args, values), cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.void(base, index), emit


@intrinsic
def same_bits(_: Any, value: Any, dtype: Any) -> Any:
    """The number of another type that has the same bits."""
    return dtype.dtype(value, dtype), lambda c, b, s, v: b.bitcast(v[0], c.get_value_type(dtype.dtype))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in float64, as one instruction where the processor has it."""
    real = types.float64
    return real(real, real, real), lambda _, builder, s, v: call_llvm(builder, "llvm.fmuladd.f64", v[0].type, *v)
