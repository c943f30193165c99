"""When a held-out curve has shown its best round."""

from collections.abc import Sequence

_NEGLIGIBLE = 1e-6  # of the constant's loss: a curve that gains less over a whole wait has converged


def patience(rate: float, best: int) -> int:
    """Rounds to wait past the best. A low rate moves less each round, and a long curve wanders for longer."""
    return int(max(8, min(2 / rate, 200), 0.2 * best))


def has_settled(curve: Sequence[float], best: int, wait: int, strict: bool) -> bool:
    """Whether `wait` rounds have passed since the best or, unless `strict`, have brought next to nothing."""
    if len(curve) - 1 - best >= wait:
        return True
    return not strict and len(curve) > wait and 0 <= curve[-1 - wait] - curve[best] <= _NEGLIGIBLE * abs(curve[0])
