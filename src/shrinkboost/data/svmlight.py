"""Files in svmlight's format: on each line a label, then `column:value` pairs. A column's number is its position."""

import math
import os
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.files.decimals import plain_number
from shrinkboost.data.files.inputs import Input, Scratch, expand
from shrinkboost.data.values import EXACT_INTEGERS
from shrinkboost.errors import DataError
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.lanes import count_true, load
from shrinkboost.machine.pointers import Pointer, at

MAX_COLUMNS = 1 << 26
_NAME = re.compile(r"\.(svm|svmlight|libsvm)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_WORD = re.compile(rb"[^\0- ]{0,400}")
_BLOCK, _LONGEST_LINE = 4 << 20, 1 << 28  # bytes
_NEWLINE, _SPACE, _HASH, _ZERO, _COLON, _Q, _I, _D = b"\n #0:qid"


def is_svmlight(path: Any) -> bool:
    return isinstance(path, str | os.PathLike) and bool(_NAME.search(os.fspath(path)))


@inlined
def _word_end(text: Pointer, i: int) -> int:
    while text[i] > _SPACE:
        i += 1
    return i


@kernel
def _count(block: NDArray) -> tuple[int, int]:
    """The most lines and pairs that the block can hold."""
    text, lines, pairs = at(block, 0), 0, 0
    for i in range(0, len(block) - 63, 64):
        run = load(text, i, 64)
        lines, pairs = lines + count_true(run == _NEWLINE), pairs + count_true(run == _COLON)
    return lines + len(block) % 64, pairs + len(block) % 64


@kernel
def _parse(block: NDArray, numbers: NDArray, starts: NDArray, columns: NDArray, left: NDArray) -> tuple[int, int, int]:
    """`numbers` has room for the values, then the labels. The block ends with a newline.

    A number that is not plain is left to Python: `left` gets its place in `numbers`, its place in the block, and its
    row. Returns the counts of rows and of such numbers, and the place of the first malformed pair or -1.
    """
    text, to_numbers, to_columns = at(block, 0), at(numbers, 0), at(columns, 0)
    i, rows, entries, unusual, labelled = 0, 0, 0, 0, False
    while i < len(block):
        if text[i] <= _SPACE:
            if text[i] == _NEWLINE:
                rows, labelled = rows + labelled, False
                starts[rows] = entries
            i += 1
            continue
        if text[i] == _HASH:
            while text[i] != _NEWLINE:
                i += 1
            continue
        place = len(columns) + rows
        if labelled:
            first, column = i, 0
            while np.uint8(text[i] - _ZERO) < 10 and column < MAX_COLUMNS:
                column, i = column * 10 + int(text[i] - _ZERO), i + 1
            if i == first and text[i] == _Q and text[i + 1] == _I and text[i + 2] == _D:
                i = _word_end(text, i)
                continue
            if i == first or text[i] != _COLON or column >= MAX_COLUMNS:
                return rows, unusual, first
            to_columns[entries], place, entries, i = column, entries, entries + 1, i + 1
        to_numbers[place], form, end = plain_number(text, i, False)
        if not form or text[end] > _SPACE:
            left[unusual, 0], left[unusual, 1], left[unusual, 2] = place, i, rows
            unusual, end = unusual + 1, _word_end(text, i)
        i, labelled = end + (text[end] == _SPACE), True
    return rows, unusual, -1


def _parsed(block: bytes) -> tuple[tuple[NDArray, NDArray, NDArray], NDArray, str | None]:
    """A CSR matrix's parts, and the labels. At a fault, the labels of the rows before it, and its text."""
    text = np.frombuffer(block, np.uint8)
    lines, pairs = _count(text)
    numbers, starts, columns = np.empty(pairs + lines), np.zeros(lines + 1, np.int32), np.empty(pairs, np.int32)
    rows, unusual, fault = _parse(text, numbers, starts, columns, left := np.empty((len(numbers), 3), np.int64))
    for place, position, row in left[:unusual].tolist():
        try:
            numbers[place] = float(_WORD.match(block, position)[0])  # type: ignore[index]
        except ValueError:
            numbers[place] = np.nan
        if not math.isfinite(numbers[place]):
            rows, fault = row, position
            break
    shown = None if fault < 0 else _WORD.match(block, fault)[0][:40].decode(errors="replace")  # type: ignore[index]
    return (numbers[: starts[rows]], columns[: starts[rows]], starts[: rows + 1]), numbers[pairs:][:rows], shown


def _blocks(path: str) -> Iterator[bytes]:
    scratch = Scratch()
    for name in expand(path):
        with Input(name, None, scratch).open() as file:
            while block := file.read(_BLOCK):
                if len(rest := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
                    raise DataError(f"{name} has a line of over {_LONGEST_LINE:,} bytes. Is it an svmlight file?")
                yield b"".join([block, rest, b"\n"])


def _in_turn(path: str, threads: int) -> Iterator[tuple]:
    with ThreadPoolExecutor(threads) as pool:
        parsing = deque[Future]()
        for block in _blocks(path):
            parsing.append(pool.submit(_parsed, block))
            if len(parsing) > threads:
                yield parsing.popleft().result()
        yield from (each.result() for each in parsing)


def batches(path: str | os.PathLike[str], width: int = 1, threads: int = 1) -> Iterator[tuple[Any, NDArray]]:
    """CSR matrices and their labels. Each has at least `width` columns, and at least as many as the one before."""
    from scipy.sparse import csr_array

    rows = 0
    for parts, y, fault in _in_turn(os.fspath(path), min(threads, 4)):
        rows += len(y)
        if fault is not None:
            raise DataError(
                f"{path} holds {fault!r} in row {rows}. Each line needs a number as its label, then column:value "
                f"pairs with finite values and columns below {MAX_COLUMNS:,}."
            )
        width = max(width, int(parts[1].max(initial=0)) + 1)
        whole = np.array_equal(y, y.clip(-EXACT_INTEGERS, EXACT_INTEGERS).round())
        yield csr_array(parts, shape=(len(y), width)), y.astype(np.int64) if whole else y


def batches_to_predict(path: str | os.PathLike[str], width: int) -> Iterator[Any]:
    """For a model of so many columns. It has no weight for any later ones, so they are left out."""
    return (matrix if matrix.shape[1] == width else matrix[:, :width] for matrix, _ in batches(path, width))
