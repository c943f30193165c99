"""Pictures of a `RatePath`."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from shrinkboost.model.path import RatePath


def _limit_to_the_contest(path: RatePath, ax: Axes) -> None:
    """Early rounds would dwarf the gaps between rates, so they run off the chart."""
    best = path.best.loss
    gaps, fall = [abs(curve.loss - best) for curve in path.curves], abs(path.best.losses[0] - best)
    reach = min(max(1.6 * max(gaps), 0.25 * fall), 2 * fall)
    far = (reach or 1.6 * max(gaps) or abs(best) or 1.0) * (-1 if path.higher_is_better else 1)
    ax.set_ylim(*sorted((best - 0.08 * far, best + far)))


def _dress(path: RatePath, ax: Axes, title: str, across: str) -> None:
    ax.set(xscale="log", xlabel=across)
    ax.set_ylabel(f"held-out {path.metric}", parse_math=False)
    ax.set_title(title, loc="left")
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:,.10g}"), minor_formatter=NullFormatter())
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    _limit_to_the_contest(path, ax)


def plot_curves(path: RatePath, ax: Axes, scaled: bool = False) -> None:
    """Loss against rounds, or, if `scaled`, against rate x rounds. A dot marks each rate's best."""
    colours = mpl.colormaps["viridis"](np.linspace(0.85, 0, len(path.curves)))
    for curve, colour in zip(path.curves, colours, strict=True):
        across, drawn = curve.positions * (curve.rate if scaled else 1.0), curve.positions > 0
        ax.plot(
            across[drawn],
            curve.losses[drawn],
            color=colour,
            lw=2 if curve is path.best else 1.2,
            label=f"{curve.rate:.3g}",
        )
        if curve.best_round:
            ax.plot(across[curve.best], curve.loss, "o", color=colour, markeredgecolor="white", zorder=3)
    across_name = f"rate \N{MULTIPLICATION SIGN} {path.unit}s" if scaled else f"{path.unit}s"
    _dress(path, ax, f"Against {across_name}", across_name)
    low, high = ax.get_ylim()
    points = np.vstack([np.empty((0, 2)), *(line.get_xydata() for line in ax.lines)])
    seen = points[(low <= points[:, 1]) & (points[:, 1] <= high), 0]
    if len(seen):
        ax.set_xlim(left=seen.min() / 1.5)
    if ax.get_xlim()[1] < 100 * ax.get_xlim()[0]:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.legend(title="rate", frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def plot_rates(path: RatePath, ax: Axes) -> None:
    """Each rate's best loss, with two paired standard errors, beside the what-if."""
    losses, errors = [curve.loss for curve in path.curves], [2 * curve.error for curve in path.curves]
    ax.errorbar(path.rates, losses, errors, fmt="o-", color="#31688e", capsize=3, label="refitted at each rate")
    if path.what_if is not None:
        label = f"trees of {path.best_rate:.3g}, rate changed"
        ax.plot(*path.what_if, "--", color="#d95f02", label=label)
    _dress(path, ax, "By rate", "rate")
    ends = [*ax.get_ylim(), *np.subtract(losses, errors), *np.add(losses, errors)]
    ax.set_ylim(min(ends) - 0.03 * np.ptp(ends), max(ends) + 0.03 * np.ptp(ends))
    ax.set_xticks(path.rates, [f"{rate:.2g}" for rate in path.rates])
    ax.legend(edgecolor="none", framealpha=0.95, fontsize="small", loc="best")


def plot_path(path: RatePath, axes: Sequence[Any] | None) -> Figure:
    if axes is None:
        import matplotlib.pyplot as plt

        axes = plt.subplots(1, 3, figsize=(14, 4.2), layout="constrained")[1]
    panels = (plot_curves, lambda path, ax: plot_curves(path, ax, scaled=True), plot_rates)
    for ax, panel in zip(listed := np.ravel(axes), panels, strict=False):
        panel(path, ax)
    return listed[0].get_figure(root=True)
