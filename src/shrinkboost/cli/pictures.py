"""The `--plot` flag, and the file that it names."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from shrinkboost.atomic import replacing

_FORMATS = ("png", "svg", "pdf")


def _format(path: str) -> str:
    return Path(path).suffix[1:].lower()


def _checked(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    if path and _format(path) not in _FORMATS:
        raise click.BadParameter(f"it must end in .png, .svg or .pdf; not {path!r}.")
    return path


def plot_flag(subject: str) -> Callable[[Any], Any]:
    text = f"Draw {subject} in this .png, .svg or .pdf file."
    return click.option("--plot", type=click.Path(dir_okay=False), callback=_checked, help=text)


def save_picture(path: str, inches: tuple[float, float], draw: Callable[[Any], Any]) -> None:
    """`draw` fills a matplotlib figure."""
    from matplotlib.figure import Figure

    draw(figure := Figure(inches, dpi=150, layout="constrained"))
    with replacing(path) as draft:
        figure.savefig(draft, format=_format(path))
