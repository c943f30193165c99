"""What a boosted fit warns of or refuses before its first round, once it has all its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import UNSEEN
from shrinkboost.data.suspicions import FEW_ROWS, warn_of_extreme_weight
from shrinkboost.errors import DataError, counted, warn
from shrinkboost.settings.boost import in_bytes
from shrinkboost.shards.protocol import Objective
from shrinkboost.training import spill
from shrinkboost.training.source import Part, Source

_FEW_TARGETS = 30  # among fewer, any row may hold half the loss
_BYTES_A_CELL = 2  # its code, and a copy by row or in a fold


def _heaviest_row(part: Part) -> tuple[float, int, float]:
    """Its weight and number, and the weight of all the part's rows."""
    if (weight := part.examples.target.weight) is None or not len(weight):
        return 0.0, 0, 0.0
    return weight.max(), part.examples.row_numbers[weight.argmax()], weight.sum()


def warn_of_heavy_row(source: Source) -> None:
    if source.in_memory or source.count < FEW_ROWS:  # in memory, `Task.infer` has seen all the weights
        return
    by_part = source.parts.gather(_heaviest_row)
    heaviest, row, _ = max(by_part)
    if heaviest > (others := sum(each[-1] for each in by_part) - heaviest):
        warn_of_extreme_weight(np.array([heaviest, max(others, 0)]), row)


def _worst_row(part: Part, objective: Objective) -> tuple[float, int, float, float]:
    """Its loss, number and target, and the loss of all the part's rows."""
    if not len(examples := part.examples):
        return 0.0, 0, 0.0, 0.0
    loss, chunks = objective.loss, examples.target.chunks()
    by_row = np.concatenate([each.weighted(loss.row_losses(each.y, each.scores(objective.start))) for each in chunks])
    worst = int(by_row.argmax())
    return by_row[worst], examples.row_numbers[worst], examples.target.y[worst], by_row.sum()


def warn_of_extreme_target(source: Source, objective: Objective) -> None:
    if objective.loss.robust or not objective.loss.convex or source.count < _FEW_TARGETS:
        return
    by_part = source.parts.gather(_worst_row, objective)
    (worst, row, y, _), total = max(by_part), sum(each[-1] for each in by_part)
    if worst > total / 2 > 0:
        warn(
            f"The target in row {row} is extreme ({y:g}): that one outlier holds {worst / total:.0%} of the loss. "
            "If it is a mistake, correct it. If not, loss='huber', 'absolute_error' or 'quantile' resists it."
        )


def _unseen_rows(part: Part, categories: Sequence[int]) -> NDArray:
    return np.array([np.count_nonzero(part.examples.cells.column(index) == UNSEEN) for index in categories], np.int64)


def warn_of_new_levels(source: Source) -> None:
    """For a warm start."""
    schema = source.task.schema
    found = zip(schema.categories, source.parts.total(_unseen_rows, schema.categories).tolist(), strict=True)
    if notes := [f"column {schema.columns[index].name!r} in {counted(rows, 'row')}" for index, rows in found if rows]:
        warn(
            f"A warm start keeps the first fit's levels, so new ones are pooled as one: {'; '.join(notes)}. "
            "Set warm_start=False to tell them apart."
        )


def refuse_too_wide(source: Source, memory_limit: Any) -> None:
    """Each column that is not all 0 in the sample is binned, however sparse it is."""
    if not (source.in_memory and source.at_hand.cells.sparse):
        return
    matrix, memory = source.at_hand.cells.matrix, max(2 * spill.default_limit(), in_bytes(memory_limit))
    if _BYTES_A_CELL * source.count * min(matrix.shape[1], matrix.nnz) <= memory:
        return
    sample, filled = matrix[source.sample], np.zeros(matrix.shape[1], bool)
    filled[sample.indices[sample.data != 0]] = True
    if (needed := _BYTES_A_CELL * source.count * (columns := np.count_nonzero(filled))) > memory:
        raise DataError(
            f"Boosting {source.count:,} rows of {columns:,} non-empty columns takes about {needed / 1e9:,.1f} GB, "
            f"however sparse they are, and there are {memory / 1e9:,.1f} GB. Drop the rarest columns, or use "
            "StreamRegressor or StreamClassifier, which keep them sparse. To try anyway, set memory_limit that high."
        )
