"""Class weights for a stream, whose classes are not all known at its start."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.examples import Task
from shrinkboost.data.values import level_name
from shrinkboost.errors import SettingError
from shrinkboost.losses.target import Target
from shrinkboost.settings.stream import StreamSettings
from shrinkboost.sgd.batch import Batch


def class_totals(batch: Batch) -> dict[str, Any]:
    if batch.classes is None:
        return {}
    totals = np.bincount(batch.target.y.astype(np.intp), batch.target.weight, len(batch.classes))
    return dict(zip(map(level_name, batch.classes), totals.tolist(), strict=True))


def class_factors(settings: StreamSettings, task: Task, totals: Mapping[str, float] | None = None) -> NDArray | None:
    """`totals` are of all the rows. Without them more rows may come, so a label that is no class yet may become one."""
    if (class_weight := getattr(settings, "class_weight", None)) is None or task.classes is None:
        return None
    names = list(map(level_name, task.classes))
    if totals is None:
        if isinstance(class_weight, str):
            raise SettingError("class_weight='balanced' needs all rows at once. Use fit, or give each class's weight.")
        by_name = {level_name(label): factor for label, factor in class_weight.items()}
        return np.array([by_name.get(name, 1.0) for name in names], np.float64)
    weights = np.array([totals[name] for name in names], np.float64)
    factors = task.class_weights(class_weight, Target(np.arange(len(names), dtype=np.float64), weights))
    if not factors.any():
        raise SettingError("class_weight gives every row zero weight. Give some class more.")
    return factors


def weigh_classes(batch: Batch, factors: NDArray | None) -> Batch:
    if factors is None:
        return batch
    weight = batch.target.weighted(factors[batch.target.y.astype(np.intp)])
    batch = replace(batch, target=replace(batch.target, weight=weight))
    return batch if weight.all() else batch.take(np.flatnonzero(weight))
