"""Vectors for kernels: several numbers, one to a lane, that Python's operators work on at once.

Any width works on any processor, since LLVM maps a vector onto the registers it finds. Beside a
vector, a plain number is cast to the lanes' type and repeated.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from shrinkboost.machine.pointers import I32, call_llvm, emit_address

type Lanes = Any


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        self.is_float = isinstance(dtype, types.Float)
        bits = getattr(dtype, "bitwidth", 1)
        element = {32: ir.FloatType(), 64: ir.DoubleType()}[bits] if self.is_float else ir.IntType(bits)
        self.llvm = ir.VectorType(element, width)
        self.suffix = f"v{width}{'f' if self.is_float else 'i'}{bits}"
        super().__init__(f"{dtype}x{width}")

    def choose(self, floating: str, signed: str, unsigned: str) -> str:
        return floating if self.is_float else signed if getattr(self.dtype, "signed", False) else unsigned

    def widen(self, context: Any, builder: Any, kind: Any, value: Any) -> Any:
        """`value` as a vector of this type."""
        if kind == self:
            return value
        first = builder.insert_element(self.llvm(None), context.cast(builder, value, kind, self.dtype), I32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(I32, self.width)(None))


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _vector_among(*kinds: Any) -> Any:
    vectors = {kind for kind in kinds if isinstance(kind, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _define(function: Callable[..., Any], floating: str, signed: str, unsigned: str, symbol: str = "") -> None:
    """Teach a two-argument function about vectors. A `symbol` makes it a comparison."""

    def result(left: Any, right: Any) -> Any:
        vector = _vector_among(left, right)
        return Vector(types.boolean, vector.width) if vector and symbol else vector

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _vector_among(*signature.args)
        operands = [vector.widen(context, builder, *pair) for pair in zip(signature.args, values, strict=True)]
        instruction = getattr(builder, vector.choose(floating, signed, unsigned))
        return instruction(symbol, *operands) if symbol else instruction(*operands)

    type_callable(function)(lambda _: result)
    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *pair)(emit)


for _functions, _instructions in {
    (operator.add, operator.iadd): ("fadd", "add", "add"),
    (operator.sub, operator.isub): ("fsub", "sub", "sub"),
    (operator.mul, operator.imul): ("fmul", "mul", "mul"),
    (operator.truediv,): ("fdiv", "sdiv", "udiv"),
    (operator.and_,): ("", "and_", "and_"),
    (operator.or_,): ("", "or_", "or_"),
    (operator.xor,): ("", "xor", "xor"),
    (operator.lshift,): ("", "shl", "shl"),
    (operator.rshift,): ("", "ashr", "lshr"),
}.items():
    for _function in _functions:
        _define(_function, *_instructions)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), "fcmp_ordered", "icmp_signed", "icmp_unsigned", _symbol)


@intrinsic(prefer_literal=True)
def load(_: Any, base: Any, index: Any, width: Any) -> Any:
    """`width` elements of an array or pointer, from `index` on. `width` is a constant."""
    if not isinstance(width, types.Literal):
        return None
    vector = Vector(base.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = emit_address(context, builder, signature.args, values)
        return builder.load(builder.bitcast(address, vector.llvm.as_pointer()), align=1)

    return vector(base, index, width), emit


@intrinsic
def store(_: Any, base: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = emit_address(context, builder, signature.args, values)
        builder.store(values[2], builder.bitcast(address, vector.llvm.as_pointer()), align=1)

    return (types.void(base, index, vector), emit) if base.dtype == vector.dtype else None


@intrinsic(prefer_literal=True)
def splat(_: Any, number: Any, width: Any) -> Any:
    """`number` in every lane. `width` is a constant."""
    if not isinstance(width, types.Literal):
        return None
    vector = Vector(types.unliteral(number), width.literal_value)
    return vector(number, width), lambda c, b, s, v: vector.widen(c, b, number, v[0])


@intrinsic
def where(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    vector = _vector_among(if_true, if_false)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        options = (vector.widen(context, builder, signature.args[i], values[i]) for i in (1, 2))
        return builder.select(values[0], *options)

    return vector(mask, if_true, if_false), emit


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """The lanes' values in another type. Floats are cut toward zero, and true is 1."""
    target = Vector(dtype.dtype, vector.width)
    narrower = dtype.dtype.bitwidth < getattr(vector.dtype, "bitwidth", 1)
    if target.is_float:
        instruction = vector.choose("fptrunc" if narrower else "fpext", "sitofp", "uitofp")
    else:
        instruction = vector.choose("fptosi", *(("trunc", "trunc") if narrower else ("sext", "zext")))
    return target(vector, dtype), lambda c, b, s, v: getattr(b, instruction)(v[0], target.llvm)


@intrinsic
def count_true(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(mask.width))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(mask), emit


@intrinsic
def true_lanes(_: Any, mask: Any) -> Any:
    """An integer with a bit set for each true lane."""
    return types.int64(mask), lambda c, b, s, v: b.zext(b.bitcast(v[0], ir.IntType(mask.width)), ir.IntType(64))


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda c, b, s, v: b.cttz(v[0], ir.IntType(1)(0))


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.{vector.choose('fmax', 'smax', 'umax')}.{vector.suffix}"
    return vector.dtype(vector), lambda c, b, s, v: call_llvm(b, name, vector.llvm.element, v[0])
