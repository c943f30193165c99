"""Sums and random draws that come out the same however the rows are divided among shards."""

import zlib
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import DataError
from shrinkboost.machine.functions import scramble
from shrinkboost.machine.jit import kernel
from shrinkboost.machine.pointers import at, same_bits

_EXPONENTS, _HALF = 2048, 26


@kernel
def _add_by_exponent(values: NDArray, sums: NDArray) -> None:
    source, target = at(values, 0), at(sums, 0)
    for i in range(len(values)):
        bits = same_bits(source[i], np.int64)
        exponent = (bits >> 52) & (_EXPONENTS - 1)
        mantissa = (bits & ((1 << 52) - 1)) + (1 << 52) if exponent else (bits & ((1 << 52) - 1)) << 1
        mantissa = -mantissa if bits < 0 and exponent < _EXPONENTS - 1 else mantissa
        target[2 * exponent] += mantissa & ((1 << _HALF) - 1)
        target[2 * exponent + 1] += mantissa >> _HALF


def exact_sum(values: NDArray) -> Fraction:
    """The sum with no rounding at all."""
    sums = np.zeros((_EXPONENTS, 2), np.int64)
    _add_by_exponent(np.require(values, np.float64, ["C", "W"]).ravel(), sums)
    if sums[-1].any():
        raise DataError("The loss is not finite on these rows. Rescale the target, the offset or the weights.")
    used = np.flatnonzero(sums[:, 0] | sums[:, 1])
    pairs = zip(used.tolist(), sums[used].tolist(), strict=True)
    return Fraction(sum((low + (high << _HALF)) << exponent for exponent, (low, high) in pairs), 1 << 1075)


def derive_seed(*parts: object) -> int:
    """A 32-bit seed for one purpose, from the user's seed and words or numbers that name the purpose."""
    return zlib.crc32(" ".join(map(str, parts)).encode())


@kernel
def _draw(keys: NDArray, seed: int, draws: NDArray) -> None:
    source, target, salt = at(keys, 0), at(draws, 0), scramble(seed)
    for i in range(len(keys)):
        target[i] = scramble(scramble(source[i]) + salt)


def draws(keys: NDArray, seed: int) -> NDArray[np.uint32]:
    """A random 32-bit number for each integer key, such as a row's number. Distinct 32-bit keys draw apart."""
    result = np.empty(len(keys), np.uint32)
    _draw(np.require(keys, np.int64, ["C", "W"]), seed, result)
    return result
