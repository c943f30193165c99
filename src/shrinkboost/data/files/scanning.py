"""One pass over delimited text: plain numbers become floats, and every other cell a code for its text.

Python then needs to understand each distinct text only once.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.files.decimals import FORMS, NO_NUMBER, plain_number
from shrinkboost.data.files.shapes import Texts
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.pointers import Pointer, at

DONE, OPEN_QUOTE, STRAY_QUOTE, SHORT_ROW, LONG_ROW = range(5)  # why a scan ended
UNREAD, TEXT = -1, 0  # a column's mode is one of these, or a bit for each form of number that it accepts
_LF, _CR, _SPACE, _QUOTE, _COMMA, _SEMICOLON = b'\n\r ",;'
_NO_QUOTE = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_COLUMN, _CODE, _FIRST, _LENGTH, _COUNT, _ENTRY = range(6)  # the fields of a distinct text's entry, and its size
_KNOWN, _BARE_ROWS = range(2)  # tallies: entries, and rows of separators alone
_FORM_COUNT = len(FORMS)


class Dialect(NamedTuple):
    separator: str
    quotes: bool
    fewest: int  # cells that a row must have


@inlined
def _past_filler(data: Pointer, position: int, separator: int, quote: int) -> tuple[int, bool]:
    """Past the spaces, separators and empty quotes with which spreadsheets pad rows; and if the line ends there."""
    while True:
        byte = data[position]
        if byte == quote and data[position + 1] == quote:
            position += 1
        elif not ((byte == separator) | (byte == _SPACE) | (byte == _COMMA) | (byte == _SEMICOLON)):
            return position, (byte == _LF) | (byte == _CR)
        position += 1


@inlined
def _cell_end(data: Pointer, position: int, size: int, separator: int, quoted: bool) -> tuple[int, int, int]:
    """Where the text ends, where the cell does, and the line breaks within. An open quote runs to `size`."""
    last, breaks = position, 0
    if quoted:
        while last < size and (data[last] != _QUOTE or data[last + 1] == _QUOTE):
            breaks, last = breaks + (data[last] == _LF), last + 1 + (data[last] == _QUOTE)
        end = min(last + 1, size)
        while end < size and data[end] == _SPACE != separator:
            end += 1
    else:
        while not ((data[last] == separator) | (data[last] == _LF) | (data[last] == _CR)):
            last += 1
        end = last
    while position < last and data[last - 1] == _SPACE:
        last -= 1
    return last, end, breaks


@inlined
def _entry(data: Pointer, first: int, length: int, column: int, slots: NDArray, entries: Pointer, new: int) -> Pointer:
    """The entry of a column's text. If it has none, entry `new` becomes its own, with a count of 0."""
    mixed = np.uint64(column + 1) * _MIXER
    for i in range(first, first + length):
        mixed = (mixed ^ np.uint64(data[i])) * _MIXER
    slot: Any = np.int64(mixed >> np.uint64(32))
    while True:
        slot = (slot + 1) & (len(slots) - 1)
        known = at(slots, slot)[0]
        if not known:
            break
        entry, same = at(entries, (known - 1) * _ENTRY), 0
        if entry[_COLUMN] == column and entry[_LENGTH] == length:
            while same < length and data[entry[_FIRST] + same] == data[first + same]:
                same += 1
            if same == length:
                return entry
    entry, at(slots, slot)[0] = at(entries, new * _ENTRY), new + 1
    entry[_COLUMN], entry[_FIRST], entry[_LENGTH], entry[_COUNT] = column, first, length, 0
    return entry


@inlined
def _scan_row(
    data: Pointer, position: int, size: int, separator: int, quote: int, modes: NDArray, row: int, room: int, out: Any
) -> tuple[int, int, int]:
    """Where its last cell ends, the count of cells, and the line breaks within them."""
    numbers, codes, forms, slots, entries, tallies = out
    column = breaks = 0
    while True:
        while data[position] == _SPACE:
            position += 1
        mode, quoted, own_forms = at(modes, column)[0], data[position] == quote, at(forms, column * _FORM_COUNT)
        value, form, first = np.nan, NO_NUMBER, position + quoted
        number_end = first
        if mode > TEXT:
            value, form, number_end = plain_number(data, first, quoted | (separator != _COMMA))
        last, position, within = _cell_end(data, number_end, size, separator, quoted)
        if mode > TEXT and last == number_end and mode >> form & 1:
            numbers[column * room + row], own_forms[form] = value, own_forms[form] + 1
        elif mode != UNREAD:
            if mode > TEXT:
                numbers[column * room + row] = np.nan
            if last > first:
                entry = _entry(data, first, last - first, column, slots, entries, tallies[_KNOWN])
                if not entry[_COUNT]:
                    entry[_CODE] = own_forms[NO_NUMBER] = own_forms[NO_NUMBER] + 1
                    tallies[_KNOWN] += 1
                codes[column * room + row], entry[_COUNT] = entry[_CODE], entry[_COUNT] + 1
        column, breaks = column + 1, breaks + within
        if position == size or data[position] != separator or column == len(modes):
            return position, column, breaks
        position += 1


