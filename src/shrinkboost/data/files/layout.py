"""Where the table lies in delimited text: its separator, the lines above it, and its header."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from shrinkboost.data.files import dates, words
from shrinkboost.data.files.options import Options
from shrinkboost.data.names import folded
from shrinkboost.data.values import TRUTHS

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}  # the first wins a tie
_ROWS = 200  # that are looked at
_TITLE_ROWS = 50
_CELLS = 20_000  # that are tested for being numbers
_FILLER = ",; "
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)


class _Row(NamedTuple):
    cells: list[str]
    line: int  # how many lines lie above it
    next_line: int

    @property
    def width(self) -> int:
        """Up to its last cell that is not empty."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1].strip(_FILLER)), 0)


@dataclass(frozen=True)
class Layout:
    separator: str
    quotes: bool
    header: bool
    names: tuple[str, ...]  # empty where a column has none
    title_lines: int
    lines_above_rows: int
    fewest: int  # cells that a row must have


def _rows(text: str, separator: str, quotes: bool, skip: int) -> list[_Row]:
    lines = itertools.islice(io.StringIO(text, newline=""), skip, None)
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader, rows, line = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True), [], skip
    seen = 0
    try:
        for cells in reader:
            row = _Row([words.tidy(cell) for cell in cells], line, line := skip + reader.line_num)
            rows += [row] * bool(row.width)
            if len(rows) == _ROWS or (seen := seen + len(cells)) > max(2 * _CELLS, 20 * len(cells)):
                break
    except csv.Error:  # a cell too long for this module; the rows before it must do
        pass
    return rows


def _agreement(text: str, separator: str, skip: int) -> float:
    """The share of rows that this separator cuts into the same number of cells."""
    rows = _rows(text, separator, separator != "\t", skip) if separator in text else []
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    share = max(widths.values()) / len(rows) if widths else 0
    if separator == " ":  # prose has spaces too
        return 0.6 * (share == 1 and all(map(_is_value, rows[-1].cells[-1:] if rows[-1].width < 3 else ["0"])))
    return share


def _quotes_pair_up(text: str, whole: bool) -> bool:
    """Many writers of tab-separated text give quotes no meaning."""
    try:
        for _ in csv.reader(io.StringIO(text, newline=""), delimiter="\t", strict=True):
            pass
    except csv.Error as error:
        return "expected after" not in str(error) and not (whole and "end of data" in str(error))
    return True


def _is_value(cell: str) -> bool:
    """Whether it is a number, a date or a truth, and so unlike a name."""
    return any(words.number(cell, mark) for mark in ".,") or cell.lower() in TRUTHS or dates.looks_like_one(cell)


def _counts_up(cells: list[str]) -> bool:
    """Whether names are numbered, as in 0, 1, 2 or 2019, 2020, 2021."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 6]
    usual = len(numbers) > 1 and (
        numbers[0] == 0 or 1900 <= numbers[0] < 2100 or (numbers[0] == 1 and len(numbers) > 3)
    )
    return usual and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _is_header(first: _Row, below: list[_Row]) -> bool:
    """Names are words above numbers or dates. Above text alone, they are words that do not come again."""
    below, typed, recurs = below[: max(3, _CELLS // len(first.cells))], False, False
    others = [row for row in below if row.cells != first.cells]  # files joined end to end repeat their header
    below = others if any(_is_value(cell) for row in others[:1] for cell in row.cells) else below
    for i, name in enumerate(first.cells):
        column = [row.cells[i] for row in below if i < len(row.cells) and not words.is_blank(row.cells[i])]
        recurs |= name in column
        if 2 * sum(map(_is_value, column[:20])) > len(column[:20]):
            if not (_is_value(name) or words.is_blank(name) or name in column):
                return True
            typed = True
    if typed or not below:
        numbered = bool(below) and _counts_up(first.cells) and not any(_counts_up(row.cells) for row in below)
        return numbered if any(map(_is_value, first.cells)) else not below
    return not recurs


def _first_row(rows: list[_Row], known: Collection[str]) -> int:
    """The table's first row: of those above the first numbers, the fullest."""
    best, most, width = 0, 0, max(row.width for row in rows[-10:])
    for i, row in enumerate(rows[:_TITLE_ROWS]):
        filled = {cell for cell in row.cells if cell.strip(_FILLER)}
        if known and 2 * len({folded(cell) for cell in filled}.intersection(known)) > len(known):
            return i
        comment = row.cells[0].startswith("#") and len(row.cells) != len(rows[-1].cells)
        wide = len(filled) > 2 or len(filled) >= width
        if most and wide and not comment and not _is_header(row, rows[i + 1 :]):
            break
        if (count := 0 if comment else len(filled) + (not row.cells[0] and len(filled) > 1)) > most:
            best, most = i, count
        if not comment and (most >= width or (wide and not _is_header(row, rows[i + 1 :]))):
            break
    return best


def ends_in_totals(text: str, layout: Layout) -> str:
    """The label of the last of these lines, if it is one such as Total above a number that could be a sum."""
    *above, last = [row.cells for row in _rows(text, layout.separator, layout.quotes, 0)] or [[]]
    label = next(filter(None, last), "")
    if not _TOTAL.fullmatch(label) or any(label in cells for cells in above):
        return ""
    for mark, (i, cell) in itertools.product(".,", enumerate(last)):
        parts = [found.value for cells in above if i < len(cells) and (found := words.number(cells[i], mark))]
        if len(parts) > 1 and (total := words.number(cell, mark)) and abs(total.value) >= 0.99 * abs(sum(parts)) > 0:
            return label
    return ""


def find_layout(text: str, whole: bool, options: Options, known: Collection[str]) -> Layout | None:
    """`text` is the file's first lines, or the `whole` of it. `known` are names, folded, that it should have."""
    skip, separator = options.skip_lines or 0, options.separator
    if not skip and text.lower().startswith("sep=") and text[5:6] in "\r\n" and text[4] in SEPARATORS:
        skip, separator = 1, separator or text[4]
    if separator is None:
        shares = {each: _agreement(text, each, skip) for each in SEPARATORS}
        separator = max(shares, key=shares.__getitem__) if max(shares.values()) >= 0.25 else ","
    quotes = options.quotes
    if quotes is None:
        quotes = separator != "\t" or '"' not in text or _quotes_pair_up(text, whole)
    if not (rows := _rows(text, separator, quotes, skip)):
        return None
    first, *below = rows[_first_row(rows, known) if options.skip_lines is None else 0 :]
    header = options.header
    if header is None:
        header = any(folded(cell) in known for cell in first.cells if not _is_value(cell)) or _is_header(first, below)
    usual = Counter(len(row.cells) for row in below or [first]).most_common(1)[0][0]
    filled = max((row.width for row in below), default=0)
    width = max(first.width, min(len(first.cells), filled)) if header else usual
    names = tuple(cell if cell.strip(_FILLER) else "" for cell in first.cells[:width]) if header else ("",) * width
    fewest = 1 if options.fill_short_rows else min(filled, width) or width
    return Layout(separator, quotes, header, names, first.line, first.next_line if header else first.line, fewest)
