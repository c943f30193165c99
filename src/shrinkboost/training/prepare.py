"""From what the user passed to checked examples."""

from dataclasses import replace
from typing import Any

import numpy as np

from shrinkboost.data.examples import Examples, Given, Task
from shrinkboost.data.schema import Roles
from shrinkboost.data.table import as_table
from shrinkboost.errors import SettingError, warn
from shrinkboost.losses.target import Statistics
from shrinkboost.settings.common import CommonSettings
from shrinkboost.shards.protocol import Objective

_FEW_ROWS = 30  # among fewer, any row may hold half the loss


def read_examples(
    settings: CommonSettings, given: Given, validation: Given | None, task: Task | None = None
) -> tuple[Task, Examples, Examples | None]:
    """`task` is that of a model that is being carried on."""
    roles = settings.roles()
    task = task or Task.infer(given, roles, settings.chosen_loss())
    examples, held_out = task.examples(given, roles), None
    if validation is not None:
        validation.require_rows("validate on")
        held_out = task.examples(
            validation, Roles(groups=roles.groups if roles.groups in validation.table.names else None)
        )
    if (class_weight := getattr(settings, "class_weight", None)) is not None:
        factors = task.class_weights(class_weight, examples.target)
        examples, held_out = examples.reweighted(factors), held_out and held_out.reweighted(factors)
        if not len(examples):
            raise SettingError("class_weight gives every row zero weight. Give some class more.")
    return replace(task, loss=task.loss.settled(Statistics(examples.target.add_up))), examples, held_out or None


def in_units_of(held_out: Examples, mean_weight: float) -> Examples:
    """With weights of that mean, since sums over held-out rows are kept in the training rows' units."""
    target = held_out.target
    ratio = mean_weight / Statistics(target.add_up).mean_weight
    if 1e-3 < ratio < 1e3:
        return held_out
    return replace(held_out, target=replace(target, weight=target.weighted(np.full(len(target), ratio))))


def validation_rows(y: Any, X_val: Any, y_val: Any, sample_weight_val: Any, sample_weight: Any = None) -> Given | None:
    """Columns that `y` and `sample_weight` name are taken from `X_val` too, unless values are given."""
    if X_val is None:
        if y_val is not None or sample_weight_val is not None:
            raise SettingError("y_val and sample_weight_val need X_val. Pass it too.")
        return None
    if y_val is None and not isinstance(y, str):
        raise SettingError("X_val needs y_val. Pass it too.")
    table = as_table(X_val)
    if sample_weight_val is None and isinstance(sample_weight, str) and sample_weight in table.names:
        sample_weight_val = sample_weight
    return Given.gather(table, y if y_val is None else y_val, sample_weight_val)


def warn_of_extreme_target(examples: Examples, objective: Objective) -> None:
    loss = objective.loss
    if loss.robust or not loss.convex or len(examples) < _FEW_ROWS:
        return
    chunks = examples.target.chunks()
    by_row = np.concatenate([part.weighted(loss.row_losses(part.y, part.scores(objective.start))) for part in chunks])
    worst = int(by_row.argmax())
    if by_row[worst] > by_row.sum() / 2 > 0:
        warn(
            f"The target in row {examples.row_numbers[worst]} is extreme ({examples.target.y[worst]:g}): that one "
            f"outlier holds {by_row[worst] / by_row.sum():.0%} of the loss. If it is a mistake, correct it. If not, "
            "loss='huber', 'absolute_error' or 'quantile' resists it."
        )
