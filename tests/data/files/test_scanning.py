"""The compiled scanner, against Python's `float` and `csv`."""

import csv
import io
import random

import numpy as np
import pytest
from file_cells import cells, lines
from hypothesis import given, settings
from hypothesis import strategies as st

from shrinkboost.data.files import scanning
from shrinkboost.data.files.scanning import TEXT, Dialect, scan
from shrinkboost.data.files.source import DataFile
from shrinkboost.data.files.survey import ANY_NUMBER

QUICK = settings(max_examples=300, deadline=None, derandomize=True, database=None)


def scanned(texts):
    return scan(lines([[text] for text in texts]).encode(), Dialect(";", True, 1), np.array([ANY_NUMBER])).columns[0]


@pytest.mark.parametrize("spelling", ["{!r}", "{:.18e}", "{:.3f}", "{:+.15G}", "{:.0f}"])
def test_numbers_are_rounded_as_python_rounds_them(spelling):
    random_ = np.random.default_rng(0)
    values = random_.normal(size=50_000) * 10.0 ** random_.integers(-30 if "f" not in spelling else 0, 14, 50_000)
    texts = [spelling.format(value) for value in values.tolist()]
    column = scanned(texts)
    plain = column.codes == 0
    assert plain.mean() > 0.99
    assert np.array_equal(column.numbers[plain], np.array(list(map(float, texts)))[plain])


def test_hard_numbers_are_exact_through_the_reader(read):
    texts = [
        "9007199254740993",
        "9007199254740992.5",
        "4503599627370497.5",
        "1e23",
        "8.5e-320",
        "1.7976931348623157e308",
    ]
    texts += [
        "0." + "0" * 30 + "12",
        "1" * 40,
        "18446744073709551617",
        "9999999999999999999",
        "-0.0",
        "5.",
        ".5",
        "-inf",
    ]
    assert read("x\n" + "\n".join(texts)) == {"x": list(map(float, texts))}


@QUICK
@given(st.lists(st.text("0123456789.+-eE", min_size=1, max_size=8), min_size=1))
def test_whatever_it_takes_for_a_number_python_does_too(texts):
    column = scanned(texts)
    for text, code, number in zip(texts, column.codes, column.numbers, strict=True):
        assert column.texts[code - 1] == text if code else number == float(text)


@pytest.mark.parametrize("seed", range(12))
def test_cells_are_those_of_the_csv_module_wherever_blocks_end(seed, save, tiny_blocks):
    draw = random.Random(seed)
    separator, end = draw.choice(",;\t|"), draw.choice(["\n", "\r\n", "\r"])
    rows = [["".join(draw.choices('ab1é,;\t|"\n ', k=draw.randrange(6))) for _ in "abc"] for _ in range(200)]
    rows = [["x" + row[0] + "x", *(f"<{cell}>" if cell else "" for cell in row[1:])] for row in rows]
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if end == "\r" else draw.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerows([list("abc"), *rows])
    table = DataFile(save(text.getvalue()), separator=separator, header=True, skip_lines=0, n_jobs=1 + seed % 3).table()
    assert [
        [cell or "" for cell in row] for row in zip(*(cells(table.column(i)) for i in range(3)), strict=True)
    ] == rows


@QUICK
@given(st.text('1a.,;" \r\n\0', max_size=40), st.sampled_from(",; "), st.integers(1, 3), st.booleans())
def test_any_bytes_stay_within_the_buffers(text, separator, fewest, quotes):
    block = text.encode() + b"\n"
    found = scan(block, Dialect(separator, quotes, fewest), np.array([ANY_NUMBER, TEXT, ANY_NUMBER]))
    assert (found.end == len(block)) == (found.status == scanning.DONE)
    for column in found.columns.values():
        assert len(column.codes) == len(found.lines)
        assert column.codes.max(initial=0) <= len(column.texts)
