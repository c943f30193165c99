"""Dates and times of day, in their usual spellings."""

import contextlib
import datetime
import re

from shrinkboost.data.files.options import DateOrder

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_NAMES.split(), 1) for length in (3, 4, 9)}
_CLOCK = r"(\d{1,4})[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))? ?([ap]m)?"
_TIME = re.compile(rf"(?=\d+:|\d\d\.\d\d\.){_CLOCK}", re.ASCII)
_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?,?[-/. ] ?(\d{1,4})"
    rf"(?:(?:t|,? +){_CLOCK} ?(?:z|utc|gmt)?(?:([-+]\d\d):?(\d\d)?)?)?",
    re.ASCII,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:|$)")
_EPOCH = datetime.datetime(1970, 1, 1)
_LAST_SHORT_YEAR = 68  # as in POSIX, 68 is 2068 and 69 is 1969


def _clock_seconds(hour: str, minute: str, second: str, half: str) -> float | None:
    hours, seconds = int(hour or 0), float(second.replace(",", ".") or 0)
    if int(minute or 0) > 59 or seconds >= 61 or (half and hours > 12):
        return None
    return (hours % 12 + 12 * (half == "pm") if half else hours) * 3600 + int(minute or 0) * 60 + seconds


def time_seconds(text: str) -> float | None:
    """Seconds in 18:30, 6:30 pm, 18.30.00 or 120:00:00."""
    found = _TIME.fullmatch(text.lower())
    return _clock_seconds(*found.groups("")) if found else None


def _parts(first: str, mark: str, second: str, third: str, order: DateOrder) -> tuple[str, str, str] | None:
    """Year, month and day. `order` matters only where the spelling leaves it open."""
    if first.isalpha():
        return third, first, second
    if second.isalpha():
        return (first, second, third) if len(first) == 4 else (third, second, first)
    if mark == " " or (mark == "." and len(first + second + third) < 6):  # 1.2.10 is a version
        return None
    if len(first) == 4 or order == "ymd":
        return first, second, third
    return (third, second, first) if order == "dmy" else (third, first, second)


def date_seconds(text: str, order: DateOrder) -> float | None:
    """Seconds since 1970 in UTC, which is also the zone of a date that names none.

    >>> date_seconds("02/01/1970", "dmy"), date_seconds("Jan 2, 1970 1:00 am", "dmy"), date_seconds("13/1/70", "mdy")
    (86400.0, 90000.0, None)
    """
    if _ISO.match(text):
        try:
            moment = datetime.datetime.fromisoformat(text)
            return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()
        except ValueError:
            pass
    if not (found := _MOMENT.fullmatch(text.lower())):
        return None
    first, mark, second, third, *clock, zone_hours, zone_minutes = found.groups("")
    parts, seconds = _parts(first, mark, second, third, order), _clock_seconds(*clock)
    if parts is None or seconds is None or len(parts[0]) not in (2, 4) or len(parts[2]) > 2 or seconds > 86401:
        return None
    year = int(parts[0]) + (0 if len(parts[0]) == 4 else 2000 if int(parts[0]) <= _LAST_SHORT_YEAR else 1900)
    zone = int(zone_hours or 0) * 3600 + int(zone_hours[:1] + (zone_minutes or "0")) * 60
    with contextlib.suppress(ValueError):
        day = datetime.datetime(year, _MONTHS.get(parts[1]) or int(parts[1]), int(parts[2]))
        return (day - _EPOCH).total_seconds() + seconds - zone
    return None


def likely_orders(text: str, possible: list[DateOrder]) -> list[DateOrder]:
    """Those of the possible orders in which anyone writes such a date: 31.01.24 and 31/01/24 end in the year."""
    unlikely = ("mdy", "ymd") if re.match(r"\d+\.", text) else ("ymd",) if "/" in text else ()
    return [order for order in possible if order not in unlikely] or possible
