"""From a chart function to SVG that can stand in a page."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from shrinkboost.report.style import INK

_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, in the reader's own fonts
    "svg.hashsalt": "shrinkboost",
    "font.size": 9.5,
    "text.color": INK,
}
THIRD, HALF, SQUARE = (3.7, 2.8), (4.8, 2.9), (4.8, 4.5)  # inches, by the share of the page's width
_DRAWING = threading.Lock()  # matplotlib's settings are global


def as_svg(draw: Callable[[Axes], Any], size: tuple[float, float] = HALF, title: str = "") -> str:
    """The page shows the title, so the chart drops its own, and a label that repeats it."""
    with _DRAWING, mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()  # a report looks the same wherever it is made
        mpl.rcParams.update(_SETTINGS)
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure, text = Figure(size, dpi=72, frameon=False), io.StringIO()
        canvas, ax = FigureCanvasSVG(figure), figure.add_subplot()
        draw(ax)
        ax.set_title("", loc="left")
        ax.xaxis.label.set_visible(ax.get_xlabel() != title)
        figure.tight_layout(pad=0.3)
        canvas.print_svg(text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])  # ids would repeat from chart to chart
    svg = re.sub(r'(<text style="[^"]*?)font-family:[^;"]*;?', r"\1", svg)
    return re.sub(r' (xmlns(:xlink)?|width|height|version)="[^"]*"', "", svg, count=5)
