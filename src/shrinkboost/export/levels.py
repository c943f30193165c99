"""The texts by which an export knows a category's levels."""

import re
from collections.abc import Iterator

from shrinkboost.data.cells import BLANK, FIRST_LEVEL
from shrinkboost.data.schema import Column

_WHOLE = re.compile(r"-?(0|[1-9][0-9]*)")
_MOMENT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:T([0-9]{2})(:[0-9]{2})?(:[0-9]{2})?)?")
_OTHER_WORDS = {"true": ("True", "1"), "false": ("False", "0"), "inf": ("Infinity",), "-inf": ("-Infinity",)}


def _printed_forms(level: str) -> Iterator[str]:
    """How Python or a database prints the number, truth value or date that has this name."""
    yield from _OTHER_WORDS.get(level, ())
    if _WHOLE.fullmatch(level):
        yield f"{level}.0"
    elif moment := _MOMENT.fullmatch(level):
        day, hour, minute, second = moment.groups()
        for gap in " T":
            yield from (f"{day}{gap}{hour or '00'}{minute or ':00'}{second or ':00'}{zone}" for zone in ("", "+00:00"))


def cells_by_text(column: Column, blanks: tuple[str, ...] = ("",)) -> dict[str, int]:
    """Any other text is an unseen level. A level's own name comes before another's printed form, or a blank's."""
    cells = {level: cell for cell, level in enumerate(column.levels, FIRST_LEVEL)}
    printed = {form: cell for level, cell in cells.items() for form in _printed_forms(level)}
    return dict.fromkeys(blanks, BLANK) | printed | cells
