"""From a path to bytes: globs, standard input, compression, formats and encodings."""

import codecs
import contextlib
import errno
import glob
import io
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator
from compression import bz2, gzip, lzma, zlib, zstd
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from shrinkboost.atomic import scratch_folder
from shrinkboost.errors import DataError

STANDARD_INPUT = "-"
_LAST_DESCRIPTOR = 200  # a glob of many files must not use up those that a process may hold
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    rb"\(\xb5/\xfd": zstd.open,
}
_FORMATS = {
    "parquet": rb"PAR1\x15",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "json": rb'((//|```).*\n)?\s*(\[\s*)?\{\s*["}]',
}
# A few accents fit any code page of single bytes, so only the commonest of those is a candidate.
_ENCODINGS = [
    "utf-8",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "latin-1",
    "cp932",
    "cp949",
    "gb18030",
    "big5",
]


def _files_in(folder: str) -> Iterator[str]:
    """With those of its partitions, such as `year=2024`, and without markers such as `_SUCCESS`."""
    for path in glob.glob(os.path.join(glob.escape(folder), "*")):
        name, nested = Path(path).name, os.path.isdir(path)
        if nested and "=" in name:
            yield from _files_in(path)
        elif name[0] != "_":
            if nested:
                raise DataError(f"{folder} holds the folder {path}. Name the files by a glob, such as '**/*.parquet'.")
            yield path


def expand(path: str) -> list[str]:
    """The files that a path, a folder or a glob names, sorted by name."""
    path = os.path.expanduser(path)
    if os.path.isdir(path):
        found = list(_files_in(path))
    elif path == STANDARD_INPUT or os.path.exists(path):
        return [path]
    else:
        found = [each for each in glob.glob(path, recursive=True) if os.path.isfile(each)]
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No such file", path)
    return sorted(found)


def folder_columns(paths: list[str], known: Collection[str]) -> dict[str, list[str | None]]:
    """The columns that a partitioned table keeps in folders such as `year=2024`, with each file's value.

    A folder that all the files share may lie above the table, so it counts only if its name is `known`.
    """
    by_file = [dict(part.split("=", 1) for part in Path(path).parent.parts if "=" in part) for path in paths]
    columns = {name: [own.get(name, _NO_PARTITION) for own in by_file] for name in by_file[0]}
    return {
        unquote(name): [None if value == _NO_PARTITION else unquote(value) for value in values]
        for name, values in columns.items()
        if len(set(values)) > 1 or unquote(name) in known
    }


class Scratch:
    """Temporary files that go when their owner does, or else when the process ends."""

    def new(self) -> str:
        """A path. On Linux it leads to a file that has no name, so even a killed process leaves nothing behind."""
        descriptor, path = tempfile.mkstemp(prefix="shrinkboost-", dir=scratch_folder())
        link = f"/proc/{os.getpid()}/fd/{descriptor}"
        if descriptor <= _LAST_DESCRIPTOR and os.path.exists(link) and os.path.samefile(link, path):
            os.unlink(path)
            weakref.finalize(self, os.close, descriptor)
            return link
        os.close(descriptor)
        weakref.finalize(self, Path(path).unlink, missing_ok=True)
        return path

    def copy(self, source: IO[bytes]) -> str:
        with open(path := self.new(), "wb") as file:
            shutil.copyfileobj(source, file, 1 << 20)
        return path


class Input:
    """One file, which can be opened again and again. `name` is what messages call it."""

    def __init__(self, path: str, encoding: str | None, scratch: Scratch) -> None:
        self.name, self.path, self.encoding = "standard input" if path == STANDARD_INPUT else path, path, encoding
        if path == STANDARD_INPUT:
            self.path = scratch.copy(sys.stdin.buffer)
        elif not os.path.isfile(path):
            with open(path, "rb") as pipe:
                self.path = scratch.copy(pipe)
        self._wide = False
        if b"\0" in (start := self._start()) and _format_of(start) == "text":
            self.encoding = encoding or _encoding_of(start)
        if self.encoding and codecs.lookup(self.encoding).name.startswith(("utf-16", "utf-32")):
            with self.open() as file, open(recoded := scratch.new(), "w", encoding="utf-8", newline="") as out:
                shutil.copyfileobj(io.TextIOWrapper(file, self.encoding, newline=""), out, 1 << 20)
            self.path, self._wide = recoded, True
        self.format = _format_of(self._start())

    def _start(self) -> bytes:
        with self.open() as file:
            return file.read(1024)

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Unpacked, and past any byte-order mark."""
        with open(self.path, "rb") as file:
            opener = next((each for mark, each in _OPENERS.items() if re.match(mark, file.peek())), None)
            try:
                with opener(file) if opener else contextlib.nullcontext(file) as unpacked:
                    unpacked.read(3 * unpacked.peek(3).startswith(codecs.BOM_UTF8))
                    yield unpacked
            except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zstd.ZstdError) as error:
                raise DataError(f"{self.name} is damaged or cut short ({error}). Fetch or save it again.") from error
            except UnicodeError as error:
                raise DataError(
                    f"{self.name} is not {self.encoding} throughout. Save it as UTF-8, or pass the right --encoding."
                ) from error

    def as_utf8(self, lines: bytes) -> bytes:
        """The first cells that are not ASCII settle the encoding. Call this within `open`."""
        if self._wide or lines.isascii():
            return lines
        if not self.encoding:
            cells = (cell for cell in dict.fromkeys(re.split(rb"[\r\n,;\t]", lines)) if not cell.isascii())
            self.encoding = _encoding_of(b"\n".join([*cells, b""]))
        text = lines.decode(self.encoding)
        return lines if self.encoding == "utf-8" else text.encode()


def _format_of(start: bytes) -> str:
    return next((name for name, mark in _FORMATS.items() if re.match(mark, start)), "text")


def _encoding_of(sample: bytes) -> str:
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS, prefer_superset=True)
    return codecs.lookup(found["encoding"] or "latin-1").name  # there is none for what is not text
