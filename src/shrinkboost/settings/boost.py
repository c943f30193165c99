"""The parameters of boosted models."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkboost.data.features import MAX_BINS
from shrinkboost.data.schema import Key
from shrinkboost.errors import SettingError
from shrinkboost.model.tree import MAX_DEPTH
from shrinkboost.settings import rules
from shrinkboost.settings.common import ClassificationSettings, CommonSettings, RegressionSettings
from shrinkboost.settings.rules import (
    AUTO,
    COLUMN,
    FLAG,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    Rule,
    one_of,
    setting,
    whole,
)

MAX_ROUNDS = 1_000_000


def in_bytes(size: Any) -> int:
    """A number as it is, or text such as "1GB" or "512 MiB"; 0 for anything else.

    >>> in_bytes("1.5 GB"), in_bytes("2KiB"), in_bytes(1e3), in_bytes("lots")
    (1500000000, 2048, 1000, 0)
    """
    if isinstance(size, str) and (parts := re.fullmatch(r"(\d+\.?\d*(?:E\d\d?)?) *(?:([KMGT])(I?))?B?", size.upper())):
        return int(float(parts[1]) * (1024 if parts[3] else 1000) ** " KMGT".index(parts[2] or " "))
    return int(size) if POSITIVE.accepts(size) else 0


def _are_bounds(value: Any) -> bool:
    return rules.is_list(value) and len(value) == 2 and all(map(rules.is_number, value)) and value[0] == 0 < value[1]


def _are_signs(value: Any) -> bool:
    signs = (
        value.values() if isinstance(value, Mapping) else value if isinstance(value, Sequence | np.ndarray) else [None]
    )
    return all(rules.is_number(sign) and sign in (-1, 0, 1) for sign in signs)


def _are_groups(value: Any) -> bool:
    return rules.is_list(value) and all(rules.is_list(group) and all(map(rules.is_key, group)) for group in value)


_BOUNDS = Rule("a pair (0, most), with most above 0", _are_bounds, lambda text: tuple(map(float, rules.split(text))))
_SIGNS = Rule("a mapping of columns to -1, 0 or 1, or a list with a sign for each", _are_signs, rules.pairs(int))
_GROUPS = Rule("a list of lists of columns", _are_groups, lambda text: [rules.split(part) for part in text.split(";")])
_SIZE = Rule("a number of bytes, or a size such as '1GB'", in_bytes, str)
_SPLITTER = Rule("a scikit-learn splitter", lambda value: hasattr(value, "get_n_splits") or rules.is_list(value))


@dataclass(kw_only=True, eq=False, repr=False)
class BoostSettings(CommonSettings):
    learning_rate: float | str | Callable[[int], float] = setting(
        "auto", AUTO | SHARE | rules.FUNCTION, "Share of each step that is taken, or a function of the round, from 0."
    )
    n_estimators: int | str = setting("auto", AUTO | whole(0, MAX_ROUNDS), "Rounds of boosting.")
    max_estimators: int = setting(10_000, whole(1, MAX_ROUNDS), "The most rounds that an automatic count may reach.")
    n_iter_no_change: int | str = setting(
        "auto", AUTO | whole(1), "Rounds past the best held-out loss before stopping."
    )
    max_depth: int | str = setting("auto", AUTO | whole(1, MAX_DEPTH), "Splits on the way to a leaf, at most.")
    min_samples_leaf: int | str = setting(
        "auto", AUTO | whole(1, 1 << 31), "The smallest leaf, in rows of its parent's average weight and curvature."
    )
    l2_regularization: float | str = setting(
        "auto", AUTO | NOT_NEGATIVE, "Shrinks a leaf as would this many rows of average weight and no gradient."
    )
    subsample: float | str = setting("auto", AUTO | SHARE, "Share of the rows that choose each tree's splits.")
    max_features: float | str = setting("auto", AUTO | SHARE, "Share of the features that each node may split on.")
    splitter: str = setting(
        "auto",
        one_of("auto", "best", "random", "symmetric", "mixed"),
        "Try each feature's best cut, a random one, one cut for a whole level, or the last two in turn.",
    )
    max_bins: int = setting(MAX_BINS, whole(2, MAX_BINS), "Bins for each feature, besides one for blanks.")
    step_bounds: tuple[float, float] = setting((0.0, 2.0), _BOUNDS, "The range of each round's line search.")
    monotone_constraints: Mapping[Key, int] | Sequence[int] | None = setting(
        None, _SIGNS | NONE, "Columns that predictions may only rise (1) or fall (-1) with."
    )
    interaction_constraints: Sequence[Sequence[Key]] | None = setting(
        None, _GROUPS | NONE, "Groups of columns that may meet in one path; the columns left out form one more."
    )
    cv: Any = setting("auto", AUTO | whole(2, 100) | _SPLITTER, "The folds that automatic choices are judged on.")
    groups: Key | None = setting(None, COLUMN | NONE, "Column whose equal values stay in one fold; not a feature.")
    time: Key | None = setting(None, COLUMN | NONE, "Column that orders the folds: each is judged on later rows.")
    refit: bool = setting(False, FLAG, "After choosing, fit one sequence of trees on all rows: a smaller model.")
    time_limit: float | None = setting(None, POSITIVE | NONE, "Seconds that the fit may take.")
    memory_limit: int | str | None = setting(
        None, _SIZE | NONE, "A file that would need more is trained on from disk. By default, half of the memory."
    )
    checkpoint: str | os.PathLike[str] | None = setting(
        None, rules.PATH | NONE, "File that a fit keeps its progress in, and resumes from."
    )
    warm_start: bool = setting(False, FLAG, "Keep the fitted rounds, and add to them until there are n_estimators.")

    def rate_of(self, round_number: int) -> float:
        """The given rate, for a round counted from 0."""
        rate = self.learning_rate(round_number) if callable(self.learning_rate) else self.learning_rate
        if not SHARE.accepts(rate):
            raise SettingError(f"learning_rate must give {SHARE.words}; for round {round_number} it gave {rate!r}.")
        return float(rate)


@dataclass(kw_only=True, eq=False, repr=False)
class BoostRegressorSettings(BoostSettings, RegressionSettings):
    pass


@dataclass(kw_only=True, eq=False, repr=False)
class BoostClassifierSettings(BoostSettings, ClassificationSettings):
    class_trees: str = setting(
        "auto", one_of("auto", "separate", "shared"), "Past two classes: a tree for each class a round, or one for all."
    )
