"""Charts of held-out `Checks`. Each draws on `ax`, or on a new figure, and returns the axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from numpy.typing import NDArray

from shrinkboost.errors import SettingError
from shrinkboost.model.checks import LORENZ_GRID, ROC_GRID, Checks, Classes, Groups, figure
from shrinkboost.report import style
from shrinkboost.report.style import INK, MODEL, MUTED, SERIES, TARIFF, legend, name_ticks, prepared

_MOST_LEVELS = 25


def _interval(checks: Checks, groups: Groups) -> tuple[NDArray, NDArray, NDArray]:
    """Actual means, and how far their 95% intervals reach below and above, within what is possible."""
    actual, margin = groups.actual / groups.weight, groups.margin / groups.weight
    below = np.minimum(margin, actual) if actual.min() >= 0 else margin
    return actual, below, np.clip(1 - actual, 0, margin) if checks.classes else margin


def _actual_and_expected(ax: Axes, checks: Checks, groups: Groups, joined: bool, tariff: bool = True) -> None:
    """Means, with the actual one's 95% interval. The intervals of thin groups may run off the chart."""
    places, (actual, below, above) = np.arange(len(groups.labels)), _interval(checks, groups)
    lines = {"model": (groups.expected / groups.weight, MODEL)}
    if tariff and groups.tariff is not None:
        lines["tariff"] = groups.tariff / groups.weight, TARIFF
    marks: dict = {"marker": "."} if joined else {"marker": "_", "ms": min(13, 200 / len(places)), "mew": 2, "ls": ""}
    for label, (line, colour) in lines.items():
        ax.plot(places, line, color=colour, linewidth=1.8, label=label, **marks)
    ax.errorbar(places, actual, [below, above], fmt="o", color=INK, markersize=3.2, elinewidth=0.8, label="actual")
    reach = 3 * np.median(np.maximum(below, above))
    ends = actual - np.minimum(below, reach), actual + np.minimum(above, reach)
    shown = np.concatenate([*ends, *(line for line, _ in lines.values())])
    room = 0.06 * (np.ptp(shown) or abs(shown[0]) or 1)
    ax.set(xlim=(-0.6, len(places) - 0.4), ylim=(shown.min() - room, shown.max() + room))
    name_ticks(ax.xaxis, groups.labels)


def _for_outcome(checks: Checks, ax: Axes | None, across: str) -> Axes:
    ax = prepared(ax, across, checks.outcome)
    if checks.classes is not None:
        style.in_percent(ax.yaxis)
    return ax


def plot_lift(checks: Checks, ax: Axes | None = None) -> Axes:
    """Actual against expected, by decile of the prediction."""
    ax = _for_outcome(checks, ax, f"tenths of the {checks.weighted_by}, by prediction")
    _actual_and_expected(ax, checks, checks.by_decile, joined=True, tariff=False)
    legend(ax)
    return ax


def plot_double_lift(checks: Checks, ax: Axes | None = None) -> Axes:
    """Rows in order of how far the model departs from the tariff: the better one follows the actual values."""
    if checks.double_lift is None:
        raise SettingError("Double lift needs a model whose offset is a tariff. Fit with offset=.")
    ax = _for_outcome(checks, ax, f"tenths of the {checks.weighted_by}, by model over tariff")
    _actual_and_expected(ax, checks, checks.double_lift, joined=True)
    legend(ax)
    return ax


def plot_by_level(checks: Checks, column: str, ax: Axes | None = None) -> Axes:
    """Actual against expected for one column's bands, or its commonest levels."""
    groups = checks.by_level(column).heaviest(_MOST_LEVELS)
    ax = _for_outcome(checks, ax, column)
    _actual_and_expected(ax, checks, groups, joined=False)
    style.weight_bars(ax, np.arange(len(groups.labels)), groups.weight, label=checks.weighted_by)
    legend(ax)
    return ax


def _diagonal(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.02))
    style.in_percent(ax.xaxis, ax.yaxis)


def plot_lorenz(checks: Checks, ax: Axes | None = None) -> Axes:
    """The further the curve sags, the better the predictions sort low outcomes from high."""
    if (curves := checks.lorenz) is None:
        raise SettingError("A Lorenz curve needs a regressor whose outcomes are never negative, and not all 0.")
    ax = prepared(ax, f"share of the {checks.weighted_by}, lowest predictions first", "share of the actual total", "xy")
    _diagonal(ax)
    ax.fill_between(LORENZ_GRID, curves.heights[0], LORENZ_GRID, color=MODEL, alpha=0.08, linewidth=0)
    for name, heights, area, colour in zip(curves.names, curves.heights, curves.areas, SERIES, strict=False):
        ax.plot(LORENZ_GRID, heights, color=colour, linewidth=1.8, label=f"{name}, Gini {1 - 2 * area:z.3f}")
    legend(ax)
    return ax


