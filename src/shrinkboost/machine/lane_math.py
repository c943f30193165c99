"""Functions of float vectors that Python has no operator for."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from shrinkboost.machine.pointers import I32, call_llvm


@intrinsic
def fused(_: Any, factor: Any, vector: Any, addend: Any) -> Any:
    """factor * vector + addend, as one instruction where the processor has it. `factor` may be a plain number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = vector.widen(context, builder, factor, values[0])
        return call_llvm(builder, f"llvm.fmuladd.{vector.suffix}", vector.llvm, first, *values[1:])

    return (vector(factor, vector, addend), emit) if vector == addend else None


@intrinsic
def root(_: Any, vector: Any) -> Any:
    return vector(vector), lambda c, b, s, v: call_llvm(b, f"llvm.sqrt.{vector.suffix}", vector.llvm, v[0])


@intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    return vector(vector), lambda c, b, s, v: call_llvm(b, f"llvm.fabs.{vector.suffix}", vector.llvm, v[0])


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, half onto half, so in the same order on every processor."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, width = values[0], vector.width
        while width := width // 2:
            halves = (ir.VectorType(I32, width)(list(range(first, first + width))) for first in (0, width))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, I32(0))

    return vector.dtype(vector), emit


@intrinsic
def joined(_: Any, low: Any, high: Any) -> Any:
    """One vector of twice the width."""
    both = type(low)(low.dtype, 2 * low.width)
    lanes = ir.VectorType(I32, both.width)(list(range(both.width)))
    return (both(low, high), lambda c, b, s, v: b.shuffle_vector(*v, lanes)) if low == high else None
