"""What a user can say about a file. Whatever is left as None is worked out from the file itself."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from shrinkboost.errors import DataError, SettingError

type DateOrder = Literal["dmy", "mdy", "ymd"]
MAX_COLUMNS = 100_000
MAX_LINE = 1 << 24  # bytes


def check_width(columns: int, file: str) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"{file} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Use a sparse matrix.")


@dataclass(frozen=True, kw_only=True)
class Options:
    separator: str | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    quotes: bool | None = None
    fill_short_rows: bool = False
    skip_blank_targets: bool = False
    sheet: str | None = None
    blanks: Sequence[str] = ()
    text: Sequence[str] = ()
    drop: Sequence[str] = ()
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        for name in ("blanks", "text", "drop"):
            given = getattr(self, name)
            object.__setattr__(self, name, tuple(map(str, [given] if isinstance(given, str | int | float) else given)))
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not re.fullmatch(r'(?![\r\n".+\w-])[\x01-\x7f]', self.separator):
            raise SettingError(f"The separator must be one ASCII sign, such as ';', or 'tab'; not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise SettingError(f"The decimal mark must be '.' or ','; not {self.decimal!r}.")
        if self.date_order not in (None, *get_args(DateOrder.__value__)):
            raise SettingError(f"The date order must be 'dmy', 'mdy' or 'ymd'; not {self.date_order!r}.")
        if self.skip_lines is not None and self.skip_lines < 0:
            raise SettingError(f"The count of lines to skip must be 0 or more; not {self.skip_lines}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            raise SettingError(f"There is no encoding {self.encoding!r}. Try 'utf-8' or 'cp1252'.") from error
