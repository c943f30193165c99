"""The one warning about values that a fit never met, however many batches a prediction takes."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextvars import ContextVar

from shrinkboost.errors import counted, warn

_TALLY: ContextVar[Counter[str] | None] = ContextVar("unfamiliar", default=None)


def warn_unfamiliar(rows_by_problem: Mapping[str, int]) -> None:
    """Each problem is a clause, such as "column 'a' has an unseen level"."""
    if (tally := _TALLY.get()) is not None:
        tally.update(rows_by_problem)
    elif notes := [f"{problem} in {counted(rows, 'row')}" for problem, rows in rows_by_problem.items() if rows]:
        warn(f"The fit never met such values, so they are treated as typical ones: {'; '.join(notes)}.")


@contextlib.contextmanager
def warning_once() -> Iterator[None]:
    """Add up what `warn_unfamiliar` is told within the block, and warn at its end."""
    token = _TALLY.set(tally := Counter[str]())
    try:
        yield
    finally:
        _TALLY.reset(token)
    warn_unfamiliar(tally)
