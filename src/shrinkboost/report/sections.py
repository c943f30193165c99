"""The report's parts: which figures and charts this model gets."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.explain.bands import WeightedRows, plain_columns
from shrinkboost.explain.contributions import by_name
from shrinkboost.explain.dependence import partial_dependence
from shrinkboost.model.base import Model
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.checks import Checks, Classes, Groups, figure
from shrinkboost.model.path import RatePath
from shrinkboost.report import charts
from shrinkboost.report.drawing import HALF, SQUARE, THIRD, as_svg
from shrinkboost.report.style import prepared

_MOST_COLUMNS, _MOST_LINES = 9, 60
# Rows are sampled to keep each kind of work under a second: leaves for contributions, and tree levels for dependence.
_LEAF_VISITS, _LEVEL_VISITS = 150_000_000, 6_000_000


class Tile(NamedTuple):
    label: str
    value: str
    detail: str


class Chart(NamedTuple):
    """`table` holds the figures behind it, as text: the headings, then the lines."""

    title: str
    caption: str
    svg: str
    table: list[list[str]] | None = None


def is_sound(checks: Checks) -> bool:
    """On many rows, a total may be off by more than noise and still by too little to matter."""
    near = np.isclose(checks.total.actual[0], checks.total.expected[0], rtol=0.02, atol=0)
    return checks.beats_baseline and bool(checks.in_balance or near or not checks.predicts_mean)


def tiles(checks: Checks) -> list[Tile]:
    found = []
    if losses := checks.losses:
        name, digits = "Deviance" if losses.metric.endswith("deviance") else "Loss", 1 + (abs(losses.explained) < 0.1)
        detail = f"\N{PLUS-MINUS SIGN} {losses.margin:.{digits}%}, over {checks.rival}"
        found.append(Tile(f"{name} explained", f"{losses.explained:z.{digits}%}", detail))
    if checks.predicts_mean and checks.total.actual[0] > 0 < checks.total.expected[0]:
        total = checks.total.table()[0]
        interval = f"95% interval {total['low']:.3f} to {total['high']:.3f}"
        found.append(Tile("Actual over expected", f"{total['ratio']:.3f}", interval))
    if classes := checks.classes:
        two, commonest = len(classes.names) == 2, classes.totals.actual.max() / checks.total.weight[0]
        if checks.auc is not None:
            found.append(Tile("AUC", f"{checks.auc:.4f}", "0.5 is chance" if two else "mean over the classes"))
        return [*found, Tile("Accuracy", f"{checks.accuracy:.1%}", f"{commonest:.1%} for the commonest class")]
    if checks.lorenz is not None:
        rival = f"{1 - 2 * checks.lorenz.areas[-1]:z.3f}" if checks.double_lift else "0"
        found.append(Tile("Gini", f"{checks.gini:z.3f}", f"{rival} for {checks.rival}"))
    if checks.lift is not None:
        found.append(Tile("Lift", f"{checks.lift:,.1f}\N{MULTIPLICATION SIGN}", "top tenth over bottom tenth"))
    return found


def _table(groups: Groups) -> list[list[str]]:
    lines = [["", "rows", "actual", "expected", "ratio", "95% interval"]]
    for each in groups.heaviest(_MOST_LINES).table():
        totals = [f"{each['rows']:,}", figure(each["actual"]), figure(each["expected"])]
        ratio = [f"{each['ratio']:.3f}", f"{each['low']:.2f} to {each['high']:.2f}"]
        lines.append([each["group"], *totals, *(ratio if each["expected"] > 0 else ["", ""])])
    return lines


def rate_charts(path: RatePath) -> list[Chart]:
    def drawn(plot: Any) -> str:
        return as_svg(lambda ax: plot(path, prepared(ax)))

    found = [Chart(f"Loss by {path.unit}", "A curve for each rate, with a dot at its best.", drawn(charts.plot_curves))]
    if len(path.curves) > 1:
        caption = "Bars are two paired standard errors against the best."
        found.append(Chart("Best loss by rate", caption, drawn(charts.plot_rates)))
    return found


class _Plan(NamedTuple):
    title: str
    caption: str
    plot: Callable[..., Any]
    groups: Groups | None = None
    tall: bool = False


def _class_plans(checks: Checks, classes: Classes) -> Iterator[_Plan]:
    many, tall = len(classes.names) > 2, len(classes.names) > 8
    if checks.predicts_mean:
        caption = "On the diagonal, probabilities can be taken at their word."
        yield _Plan("Calibration", caption, charts.plot_calibration, classes.calibration)
    caption = "Each class against the rest; the hardest are named." if many else "Over every threshold."
    yield _Plan("ROC curve", caption, charts.plot_roc)
    yield _Plan("Confusion matrix", "Shaded by share of the actual class.", charts.plot_confusion, tall=tall)
    if many and checks.predicts_mean:
        caption = "Actual share against mean probability."
        yield _Plan("Totals by class", caption, charts.plot_class_totals, classes.totals, tall)


def _plans(checks: Checks) -> Iterator[_Plan]:
    if checks.classes is not None:
        yield from _class_plans(checks, checks.classes)
    if checks.classes is None or len(checks.classes.names) == 2:
        caption = "Steeper is better; dots should lie on the line."
        caption = caption if checks.predicts_mean else "This loss does not aim at the mean, so dots may miss the line."
        yield _Plan("Lift: actual against expected", caption, charts.plot_lift, checks.by_decile)
    if checks.lorenz is not None:
        yield _Plan("Lorenz curve", "A deeper sag sorts low from high better.", charts.plot_lorenz)
    if checks.double_lift is not None:
        yield _Plan(
            "Double lift", "The better of the two follows the dots.", charts.plot_double_lift, checks.double_lift
        )


def fit_charts(checks: Checks) -> list[Chart]:
    """Three stand in one line, and any other number in pairs."""
    plans, found = list(_plans(checks)), []
    for title, caption, plot, groups, tall in plans:
        size = THIRD if len(plans) == 3 else SQUARE if tall else HALF
        found.append(Chart(title, caption, as_svg(partial(plot, checks), size), _table(groups) if groups else None))
    return found


def level_charts(checks: Checks) -> list[Chart]:
    varied = [(name, groups) for name, groups in checks.by_column.items() if len(groups.labels) > 1]
    return [
        Chart(name, "", as_svg(partial(charts.plot_by_level, checks, name), THIRD, name), _table(groups))
        for name, groups in varied[:_MOST_COLUMNS]
    ]


def affordable_rows(model: Model) -> tuple[int, int]:
    """How many rows to take for contributions, and for partial dependence."""
    if not isinstance(model, BoostedModel):
        return 1000, 500
    forest, paired = model.forest, any(len(feature.columns) > 1 for feature in model.features)
    leaves = (len(forest.values) + 3 * len(forest.cover)) // 4 * (10 if paired else 1)
    levels = int((forest.trees["depth"] + forest.trees["outputs"] // 2).sum())
    counts = np.clip([_LEAF_VISITS // (leaves + 1), _LEVEL_VISITS // (levels + 1)], 64, [1000, 500])
    return int(counts[0]), int(counts[1])


def importance_charts(model: Model, gains: NDArray, sizes: NDArray, source: str) -> list[Chart]:
    size = HALF[0], 0.2 + 0.23 * min(len(model.task.schema.columns), 12)
    kinds = [
        ("Importance by contribution", f"Mean absolute Shapley value, over {source}.", sizes),
        ("Importance by gain", "The fall in loss that the splits promised, on the training rows.", gains),
    ]
    return [
        Chart(
            title,
            caption,
            as_svg(partial(charts.plot_importance, by_name(model, values, 12), total=values.sum()), size),
        )
        for title, caption, values in kinds
        if values.any()
    ]


def dependence_charts(model: Model, rows: WeightedRows, leading: list[int], n_jobs: int | None) -> list[Chart]:
    """Each leading column alone, then the first two together."""
    indices = list(plain_columns(rows.rows.cells.take(slice(1)), leading))[: _MOST_COLUMNS - 1]
    subjects, most = [[index] for index in indices] + [indices[:2]] * (len(indices) > 1), affordable_rows(model)[1]
    found = [partial_dependence(model, rows, own, 24 if len(own) == 1 else 10, most, n_jobs) for own in subjects]
    # A slight effect must look slight beside a strong one.
    span = max((np.ptp(each.values, axis=0).max() for each in found[: len(indices)]), default=0) / 3
    return [
        Chart(title, "", as_svg(partial(charts.plot_dependence, each, least_span=span), THIRD, title))
        for each in found
        for title in [" and ".join(grid.column.name for grid in each.grids)]
    ]
