import zlib

import numpy as np

from shrinkboost.data.cells import BLANK, FIRST_LEVEL
from shrinkboost.data.hashing import hashed_cells
from shrinkboost.data.values import Labels


def bucket(text):
    """Saved models rest on this very function."""
    return (zlib.crc32(text.encode(errors="surrogatepass")) * 0x9E3779B97F4A7C15 >> 32 & 0xFFFFFFFF) % 1000


def rows(matrix):
    assert set(matrix.data) == {1}
    return [row.tolist() for row in np.split(matrix.indices, matrix.indptr[1:-1])]


def test_levels_are_named_or_hashed():
    labels = Labels(np.array([5, 1, -1, 2, 3, 4, 1]), ["unused", "known", 7.0, "", "é\ud800", "new"])
    new, seven, odd = (FIRST_LEVEL + 1 + bucket(text) for text in ("new", "7", "é\ud800"))
    found = hashed_cells(labels, {"known": FIRST_LEVEL}, 1000, words=False)
    assert rows(found) == [[new], [FIRST_LEVEL], [BLANK], [seven], [BLANK], [odd], [FIRST_LEVEL]]


def test_each_distinct_word_counts_once():
    found = hashed_cells(Labels(np.array([1, -1, 0]), ["...", "Late, LATE again"]), {}, 1000, words=True)
    assert rows(found) == [sorted(FIRST_LEVEL + bucket(word) for word in ("late", "again")), [BLANK], []]
