"""The parameters that boosted and streaming models share."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shrinkboost.data.schema import Key, Roles
from shrinkboost.errors import warn
from shrinkboost.losses.catalogue import REGRESSION_LOSSES, classification_loss, regression_loss
from shrinkboost.losses.custom import CustomLoss
from shrinkboost.losses.loss import Loss
from shrinkboost.settings import rules
from shrinkboost.settings.rules import AUTO, COLUMN, NONE, POSITIVE, Rule, Settings, setting

OWN_LOSS = Rule("a CustomLoss", lambda value: callable(value) or isinstance(value, CustomLoss))
_OPEN_SHARE = rules.number("a number between 0 and 1", lambda value: 0 < value < 1)
_QUANTILES = _OPEN_SHARE | Rule(
    "a rising list of them",
    lambda value: (
        np.ndim(value) == 1 and len(value) and all(map(_OPEN_SHARE.accepts, value)) and all(np.diff(value) > 0)
    ),
    lambda text: [float(part) for part in rules.split(text)],
)
_COLUMNS = Rule(
    "a list of columns' names or positions",
    lambda value: rules.is_list(value) and all(rules.is_key(key) or isinstance(key, np.bool_) for key in value),
    rules.split,
)
_SEED = rules.whole(0) | Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState)) | NONE
_JOBS = Rule("a whole number up to 1,024, not 0", lambda value: rules.whole(-1024, 1024).accepts(value) and value, int)
_CLASS_WEIGHTS = Rule(
    "a mapping of labels to weights from 0 up",
    lambda value: isinstance(value, Mapping) and all(map(rules.NOT_NEGATIVE.accepts, value.values())),
    rules.pairs(float),
)


@dataclass(kw_only=True, eq=False, repr=False)
class CommonSettings(Settings):
    offset: Key | None = setting(None, COLUMN | NONE, "Column added to the score, on the link's scale; not a feature.")
    categorical_features: Sequence[Key] | None = setting(
        None, _COLUMNS | NONE, "Columns of numbers that are categories. Text and category columns always are."
    )
    random_state: Any = setting(0, _SEED, "Seed of all sampling; None draws a new one.")
    n_jobs: int | None = setting(None, _JOBS | NONE, "Threads; by default, one for each core the process may use.")

    def roles(self) -> Roles:
        named: list[Any] = [] if self.categorical_features is None else list(self.categorical_features)
        special = {role: getattr(self, role, None) for role in ("exposure", "offset", "groups", "time")}
        if named and all(isinstance(key, bool | np.bool_) for key in named):
            return Roles(**special, categorical=np.flatnonzero(named).tolist(), mask_length=len(named))
        return Roles(**special, categorical=named)

    def seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(1 << 31))
        return secrets.randbits(31) if self.random_state is None else int(self.random_state)

    def chosen_loss(self) -> Loss | Callable[[int], Loss]:
        """As `Task.infer` takes it."""
        raise NotImplementedError


@dataclass(kw_only=True, eq=False, repr=False)
class RegressionSettings(CommonSettings):
    loss: Any = setting("squared_error", rules.one_of(*REGRESSION_LOSSES) | OWN_LOSS, "What the fit minimises.")
    quantile: float | Sequence[float] = setting(0.5, _QUANTILES, "For quantile loss. A list fits several at once.")
    power: float = setting(
        1.5, rules.number("a number from 1 to 2", lambda value: 1 <= value <= 2), "For Tweedie loss."
    )
    delta: float | str = setting(
        "auto", AUTO | POSITIVE, "Where Huber loss turns linear, in the target's units; auto follows its spread."
    )
    exposure: Key | None = setting(
        None,
        COLUMN | NONE,
        "Column that targets and predictions are totals over, such as years insured; not a feature.",
    )

    def chosen_loss(self) -> Loss:
        for name, own_loss in {"quantile": "quantile", "power": "tweedie", "delta": "huber"}.items():
            if self.loss != own_loss and not np.array_equal(getattr(self, name), getattr(RegressionSettings, name)):
                warn(f"{name} has no effect, since it serves only loss={own_loss!r}. Set that loss, or leave it out.")
        return regression_loss(self.loss, self.quantile, self.power, self.delta)


@dataclass(kw_only=True, eq=False, repr=False)
class ClassificationSettings(CommonSettings):
    loss: Any = setting("log_loss", rules.one_of("log_loss") | OWN_LOSS, "What the fit minimises.")
    class_weight: Any = setting(
        None, rules.one_of("balanced") | _CLASS_WEIGHTS | NONE, "Weights by class. Probabilities then lean with them."
    )
    threshold: float = setting(
        0.5, rules.FRACTION, "Of two classes, the second is predicted when its probability is above this."
    )

    def chosen_loss(self) -> Callable[[int], Loss]:
        return partial(classification_loss, self.loss)
