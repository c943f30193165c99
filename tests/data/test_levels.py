import datetime

import pandas as pd
import pytest

from shrinkboost.data.levels import Levels


@pytest.mark.parametrize(
    ("known", "level"),
    [
        ("7", 7),
        ("7", 7.0),
        (7, "7"),
        (7.0, "7"),
        (7, "7.0"),
        ("7.0", 7),
        ("01234", 1234),
        ("1.50", 1.5),
        ("True", True),
        (False, "FALSE"),
        (1, True),
        (False, 0),
        ("é", "é".encode()),
        (pd.Timestamp("2020-01-01"), "2020-01-01"),
        ("2020-01-01 05:00:00", "2020-01-01T05:00"),
        ("2020-01-01", datetime.date(2020, 1, 1)),
    ],
)
def test_a_level_is_found_in_another_type(known, level):
    assert Levels(["other", known]).find([level], -1) == [1]


@pytest.mark.parametrize(
    ("known", "level"),
    [
        (["7"], "007"),
        (["1.1"], "1.10"),
        (["1000"], "1e3"),
        (["a"], "A"),
        (["a"], "tree"),
        (["a"], ""),
        (["07", "007", "0007"], 7),
        ([2**60], 2**60 + 1),
    ],
)
def test_a_different_or_ambiguous_level_is_not(known, level):
    assert Levels(known).find([level], -1) == [-1]


def test_the_exact_name_comes_first():
    assert Levels(["07", "7", "true", "1"]).find([7, "07", True, 1], -1) == [1, 0, 2, 3]
