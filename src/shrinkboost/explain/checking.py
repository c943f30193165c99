"""From held-out rows and their scores to `Checks`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import BLANK, UNSEEN
from shrinkboost.data.examples import Examples, Task
from shrinkboost.data.values import level_name
from shrinkboost.errors import ShrinkboostError
from shrinkboost.explain.bands import OTHERS_LABEL, band_of, divide, plain_columns
from shrinkboost.losses import links
from shrinkboost.losses.classification import Logistic, Softmax
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.regression import Quantile, SquaredError, Tweedie
from shrinkboost.losses.target import Statistics, Target
from shrinkboost.model.base import Model
from shrinkboost.model.checks import LORENZ_GRID, ROC_GRID, Checks, Classes, Curves, Groups, Losses

_MOST_CLASSES = 40  # the rest are pooled
_SURE = np.r_[np.arange(1, 10) / 10, 0.95, 0.99]  # not deciles, which for the likeliest class may all be near 1
_SURE_LABELS = [f"\N{LESS-THAN OR EQUAL TO} {end:.0%}" for end in (*_SURE, 1)]


@dataclass(frozen=True)
class _Outcomes:
    """By row, already weighted. `modelled` is the variance that the loss implies, and `squares` the one seen."""

    weight: NDArray
    actual: NDArray
    expected: NDArray
    squares: NDArray
    modelled: NDArray | None
    tariff: NDArray | None

    @classmethod
    def of(cls, loss: Loss, weight: NDArray, y: NDArray, mean: NDArray, tariff: NDArray | None) -> _Outcomes:
        actual, expected = weight * y, weight * mean
        squares, modelled = (actual - expected) ** 2, None
        if loss.link in (links.LOGIT, links.SOFTMAX):
            modelled = expected * (weight - expected)
        elif isinstance(loss, Tweedie):
            modelled = weight * mean**loss.power
            modelled *= squares.sum() / modelled.sum()
        return cls(weight, actual, expected, squares, modelled, None if tariff is None else weight * tariff)

    def grouped(self, groups: NDArray | None, labels: Sequence[str]) -> Groups:
        """The larger variance counts: a group with no claim shows too little, and the loss misses a huge claim."""
        rows = np.array([len(self.weight)]) if groups is None else np.bincount(groups, minlength=len(labels))
        kept = np.flatnonzero(rows)

        def add(line: NDArray) -> NDArray:
            return line.sum(keepdims=True) if groups is None else np.bincount(groups, line, len(labels))[kept]

        variance = add(self.squares) if self.modelled is None else np.maximum(add(self.squares), add(self.modelled))
        sums = add(self.weight), add(self.actual), add(self.expected), variance
        return Groups(
            tuple(labels[i] for i in kept.tolist()),
            rows[kept],
            *sums,
            None if self.tariff is None else add(self.tariff),
        )


class _Ranking:
    """Rows in rising order of a key. Rows that tie are never parted."""

    def __init__(self, key: NDArray) -> None:
        self._key, self._order = key, key.argsort()
        ordered = key[self._order]
        self._ends = np.flatnonzero(np.append(ordered[1:] > ordered[:-1], True))

    def shares(self, amounts: NDArray) -> NDArray:
        """From 0, the share of the amount that lies at or below each distinct key."""
        running = np.append(0, amounts[self._order].cumsum()[self._ends])
        return running / running[-1]

    def deciles(self, outcomes: _Outcomes) -> Groups:
        places = self.shares(outcomes.weight)[1:].searchsorted(np.arange(1, 10) / 10 - 1e-12)
        edges = self._key[self._order[self._ends[places]]]
        return outcomes.grouped(band_of(self._key, edges), [str(tenth) for tenth in range(1, 11)])

    def curve(self, across: NDArray, up: NDArray, grid: NDArray) -> tuple[NDArray, float]:
        x, y = self.shares(across), self.shares(up)
        return np.interp(grid, x, y), float(np.trapezoid(y, x))


def _curves(found: dict[str, tuple[NDArray, float]]) -> Curves:
    heights, areas = (np.array([each[part] for each in found.values()]) for part in range(2))
    return Curves(tuple(found), heights, areas)


def _baseline(loss: Loss, target: Target) -> NDArray | None:
    """The scores of the best constant on these rows, with their offset."""
    if target.y.min() == target.y.max():  # such as no claims at all
        return None
    try:
        return target.scores(loss.best_constant(Statistics(target.add_up)))
    except ShrinkboostError:  # a custom loss that the file did not keep
        return None


def _compare(loss: Loss, examples: Examples, weight: NDArray, scores: NDArray, baseline: NDArray) -> Losses | None:
    """Rows of one group are not independent, so they count as one in the standard error."""
    own, rival = (weight / weight.sum() * loss.row_losses(examples.target.y, each) for each in (scores, baseline))
    if not rival.sum() > 0:
        return None
    gaps = (own - rival * (own.sum() / rival.sum())) / rival.sum()
    if examples.groups is not None:
        gaps = np.bincount(np.unique(examples.groups, return_inverse=True)[1], gaps)
    error = np.sqrt(np.square(gaps).sum() * len(gaps) / (len(gaps) - 1)) if len(gaps) > 1 else 1.0
    return Losses(loss.metric, float(own.sum()), float(rival.sum()), float(error))


def _confusions(y: NDArray, weight: NDArray, chance: NDArray, thresholds: NDArray) -> NDArray:
    """For two classes. A row is called the second at each threshold that its chance is above."""
    places = y * (len(thresholds) + 1) + band_of(chance, thresholds)
    running = np.bincount(places, weight, 2 * len(thresholds) + 2).reshape(2, -1).cumsum(axis=1)
    return np.stack([running[:, :-1].T, (running[:, -1:] - running[:, :-1]).T], axis=2)


def _classes(model: Model, y: NDArray, weight: NDArray, chances: NDArray, calibration: Groups) -> Classes:
    assert model.task.classes is not None
    two, threshold = len(chances) == 2, model.threshold
    totals = np.bincount(y, weight, len(chances))
    shown = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    labels = [level_name(label) for label in model.task.classes[shown]]
    curves = {
        label: _Ranking(-chances[k]).curve(weight * (y != k), weight * (y == k), ROC_GRID)
        for label, k in list(zip(labels, shown, strict=True))[two:]
        if 0 < np.count_nonzero(y == k) < len(y)
    }
    expected = chances[shown] * weight
    sums = totals[shown], expected.sum(axis=1), (expected * (weight - expected)).sum(axis=1)
    rows = np.bincount(y, minlength=len(chances))[shown]
    by_class = Groups(tuple(labels), rows, np.full(len(shown), weight.sum()), *sums)
    if two:
        thresholds = np.union1d(np.arange(101) / 100, threshold)
        counts = _confusions(y, weight, chances[1], thresholds)
        return Classes(tuple(labels), thresholds, counts, threshold, None, _curves(curves), by_class, calibration)
    names, places = (*labels, *[OTHERS_LABEL] * (len(shown) < len(chances))), np.full(len(chances), len(shown))
    places[shown], called = np.arange(len(shown)), chances.argmax(axis=0)
    counts = np.bincount(places[y] * len(names) + places[called], weight, len(names) ** 2).reshape(1, len(names), -1)
    accuracy = float(np.average(called == y, weights=weight))
    return Classes(names, np.array([threshold]), counts, threshold, accuracy, _curves(curves), by_class, calibration)


def central_line(loss: Loss) -> int:
    """Of the lines that the link predicts, the one that stands for the outcome."""
    return 1 if loss.link == links.LOGIT else int(np.abs(loss.parameter_array - 0.5).argmin())


def outcome_name(task: Task) -> str:
    if task.classes is None:
        return "mean outcome" if task.schema.exposure is None else f"outcome per unit of {task.schema.exposure}"
    return "share predicted rightly" if len(task.classes) > 2 else f"share of class {level_name(task.classes[-1])}"


def strange_cells(task: Task, columns: dict[int, NDArray]) -> tuple[dict[str, int], dict[str, int]]:
    """Counts of blanks, and of unseen levels, in the columns that have any."""
    blanks, unseen = {}, {}
    for index, values in columns.items():
        name, category = task.schema.columns[index].name, task.schema.columns[index].kind == "category"
        if count := np.count_nonzero(values == BLANK if category else np.isnan(values)):
            blanks[name] = int(count)
        if category and (count := np.count_nonzero(values == UNSEEN)):
            unseen[name] = int(count)
    return blanks, unseen


def run_checks(
    model: Model, examples: Examples, scores: NDArray, judged_on: str, columns: Sequence[int], most_levels: int
) -> Checks:
    """`scores` include the offset. `columns` are those to check level by level."""
    task, loss, target = model.task, model.task.loss, examples.target
    y, weight = target.y, np.ones(len(target)) if target.weight is None else target.weight
    scores = np.sort(scores, axis=0) if task.classes is None and len(scores) > 1 else scores
    predicted, baseline = loss.link.predict(scores), _baseline(loss, target)
    mean, tariff = predicted[central_line(loss)], None
    if loss.link == links.SOFTMAX:
        y, mean = predicted.argmax(axis=0) == y, predicted.max(axis=0)
    elif target.offset is not None:
        tariff = loss.link.predict(target.scores(0.0) if baseline is None else baseline)
        tariff = tariff[min(central_line(loss), len(tariff) - 1)]
    outcomes, ranking = _Outcomes.of(loss, weight, y, mean, tariff), _Ranking(mean)
    by_decile = ranking.deciles(outcomes)
    lorenz = double_lift = classes = shares_below = None
    if task.classes is None and y.min() >= 0 < y.max():
        rankings = {"model": ranking} | ({} if tariff is None else {"tariff": _Ranking(tariff)})
        lorenz = _curves({name: each.curve(weight, outcomes.actual, LORENZ_GRID) for name, each in rankings.items()})
    if tariff is not None:
        departure = np.round(scores[min(central_line(loss), len(scores) - 1)] - target.offset, 10)
        double_lift = _Ranking(departure).deciles(outcomes)
    if task.classes is not None and len(task.classes) > 1:
        calibration = by_decile if len(predicted) == 2 else outcomes.grouped(band_of(mean, _SURE), _SURE_LABELS)
        classes = _classes(model, target.y.astype(np.intp), weight, predicted, calibration)
    if isinstance(loss, Quantile):
        shares_below = np.array([loss.parameters, np.average(y <= predicted, axis=1, weights=weight)])
    values, schema = plain_columns(examples.cells, columns), task.schema
    by_column = {
        schema.columns[index].name: outcomes.grouped(*divide(schema.columns[index], own, target.weight, most_levels))
        for index, own in values.items()
    }
    return Checks(
        judged_on,
        outcome_name(task),
        "exposure" if schema.exposure else "rows" if target.weight is None else "weight",
        isinstance(loss, SquaredError | Tweedie | Logistic | Softmax),
        outcomes.grouped(None, ["all"]),
        by_decile,
        by_column,
        *strange_cells(task, values | plain_columns(examples.cells, list(examples.cells.columns))),
        None if baseline is None else _compare(loss, examples, weight, scores, baseline),
        lorenz,
        double_lift,
        classes,
        shares_below,
    )
