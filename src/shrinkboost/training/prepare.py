"""From what the user passed to checked examples."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.examples import Examples, Given, Task
from shrinkboost.errors import SettingError
from shrinkboost.losses.target import Target
from shrinkboost.settings.common import CommonSettings
from shrinkboost.training.batches import Batches
from shrinkboost.training.cautions import warn_of_heavy_row
from shrinkboost.training.source import Source


def read_sources(
    settings: CommonSettings, given: Given | Batches, validation: Given | Batches | None, task: Task | None, seed: int
) -> tuple[Source, Source | None]:
    """The training rows and the validation rows. `task` is that of a model that is being carried on."""
    roles, loss = settings.roles(), settings.chosen_loss()
    task = task or given.task(roles, loss)
    source, held_out = Source.of(task, given, roles, seed), None
    warn_of_heavy_row(source)
    if validation is not None:
        validation.require_rows("validate on")
        held_out = Source.of(task, validation, task.schema.held_out_roles(roles.groups, validation.names), seed)
    if (class_weight := getattr(settings, "class_weight", None)) is not None:
        factors = _class_factors(source, class_weight)
        source = source.changed(Examples.reweighted, factors)
        held_out = held_out and held_out.changed(Examples.reweighted, factors)
        if not source.count:
            raise SettingError("class_weight gives every row zero weight. Give some class more.")
    task = replace(task, loss=task.loss.settled(source.statistics))
    return replace(source, task=task), held_out if held_out and held_out.count else None


def _class_factors(source: Source, class_weight: Any) -> NDArray:
    assert source.task.classes is not None
    count = len(source.task.classes)
    totals = source.statistics.histogram(lambda part: part.y.astype(np.intp), count)
    return source.task.class_weights(class_weight, Target(np.arange(float(count)), totals.astype(np.float64)))


def in_units_of(held_out: Source, mean_weight: float) -> Source:
    """With weights of that mean, since sums over held-out rows are kept in the training rows' units."""
    ratio = mean_weight / held_out.statistics.mean_weight

    def scaled(examples: Examples) -> Examples:
        target = examples.target
        return replace(examples, target=replace(target, weight=target.weighted(np.full(len(target), ratio))))

    return held_out if 1e-3 < ratio < 1e3 else held_out.changed(scaled)
