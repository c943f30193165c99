"""Dates and times of day, in their usual spellings."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.files.options import DateOrder
from shrinkboost.data.files.shapes import Shaped, by_shape

_NAMES = b"january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_NAMES.split(), 1) for length in (3, 4, 9)}
_CLOCK = (
    rb"(?P<hour>9{1,4})[:.](?P<minute>99)(?:[:.](?P<second>99)(?:[.,](?P<fraction>9{1,9}))?)?"
    rb"(?: |\xe2\x80\xaf)?(?P<half>[ap]m)?"
)
_TIME = re.compile(rb"(?=9+:|99\.99\.)" + _CLOCK)
_MOMENT = re.compile(
    rb"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rb"(?P<first>9{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]?) ?"
    rb"(?P<middle>9{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?,?(?P<again>[-/. ]?) ?(?P<last>9{1,4})"
    rb"(?:(?:[t:]|,? +)" + _CLOCK + rb" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>99):?(?P<zone_minute>99)?)?)?"
)
_LAST_SHORT_YEAR = 68  # as in POSIX, 68 is 2068 and 69 is 1969
_DAY = 86400


def _field(texts: Shaped, found: re.Match[bytes], name: str) -> NDArray:
    return texts.number(range(*found.span(name)))


def _clock(texts: Shaped, found: re.Match[bytes]) -> NDArray:
    hour, minute, second, fraction = (_field(texts, found, name) for name in ("hour", "minute", "second", "fraction"))
    valid = (minute < 60) & (second <= 60)
    if found["half"]:
        valid, hour = valid & (hour <= 12), hour % 12 + 12 * (found["half"] == b"pm")
    return np.where(valid, hour * 3600 + minute * 60 + second + fraction / 10 ** len(found["fraction"] or b""), np.nan)


def _roles(found: re.Match[bytes], order: DateOrder) -> tuple[str, str, str] | None:
    """Which fields are the year, the month and the day. `order` matters only where the spelling leaves it open."""
    first, mark, middle, last = found.group("first", "mark", "middle", "last")
    if first.isalpha() and found["again"]:
        order = "mdy"
    elif middle.isalpha():
        order = "ymd" if len(first) == 4 else "dmy"
    elif not mark.strip() or mark != found["again"] or (mark == b"." and len(first + middle + last) < 6):
        return None  # 1.2.10 is a version
    elif len(first) == 4:
        order = "ymd"
    year, month, day = (("first", "middle", "last")[order.index(letter)] for letter in "ymd")
    if found[year] in (b"99", b"9999") and found[day] in (b"9", b"99") and found[month] in (b"9", b"99", *_MONTHS):
        return year, month, day
    return None


def _moment(texts: Shaped, found: re.Match[bytes], roles: tuple[str, str, str]) -> NDArray:
    year, month, day = (_MONTHS.get(found[role]) or _field(texts, found, role) for role in roles)
    if len(found[roles[0]]) == 2:
        year = year + np.where(year <= _LAST_SHORT_YEAR, 2000, 1900)
    months = (year - 1970) * 12 + month - 1
    first_day, next_first = (
        np.asarray(months + ahead).astype("M8[M]").astype("M8[D]").astype(np.int64) for ahead in (0, 1)
    )
    clock = _clock(texts, found)
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (first_day + day <= next_first) & (clock <= _DAY + 1)
    zone = _field(texts, found, "zone_hour") * 3600 + _field(texts, found, "zone_minute") * 60
    return np.where(valid, (first_day + day - 1) * _DAY + (zone if found["sign"] == b"-" else -zone) + clock, np.nan)


def date_seconds(texts: Sequence[str], order: DateOrder) -> NDArray:
    """Seconds since 1970 in UTC, which is also the zone of a date that names none. NaN for what is no date.

    >>> date_seconds(["02/01/1970", "Jan 2, 1970 1:00 am", "1/13/70"], "dmy").tolist()
    [86400.0, 90000.0, nan]
    """
    seconds = np.full(len(texts), np.nan)
    for group in by_shape(texts):
        if (found := _MOMENT.fullmatch(group.shape.lower())) and (roles := _roles(found, order)):
            seconds[group.places] = _moment(group, found, roles)
    return seconds


def time_seconds(texts: Sequence[str]) -> NDArray:
    """Seconds in 18:30, 6:30 pm, 18.30.00 or 120:00:00, and otherwise NaN."""
    seconds = np.full(len(texts), np.nan)
    for group in by_shape(texts):
        if found := _TIME.fullmatch(group.shape.lower()):
            seconds[group.places] = _clock(group, found)
    return seconds


def looks_like_one(text: str) -> bool:
    """Whether it has the shape of a date or a time."""
    shape = re.sub(rb"\d", b"9", text.lower().encode())
    found = _MOMENT.fullmatch(shape)
    return bool(_TIME.fullmatch(shape) or (found and _roles(found, "dmy")))


def likely_orders(text: str, possible: list[DateOrder]) -> list[DateOrder]:
    """Those of the possible orders in which anyone writes such a date: 31.01.24 and 31/01/24 end in the year."""
    unlikely = ("mdy", "ymd") if re.match(r"\d+\.", text) else ("ymd",) if "/" in text else ()
    return [order for order in possible if order not in unlikely] or possible