@kernel
def _scan(
    block: NDArray, separator: int, quote: int, fewest: int, modes: NDArray, lines: NDArray, arrays: Any
) -> tuple[int, int, int, int, int]:
    """The status, the rows, lines and bytes that were scanned, and the cells of a row at fault."""
    data, size, width, room = at(block, 0), len(block), len(modes), len(lines)
    numbers, codes, forms, slots, entries, tallies = arrays
    out = at(numbers, 0), at(codes, 0), at(forms, 0), slots, at(entries, 0), at(tallies, 0)
    start = row = line = 0
    while start < size:
        end, ended = _past_filler(data, start, separator, quote if width > 1 else _NO_QUOTE)
        if ended:
            out[-1][_BARE_ROWS] += (width == 1) | ((data[start] == separator) & (end - start >= width - 1))
        else:
            last, cells, breaks = _scan_row(data, start, size, separator, quote, modes, row, room, out)
            if last == size:
                return OPEN_QUOTE, row, line, start, cells
            end, ended = _past_filler(data, last, separator, quote)
            if not ended or (end > last and data[last] != separator):
                return LONG_ROW if data[last] == separator else STRAY_QUOTE, row, line, start, cells
            if cells < fewest:
                return SHORT_ROW, row, line, start, cells
            while cells < width:
                out[0][cells * room + row], cells = np.nan, cells + 1
            at(lines, row)[0], row, line = line, row + 1, line + breaks
        start, line = end + 1 + (data[end] == _CR and data[end + 1] == _LF), line + 1
    return DONE, row, line, size, 0


@kernel
def _pack(block: NDArray, quote: int, entries: NDArray, order: NDArray, packed: NDArray, ends: NDArray) -> None:
    """Copy the entries' texts in this order, each with a NUL after it, undoing doubled quotes."""
    data, out, used = at(block, 0), at(packed, 0), 0
    for place in range(len(order)):
        entry = at(entries, at(order, place)[0] * _ENTRY)
        first, last = np.int64(entry[_FIRST]), entry[_FIRST] + entry[_LENGTH]
        quoted = first > 0 and data[first - 1] == quote
        while first < last:
            out[used] = data[first] if data[first] else _SPACE
            used, first = used + 1, first + 1 + (quoted & (data[first] == _QUOTE))
        out[used], used = 0, used + 1
        at(ends, place + 1)[0] = used


class Scanned(NamedTuple):
    """One column of a block. A cell's code is its place in `texts` plus one, or 0 if it is a number or empty."""

    numbers: NDArray
    codes: NDArray
    texts: Texts
    counts: NDArray  # of each text
    forms: NDArray  # how many numbers have each form; under NO_NUMBER, the count of texts


@dataclass
class Scan:
    """The rows up to byte `end`, which took `line_count` lines. Unless all is DONE, the row there is at fault."""

    status: int
    end: int
    line_count: int
    cells_found: int
    faulty_line: str  # its start
    lines: NDArray  # where each row starts, from 0
    bare_rows: int  # of separators alone
    columns: dict[int, Scanned]


def scan(block: bytes, dialect: Dialect, modes: NDArray) -> Scan:
    """`block` is UTF-8, and ends in a line feed. The buffers fit the worst case, and cost only where touched."""
    data, width = np.frombuffer(block, np.uint8), len(modes)
    breaks = np.count_nonzero(data == _LF) + (np.count_nonzero(data == _CR) if b"\r" in block else 0)
    room = min(int(breaks), len(data) // max(dialect.fewest, 2)) + 1
    most_texts = min(room * width, len(data) // 2) + 1
    numbers, codes, lines = np.empty((width, room)), np.zeros((width, room), np.int32), np.empty(room, np.int64)
    forms, slots = np.zeros((width, _FORM_COUNT), np.int64), np.zeros(2 << most_texts.bit_length(), np.int32)
    entries, tallies = np.empty((most_texts, _ENTRY), np.int32), np.zeros(2, np.int64)
    quote, arrays = _QUOTE if dialect.quotes else _NO_QUOTE, (numbers, codes, forms, slots, entries, tallies)
    status, rows, line_count, end, cells_found = _scan(
        data, ord(dialect.separator), quote, dialect.fewest, modes, lines, arrays
    )
    order = np.argsort(entries[: tallies[_KNOWN], _COLUMN], kind="stable")
    packed, ends = np.empty(len(data) + 1, np.uint8), np.zeros(len(order) + 1, np.int64)
    _pack(data, quote, entries, order, packed, ends)
    counts, bounds = entries[order, _COUNT], np.append(0, forms[:, NO_NUMBER].cumsum())
    columns, ends, bounds = {}, ends[bounds].tolist(), bounds.tolist()
    for i in np.flatnonzero(modes != UNREAD).tolist():
        texts = Texts(packed[ends[i] : ends[i + 1]].tobytes(), bounds[i + 1] - bounds[i])
        columns[i] = Scanned(numbers[i, :rows], codes[i, :rows], texts, counts[bounds[i] : bounds[i + 1]], forms[i])
    faulty_line = (block[end : end + 40].splitlines() or [b""])[0].decode(errors="ignore")
    return Scan(status, end, line_count, cells_found, faulty_line, lines[:rows], int(tallies[_BARE_ROWS]), columns)
