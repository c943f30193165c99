"""A plain decimal number from bytes, rounded exactly as Python's `float` rounds it."""

from fractions import Fraction

import numpy as np

from shrinkboost.machine.jit import inlined
from shrinkboost.machine.pointers import Pointer

# How a number is written. In 1.234 and 1,234 the mark may equally stand between thousands.
NO_NUMBER, WHOLE, POINT, POINT_OR_GROUP, COMMA, COMMA_OR_GROUP = FORMS = range(6)

_REACH = 64  # numbers scaled by a larger power of ten are left to Python
_SPLITTER = 2.0**27 + 1
_ZERO, _PLUS, _MINUS, _POINT, _COMMA, _E = b"0+-.,e"
_TEN = np.uint64(10)


def _split_power(exponent: int) -> tuple[float, float]:
    power = Fraction(10) ** exponent
    scaled = float(power) * _SPLITTER
    head = scaled - (scaled - float(power))
    return head, float(power - Fraction(head))


_EXACT_POWERS = np.array([float(10**exponent) for exponent in range(23)])
_HEADS, _TAILS = np.array([_split_power(exponent) for exponent in range(-_REACH, _REACH + 1)]).T.copy()


@inlined
def _scaled(digits: np.uint64, exponent: int) -> float:
    """digits * 10**exponent, or NaN where the rounding is in doubt."""
    value = float(digits)
    if value < 2.0**53 and -22 <= exponent <= 22:  # both factors are exact, so there is one rounding
        return value / _EXACT_POWERS[-exponent] if exponent < 0 else value * _EXACT_POWERS[exponent]
    if abs(exponent) > _REACH:
        return np.nan
    # Two heads of 26 bits multiply exactly, and the rest of the product is right to 75 bits.
    scaled, power = value * _SPLITTER, _HEADS[exponent + _REACH]
    head = scaled - (scaled - value)
    main = head * power
    rest = float(np.int64(digits - np.uint64(head))) * power + value * _TAILS[exponent + _REACH]
    doubt = main * 2.0**-73
    return main + rest if main + (rest - doubt) == main + (rest + doubt) else np.nan


@inlined
def _digits(data: Pointer, position: int, digits: np.uint64) -> tuple[np.uint64, int]:
    while True:
        digit = np.uint64(data[position] - _ZERO)
        if digit >= _TEN:
            return digits, position
        digits, position = digits * _TEN + digit, position + 1


@inlined
def plain_number(data: Pointer, position: int, comma: bool) -> tuple[float, int, int]:
    """The number at `position`, its form, and where it ends. `comma` allows a decimal comma besides the point.

    007 is no number here, nor is one of over 19 digits. The data must end in a byte that no number holds.
    """
    negative = data[position] == _MINUS
    first = position + (negative | (data[position] == _PLUS))
    digits, end = _digits(data, first, np.uint64(0))
    count, exponent, padded, mark = end - first, 0, data[first] == _ZERO, data[end]
    form = NO_NUMBER if padded and count > 1 else WHOLE
    if mark == _POINT or (comma and mark == _COMMA):
        digits, last = _digits(data, end + 1, digits)
        exponent, end = end + 1 - last, last
        form = (POINT if mark == _POINT else COMMA) + ((exponent == -3) & (count > 0) & (count < 4) & (not padded))
        count -= exponent
    if count > 19:
        while data[first] == _ZERO or data[first] == _POINT:
            count, first = count - (data[first] == _ZERO), first + 1
    if data[end] | 32 == _E:
        first = end + 1 + ((data[end + 1] == _MINUS) | (data[end + 1] == _PLUS))
        power, last = _digits(data, first, np.uint64(0))
        if 0 < last - first < 4:
            exponent, end = exponent + int(np.int64(power)) * (-1 if data[end + 1] == _MINUS else 1), last
            form -= (form == POINT_OR_GROUP) | (form == COMMA_OR_GROUP)
    value = _scaled(digits, exponent)
    return value * (1 - 2 * negative), form if 0 < count < 20 and value == value else NO_NUMBER, end
