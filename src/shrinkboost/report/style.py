"""The look that all charts share. Whatever text may come from a user is drawn as it is, never as mathematics."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import Formatter, MaxNLocator
from numpy.typing import NDArray

INK, MUTED, FAINT, GRID = "#1f2933", "#66727f", "#e3e8ee", "#edf0f3"
MODEL, TARIFF = "#2563a8", "#d9822b"
SERIES = (MODEL, TARIFF, "#2f9470", "#c2455a")
SHADES = LinearSegmentedColormap.from_list("shades", ["#f5f8fc", "#8fb6e0", MODEL, "#12305a"])
_CHARACTERS_AN_INCH = 14  # of tick labels
_BARS = 0.2  # of a chart's height


class _Ticks(Formatter):
    """All with the same decimals. Four digits alone take no separator, since they may be years."""

    def __init__(self, factor: float = 1, unit: str = "") -> None:
        self._factor, self._unit = factor, unit

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x * self._factor:.6g}{self._unit}"

    def format_ticks(self, values: list[float]) -> list[str]:
        shown = np.multiply(values, self._factor)
        largest = np.abs(shown).max(initial=0)
        if not 1e-6 < largest < 1e12:
            return [self(value) for value in values]
        places = next((n for n in range(12) if np.abs(shown.round(n) - shown).max() <= 1e-9 * largest), 12)
        return [f"{value:z{',' * bool(largest >= 1e4)}.{places}f}{self._unit}" for value in shown]


def prepared(ax: Axes | None, across: str = "", up: str = "", grid: str = "y") -> Axes:
    """`ax`, or a new figure's, with its labels."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(6, 4), layout="constrained")[1]
    ax.set_xlabel(shortened(across, 60), parse_math=False, color=MUTED)
    ax.set_ylabel(shortened(up, 34), parse_math=False, color=MUTED)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color("#c3cbd4")
    ax.tick_params(which="both", length=0, pad=4, labelcolor=INK)
    ax.set_axisbelow(True)
    for name, axis in (("x", ax.xaxis), ("y", ax.yaxis)):
        axis.set(major_locator=MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3), major_formatter=_Ticks())
        if name in grid:
            axis.grid(color=GRID, linewidth=0.9)
    return ax


def in_percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(_Ticks(100, "%"))


def shortened(text: str, most: int) -> str:
    """On one line, and cut in the middle, since long names often differ at their ends."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else f"{text[: most * 2 // 3]}\N{HORIZONTAL ELLIPSIS}{text[-((most - 1) // 3) :]}"


def name_ticks(axis: Axis, labels: Sequence[str], most: int = 30, every: int = 1) -> None:
    """Ticks at whole numbers from 0. Those under a chart are turned if they would collide."""
    under = isinstance(axis, XAxis)
    labels = [shortened(label, 16 if under else most) for label in labels[::every]]
    style: dict = {"fontsize": "small"} if len(labels) > 14 else {}
    room = axis.axes.bbox.width / axis.axes.figure.dpi * _CHARACTERS_AN_INCH * (1.2 if style else 1)
    if under and (max(map(len, labels), default=0) + 0.7) * len(labels) > room:
        style |= {"rotation": 45, "va": "top"} if len(labels) <= 16 else {"rotation": 90, "va": "center"}
        style |= {"ha": "right", "rotation_mode": "anchor", "fontsize": "small"}
    axis.set_ticks(np.arange(len(labels)) * every, labels, parse_math=False, **style)


def legend(ax: Axes, handles: Sequence | None = None, labels: Sequence[str] = ()) -> None:
    """In a line above the chart, where it hides nothing."""
    if handles is None:
        handles, labels = ax.get_legend_handles_labels()
    shown = ax.legend(
        handles, [""] * len(labels), loc="lower left", bbox_to_anchor=(0, 1), ncols=len(labels), frameon=False,
        borderaxespad=0.2, borderpad=0, handlelength=1.2, handletextpad=0.4, columnspacing=0.9, fontsize="small",
    )  # fmt: skip
    for text, label in zip(shown.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def weight_bars(ax: Axes, places: NDArray, shares: NDArray, width: float = 0.75, label: str | None = None) -> None:
    """Pale bars, in new room below what is drawn, for how much of the weight stands behind each point."""
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    heights, left, right = _BARS * shares / shares.max(), places - width / 2, places + width / 2
    across, up = np.c_[left, left, right, right].ravel(), np.c_[0 * heights, heights, heights, 0 * heights].ravel()
    ax.fill(across, up, color=FAINT, linewidth=0, transform=ax.get_xaxis_transform(), zorder=0.6, label=label)
    ax.set_ylim(low - _BARS * (high - low), high)
