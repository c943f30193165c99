"""What a cell's text may mean: a blank, true or false, or a number as people write it."""

import re
import unicodedata
from typing import NamedTuple

# Among text, a word is a blank only if it could hardly be a level. NA is judged by the levels around it.
BLANKS_IN_TEXT = frozenset({"", "?", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>", "NaT", r"\N"})
_BLANK = re.compile(
    r"|[-–—.?*]+|n[/.]?a\.?|-?nan|nat|null|\(null\)|none|nil|missing|unknown|<na>|\\n"  # noqa: RUF001
    r"|0000-00-00( 00:00:00)?|#(n/a|na|div/0!|value!|ref!|num!|null!|name\?)",
    re.IGNORECASE,
)
ZERO_PADDED = re.compile(r"0\d+")
CURRENCIES = "$€£¥₹"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?(?:(?P<before>[{CURRENCIES}]) ?(?P<inner>-)?)?"
    r"(?P<digits>[\d.,](?:[\d.,' ]{0,400}[\d.,])?(?:e[-+]?\d+)?|inf(?:inity)?)"
    rf"(?P<after> ?[%{CURRENCIES}]| [a-zµμ°][a-z/]{{0,11}}\d?)?(?P<close>[-)])?",
    re.IGNORECASE | re.ASCII,
)
_DIGITS = {
    mark: re.compile(
        rf"(?=\D?\d)(?:\d*|[1-9]\d{{0,2}}([{group}' ])(?:\d{{3}}\1|\d\d,)*\d{{3}})(?:[{mark}]\d*)?(?:e[-+]?\d+)?|inf.*",
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}
_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_TYPESET = str.maketrans("−–’", "--'")  # noqa: RUF001


class Number(NamedTuple):
    value: float
    unit: str


def tidy(text: str) -> str:
    """Without what cannot be seen: outer spaces, no-break spaces, and how accents are stored."""
    return (text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")).strip()


def all_tidy(texts: list[str]) -> list[str]:
    return list(map(str.strip if "".join(texts).isascii() else tidy, texts))


def is_blank(text: str) -> bool:
    """Whether tidy text, where a number or a date belongs, says that there is none."""
    return _BLANK.fullmatch(text) is not None


def number(text: str, mark: str) -> Number | None:
    """Tidy text as a number with this decimal mark.

    >>> number("(1.234,5 €)", ","), number("1.234,5", ".")
    (Number(value=-1234.5, unit='€'), None)
    """
    found = _DRESSED.fullmatch(text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPESET))
    if not found:
        return None
    bracket, sign, before, inner, digits, after, close = found.groups("")
    signs = sign + inner + close
    if len(signs) > 1 or bool(bracket) != (close == ")") or not _DIGITS[mark].fullmatch(digits):
        return None
    value = float(digits.translate(_PLAIN[mark]))
    return Number(value if signs in ("", "+") else -value, before + after.strip())
