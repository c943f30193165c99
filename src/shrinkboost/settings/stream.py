"""The parameters of streaming linear models."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shrinkboost.data.schema import Key
from shrinkboost.losses.catalogue import REGRESSION_LOSSES
from shrinkboost.settings import rules
from shrinkboost.settings.common import ClassificationSettings, CommonSettings, RegressionSettings
from shrinkboost.settings.rules import AUTO, FLAG, FRACTION, NONE, NOT_NEGATIVE, POSITIVE, Rule, one_of, setting, whole

_COLUMNS = Rule("a list of columns", lambda value: rules.is_list(value) and all(map(rules.is_key, value)), rules.split)


@dataclass(kw_only=True, eq=False, repr=False)
class StreamSettings(CommonSettings):
    learning_rate: float | str = setting("auto", AUTO | POSITIVE, "The size of the steps; auto races eight at once.")
    schedule: str = setting(
        "adaptive",
        one_of("adaptive", "constant", "invscaling"),
        "Steps shrink as each feature's own count of values grows, stay the same, or shrink as all updates go by.",
    )
    power_t: float = setting(0.25, FRACTION, "With invscaling, the rate is divided by the updates to this power.")
    scale: bool = setting(True, FLAG, "Learn each column's centre and scale on the way, and guard against outliers.")
    average: bool = setting(True, FLAG, "Predict with an average of the weights, in which later ones count for more.")
    batch_size: int = setting(1, whole(1, 1 << 20), "Rows whose mean gradient makes one update.")
    alpha: float | str = setting(
        "auto", AUTO | NOT_NEGATIVE, "Strength of the penalty. Auto is 0, or L2 of 1 / rows for a classifier's epochs."
    )
    l1_ratio: float = setting(0.0, FRACTION, "The penalty's share of L1: 0 is L2, 1 is L1, and between is elastic net.")
    fit_intercept: bool = setting(True, FLAG, "Whether the model has an intercept.")
    max_iter: int | str = setting("auto", AUTO | whole(1, 1_000_000), "Epochs; auto stops when held-out loss does.")
    tol: float = setting(1e-3, NOT_NEGATIVE, "Auto stops once doubling the epochs gains less than this share of loss.")
    shuffle: bool = setting(True, FLAG, "Whether a fit shuffles the rows, through disk if they are many.")
    text_features: Sequence[Key] | None = setting(
        None, _COLUMNS | NONE, "Columns to split into words. By default, those that open with varied sentences."
    )
    max_levels: int = setting(10_000, whole(0, 1_000_000), "A column's levels that keep names; later ones are hashed.")
    hash_size: int = setting(1 << 18, whole(2, 1 << 24), "Buckets for each column's hashed levels or words.")
    checkpoint: str | os.PathLike[str] | None = setting(
        None, rules.PATH | NONE, "File that a fit keeps its progress in, and resumes from."
    )
    checkpoint_every: float = setting(1.0, NOT_NEGATIVE, "Seconds between checkpoints, or more if writing one is slow.")

    @property
    def plain(self) -> bool:
        """Whether this is textbook SGD, with none of the extras."""
        extras = self.scale or self.average or self.batch_size > 1 or self.penalties[0]
        return not (extras or self.learning_rate == "auto" or self.schedule == "adaptive")

    @property
    def read_as_text(self) -> list[Key]:
        return [*self.roles().categorical, *(() if self.text_features is None else self.text_features)]

    @property
    def penalties(self) -> tuple[float, float]:
        """L1 and L2, beside each row's loss."""
        alpha = 0.0 if self.alpha == "auto" else float(self.alpha)
        return alpha * float(self.l1_ratio), alpha * (1 - float(self.l1_ratio))

    @property
    def decay(self) -> float:
        return float(self.power_t) if self.schedule == "invscaling" else 0.0


@dataclass(kw_only=True, eq=False, repr=False)
class StreamRegressorSettings(StreamSettings, RegressionSettings):
    loss: Any = setting("squared_error", one_of(*REGRESSION_LOSSES), "What the fit minimises.")


@dataclass(kw_only=True, eq=False, repr=False)
class StreamClassifierSettings(StreamSettings, ClassificationSettings):
    loss: Any = setting("log_loss", one_of("log_loss", "hinge"), "What the fit minimises.")