def _classes(checks: Checks) -> Classes:
    if checks.classes is None:
        raise SettingError("This chart is for a classifier with two classes or more.")
    return checks.classes


def plot_calibration(checks: Checks, ax: Axes | None = None) -> Axes:
    """How often the class came, against the probability given to it. Past two classes, for the likeliest class."""
    groups, two = _classes(checks).calibration, len(_classes(checks).names) == 2
    ax = prepared(ax, "predicted probability" if two else "probability of the likeliest class", checks.outcome, "xy")
    _diagonal(ax)
    expected, (actual, below, above) = groups.expected / groups.weight, _interval(checks, groups)
    label = f"tenths of the {checks.weighted_by}, by prediction" if two else "bands of probability"
    ax.errorbar(expected, actual, [below, above], fmt="o-", color=MODEL, ms=4, lw=1.4, elinewidth=0.9, label=label)
    low, high = min(expected.min(), (actual - below).min()), max(expected.max(), (actual + above).max())
    room = max(0.04 * (high - low), 0.001)
    ax.set(xlim=(limits := (low - room, high + room)), ylim=limits)
    legend(ax)
    return ax


def plot_roc(checks: Checks, ax: Axes | None = None) -> Axes:
    """Past two classes, each against the rest, with the three hardest named."""
    roc, ax = _classes(checks).roc, prepared(ax, "false positive rate", "true positive rate", "xy")
    _diagonal(ax)
    order, named = roc.areas.argsort(kind="stable"), []
    if len(order) > 3:
        ax.plot(ROC_GRID, roc.heights[order[3:]].T, color="#b9c4d0", linewidth=0.7)
    for line, colour in zip(order[:3], SERIES, strict=False):
        named += ax.plot(np.r_[0, ROC_GRID], np.r_[0, roc.heights[line]], color=colour, linewidth=1.8)
    if len(order) > 1 and (near_top := roc.heights.min(axis=0) >= 0.99).any() and ROC_GRID[near_top][0] < 0.25:
        reach = max(2 * ROC_GRID[near_top][0], 0.02)  # all that differs is in the corner
        ax.set(xlim=(-0.01 * reach, reach), ylim=(1 - 4 * reach if reach < 0.2 else 0, 1 + 0.05 * reach))
    if named:
        labels = [f"{style.shortened(roc.names[k], 24 // len(named))}: AUC {roc.areas[k]:.4f}" for k in order[:3]]
        legend(ax, named, labels)
    return ax


def plot_confusion(checks: Checks, ax: Axes | None = None, threshold: float | None = None) -> Axes:
    """Shaded by share of the actual class. `threshold` replaces a two-class model's own, to the nearest 0.01."""
    classes = _classes(checks)
    counts, size = classes.confusion(threshold), len(classes.names)
    at = f", at threshold {classes.thresholds[classes.nearest(threshold)]:g}" if size == 2 else ""
    ax = prepared(ax, f"predicted class{at}", "actual class", "")
    shares, ends = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300), np.arange(size + 1) - 0.5
    gamma = 1 if size <= 4 else 0.5  # among many classes, each mistake is a small share
    shading: dict = {"cmap": style.SHADES, "norm": PowerNorm(gamma, 0, 1), "edgecolors": "white", "linewidth": 6 / size}
    ax.pcolormesh(ends, ends, shares, **shading)
    for actual, called in np.argwhere(
        shares >= (0 if size <= 6 else 1e-12 if np.count_nonzero(counts) <= 200 else 0.01)
    ):
        share = shares[actual, called]
        text = figure(counts[actual, called], 3) + (f"\n{share:.1%}" if size <= 4 else "")
        look: dict = {
            "fontsize": min(9.5, 150 / size, 24 / size**0.4),
            "color": "white" if share**gamma > 0.55 else INK,
        }
        ax.text(called, actual, text, ha="center", va="center", in_layout=False, **look)
    name_ticks(ax.xaxis, classes.names)
    name_ticks(ax.yaxis, classes.names, 16)
    ax.set_ylim(size - 0.5, -0.5)
    ax.spines["bottom"].set_visible(False)
    return ax


def plot_class_totals(checks: Checks, ax: Axes | None = None) -> Axes:
    """Each class's actual share against its mean probability."""
    ax = prepared(ax, "class", f"share of the {checks.weighted_by}")
    _actual_and_expected(ax, checks, _classes(checks).totals, joined=False)
    style.in_percent(ax.yaxis)
    legend(ax)
    return ax
