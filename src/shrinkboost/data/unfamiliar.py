"""The one warning about values that a fit never met, however many batches a prediction takes."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from shrinkboost.errors import counted, warn

_TALLY: ContextVar[Counter[str] | None] = ContextVar("unfamiliar", default=None)


def warn_unfamiliar(columns: Sequence[Any], unseen: Mapping[int, Any], blank: Mapping[int, Any]) -> None:
    """The counts of rows with an unseen level, and with a blank where the fit had none, by place in `columns`."""
    kinds = (unseen, "has an unseen level"), (blank, "is blank (missing)")
    _report({f"column {columns[i].name!r} {words}": int(rows) for own, words in kinds for i, rows in own.items()})


def _report(rows_by_problem: Mapping[str, int]) -> None:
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
    _report(tally)
