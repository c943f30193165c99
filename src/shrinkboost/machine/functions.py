"""exp, log and a hash for kernels. A call to the C library's would stop a loop from vectorising."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from shrinkboost.machine.jit import inlined
from shrinkboost.machine.pointers import I32, multiply_add, same_bits

ROUNDER = 1.5 * 2.0**52  # adding it rounds a float below 2^51 to a whole number, held in the sum's low bits
_ROUNDER_BITS = int(np.float64(ROUNDER).view(np.int64))
_LN2, _LN2_HEAD, _LN2_TAIL = 0.6931471805599453, 0.6931471803691238, 1.9082149292705877e-10
_ROOT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))


@inlined
def nearest_integer(x: float) -> int:
    """For |x| below 2^51. Unlike a cast, it vectorises on every processor."""
    return same_bits(x + ROUNDER, np.int64) - _ROUNDER_BITS


@inlined
def exp(x: float) -> float:
    """Right to about 1e-14. The argument is held within ±700, so the result is positive and finite."""
    x = -700.0 if x < -700.0 else 700.0 if x > 700.0 else x
    rounded = multiply_add(x, 1 / _LN2, ROUNDER)
    power = rounded - ROUNDER
    r = multiply_add(power, -_LN2_TAIL, multiply_add(power, -_LN2_HEAD, x))
    s = r * r  # the even and odd terms of the series form two short chains
    even = multiply_add(multiply_add(multiply_add(1 / 3628800, s, 1 / 40320), s, 1 / 720), s, 1 / 24)
    odd = multiply_add(multiply_add(multiply_add(1 / 39916800, s, 1 / 362880), s, 1 / 5040), s, 1 / 120)
    even, odd = multiply_add(multiply_add(even, s, 1 / 2), s, 1.0), multiply_add(multiply_add(odd, s, 1 / 6), s, 1.0)
    return multiply_add(odd, r, even) * same_bits((same_bits(rounded, np.int64) + 1023) << 52, np.float64)


@inlined
def log(x: float) -> float:
    """For positive, normal x. Right to about 1e-14."""
    power = (same_bits(x, np.int64) - _ROOT_HALF_BITS) >> 52
    mantissa = same_bits(same_bits(x, np.int64) - (power << 52), np.float64)
    r = (mantissa - 1.0) / (mantissa + 1.0)
    s = r * r
    series = multiply_add(multiply_add(multiply_add(2 / 15, s, 2 / 13), s, 2 / 11), s, 2 / 9)
    series = multiply_add(multiply_add(multiply_add(multiply_add(series, s, 2 / 7), s, 2 / 5), s, 2 / 3), s, 2.0)
    return multiply_add(same_bits(power + _ROUNDER_BITS, np.float64) - ROUNDER, _LN2, series * r)


@intrinsic
def scramble(_: Any, key: Any) -> Any:
    """32 well-mixed bits from the low 32 of `key`. Numba's own arithmetic would widen each step to 64 bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = context.cast(builder, values[0], key, types.uint32)
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, I32(shift))), I32(factor))
        return bits

    return types.uint32(key), emit
