"""Small tables of text, for terminals and notebooks. The first line holds the headings."""

import html
from collections.abc import Sequence


def aligned(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths, strict=True)).rstrip() for line in lines)


def html_rows(lines: Sequence[Sequence[str]]) -> str:
    tags = ["th", *["td"] * (len(lines) - 1)]
    rows = (
        "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in line) for tag, line in zip(tags, lines, strict=True)
    )
    return "".join(f"<tr>{row}</tr>" for row in rows)
