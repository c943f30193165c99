"""From what the user passed to checked examples."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.examples import Examples, Given, Task, warn_of_extreme_weight
from shrinkboost.data.table import as_table
from shrinkboost.errors import SettingError, warn
from shrinkboost.losses.target import Target
from shrinkboost.settings.common import CommonSettings
from shrinkboost.shards.protocol import Objective
from shrinkboost.training.batches import Batches
from shrinkboost.training.source import Part, Source

_FEW_ROWS = 30  # among fewer, any row may hold half the loss


def read_sources(
    settings: CommonSettings, given: Given | Batches, validation: Given | Batches | None, task: Task | None, seed: int
) -> tuple[Source, Source | None]:
    """The training rows and the validation rows. `task` is that of a model that is being carried on."""
    roles, loss = settings.roles(), settings.chosen_loss()
    task = task or given.task(roles, loss)
    source, held_out = Source.of(task, given, roles, seed), None
    if not source.in_memory and source.count >= _FEW_ROWS:  # in memory, `Task.infer` has seen all the weights
        by_part = source.parts.gather(_heaviest_row)
        heaviest, row, _ = max(by_part)
        if heaviest > (others := sum(each[-1] for each in by_part) - heaviest):
            warn_of_extreme_weight(np.array([heaviest, max(others, 0)]), row)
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


def _heaviest_row(part: Part) -> tuple[float, int, float]:
    """Its weight and number, and the weight of all the part's rows."""
    if (weight := part.examples.target.weight) is None or not len(weight):
        return 0.0, 0, 0.0
    return weight.max(), part.examples.row_numbers[weight.argmax()], weight.sum()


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


def validation_rows(y: Any, X_val: Any, y_val: Any, sample_weight_val: Any, sample_weight: Any = None) -> Given | None:
    """Columns that `y` and `sample_weight` name are taken from `X_val` too, unless values are given."""
    if X_val is None:
        if y_val is not None or sample_weight_val is not None:
            raise SettingError("y_val and sample_weight_val need X_val. Pass it too.")
        return None
    table = as_table(X_val)
    return Given.gather(table, *validation_targets(table.names, y, y_val, sample_weight_val, sample_weight))


def validation_targets(names: Any, y: Any, y_val: Any, weight_val: Any, weight: Any) -> tuple[Any, Any]:
    """`y` and the weights for an `X_val` whose columns have these names."""
    if y_val is None and not isinstance(y, str):
        raise SettingError("X_val needs y_val. Pass it too.")
    if weight_val is None and isinstance(weight, str) and weight in names:
        weight_val = weight
    return y if y_val is None else y_val, weight_val


def _worst_row(part: Part, objective: Objective) -> tuple[float, int, float, float]:
    """Its loss, number and target, and the loss of all the part's rows."""
    if not len(examples := part.examples):
        return 0.0, 0, 0.0, 0.0
    loss, chunks = objective.loss, examples.target.chunks()
    by_row = np.concatenate([each.weighted(loss.row_losses(each.y, each.scores(objective.start))) for each in chunks])
    worst = int(by_row.argmax())
    return by_row[worst], examples.row_numbers[worst], examples.target.y[worst], by_row.sum()


def warn_of_extreme_target(source: Source, objective: Objective) -> None:
    if objective.loss.robust or not objective.loss.convex or source.count < _FEW_ROWS:
        return
    by_part = source.parts.gather(_worst_row, objective)
    (worst, row, y, _), total = max(by_part), sum(each[-1] for each in by_part)
    if worst > total / 2 > 0:
        warn(
            f"The target in row {row} is extreme ({y:g}): that one outlier holds {worst / total:.0%} of the loss. "
            "If it is a mistake, correct it. If not, loss='huber', 'absolute_error' or 'quantile' resists it."
        )
