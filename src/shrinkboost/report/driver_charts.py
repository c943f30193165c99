"""Charts of what drives predictions. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter
from numpy.typing import NDArray

from shrinkboost.explain.bands import value_label
from shrinkboost.explain.breakdown import Breakdown
from shrinkboost.explain.dependence import Dependence, Grid
from shrinkboost.model.checks import figure
from shrinkboost.report import style
from shrinkboost.report.style import INK, MODEL, MUTED, SERIES, TARIFF, name_ticks, prepared, shortened


def plot_importance(
    importance: Mapping[str, float], ax: Axes | None = None, most: int = 12, total: float | None = None
) -> Axes:
    """The leading columns, each as its share of `total`: by default, the sum over all that are given."""
    ax = prepared(ax, grid="")
    names, total = sorted(importance, key=lambda name: -importance[name])[:most], total or sum(importance.values())
    shares = [importance[name] / (total or 1) for name in names]
    bars = ax.barh(range(len(names)), shares, 0.66, color=MODEL)
    ax.bar_label(bars, [f"{share:.1%}" for share in shares], padding=4, color=MUTED, fontsize="small")
    name_ticks(ax.yaxis, names)
    ax.set(xticks=[], xlim=(0, 1.16 * (shares[0] or 1)), ylim=(len(names) - 0.5, -0.5))
    ax.spines["bottom"].set_visible(False)
    return ax


def _along_numbers(ax: Axes, grid: Grid, lines: NDArray) -> tuple[list, NDArray, NDArray]:
    """Curves on a true scale, with a blank set apart to the right. Returns them, and the bars' places and heights."""
    known = ~np.isnan(grid.values)
    values, drawn = grid.values[known], []
    shares, (places, step) = grid.histogram, np.linspace(values[0], values[-1], len(grid.histogram), retstep=True)
    for line, colour in zip(lines, SERIES, strict=False):
        drawn += ax.plot(values, line[known], color=colour, linewidth=1.8)
        if not known.all():
            ax.plot(values[-1] + 3 * step, line[-1], "o", color=colour, markersize=4)
    if grid.column.kind != "number":
        ax.set_xticks(np.linspace(values[0], values[-1], 6)[::2])
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: value_label(grid.column, value)))
    if not known.all():
        ticks = [tick for tick in ax.get_xticks() if values[0] - step / 2 <= tick <= values[-1] - step]
        labels = [*ax.xaxis.get_major_formatter().format_ticks(ticks), grid.labels[-1]]
        places, shares = np.r_[places, values[-1] + 3 * step], np.r_[shares, grid.shares[-1]]
        ax.set_xticks([*ticks, places[-1]], labels)
    return drawn, places, shares


def _one_way(ax: Axes, dependence: Dependence, least_span: float) -> None:
    (grid,) = dependence.grids
    lines = dependence.values.reshape(len(grid.values), -1).T
    moved = np.sort(np.argsort(-np.ptp(lines, axis=1), kind="stable")[: len(SERIES)])
    if grid.column.kind != "category" and np.isfinite(grid.values).sum() > 4:
        drawn, places, shares = _along_numbers(ax, grid, lines[moved])
    else:
        places, shares = np.arange(len(grid.values)), grid.shares
        drawn = [ax.plot(line, "o", color=SERIES[i], markersize=5)[0] for i, line in enumerate(lines[moved])]
        name_ticks(ax.xaxis, grid.labels)
        ax.set_xlim(-0.6, len(places) - 0.4)
    low, high = lines[moved].min(), lines[moved].max()
    spare = max(least_span - (high - low), 0)
    low -= min(spare / 2, low) if low >= 0 else spare / 2
    span = max(high - low, least_span) or abs(low) or 1
    ax.set_ylim(low - 0.08 * span, low + 1.08 * span)
    if dependence.outcome.startswith("probability"):
        style.in_percent(ax.yaxis)
    style.weight_bars(ax, places, shares, 0.8 * (places[1] - places[0]) if len(places) > 1 else 0.8)
    if dependence.outputs:
        style.legend(ax, drawn, [shortened(dependence.outputs[output], 9) for output in moved])


def _two_way(ax: Axes, dependence: Dependence) -> None:
    values, outcome = dependence.values, dependence.outcome
    if dependence.outputs:
        output = int(np.ptp(values, axis=(0, 1)).argmax())
        values, outcome = values[:, :, output], f"{outcome}: {dependence.outputs[output]}"
    ends = [np.arange(size + 1) - 0.5 for size in values.shape]
    mesh = ax.pcolormesh(*ends, values.T, cmap=style.SHADES.resampled(24), edgecolors="face")
    scale = ax.figure.colorbar(mesh, ax=ax, aspect=28, pad=0.03)
    scale.set_label(shortened(outcome, 34), parse_math=False, color=MUTED)
    if outcome.startswith("probability"):
        style.in_percent(scale.ax.yaxis)
    scale.ax.tick_params(length=0, labelcolor=INK)
    scale.ax.spines[:].set_visible(False)
    ax.spines["bottom"].set_visible(False)
    for axis, grid in zip((ax.xaxis, ax.yaxis), dependence.grids, strict=True):
        name_ticks(axis, grid.labels, 14, 1 if grid.column.kind == "category" else -(-len(grid.labels) // 8))


def plot_dependence(dependence: Dependence, ax: Axes | None = None, least_span: float = 0) -> Axes:
    """A curve for one column, over bars of its weight, or a heat map for two.

    Of several outputs, the curves are the four that move most, and the heat map is the one that does.
    A curve's upright axis covers at least `least_span`.
    """
    names = [grid.column.name for grid in dependence.grids]
    if len(names) == 1:
        _one_way(ax := prepared(ax, names[0], dependence.outcome), dependence, least_span)
    else:
        _two_way(ax := prepared(ax, names[0], names[1], grid=""), dependence)
    return ax


def plot_waterfall(breakdown: Breakdown, ax: Axes | None = None) -> Axes:
    """From the base value to one row's score. Under a log link, each step is labelled with its factor."""
    scales = {"identity": "prediction", "log": "log of the prediction", "logit": "log odds"}
    per = "" if breakdown.exposure is None else ", per unit of exposure"
    ax = prepared(ax, scales.get(breakdown.link, "score") + per, grid="x")
    running, parts = breakdown.running, [step.contribution for step in breakdown.steps]
    places, colours = np.arange(len(running)), [TARIFF if part > 0 else MODEL for part in parts]
    ax.use_sticky_edges = False
    bars = ax.barh(places[1:], parts, 0.62, running[:-1], color=colours)
    ax.vlines(running, places, places + 1, color=MUTED, linewidth=0.7, zorder=0.8)
    ax.plot([running[0], running[-1]], [0, len(running)], "o", color=INK, markersize=5)
    texts = [
        f"\N{MULTIPLICATION SIGN}{np.exp(part):.3f}" if breakdown.link == "log" else "+" * (part > 0) + figure(part, 3)
        for part in parts
    ]
    ax.bar_label(bars, texts, padding=3, color=MUTED, fontsize="small")
    names = [shortened(name, 26) + f" = {shortened(value, 14)}" * bool(value) for name, value, _ in breakdown.steps]
    name_ticks(ax.yaxis, ["base value", *names, f"{breakdown.subject}: {figure(breakdown.prediction)}"], 44)
    ax.margins(x=0.18)
    ax.set_ylim(len(running) + 0.6, -0.6)
    return ax
