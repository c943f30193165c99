"""From a path to bytes: globs, standard input, compression, formats and encodings."""

import bz2
import codecs
import contextlib
import errno
import glob
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from shrinkboost.errors import DataError

STANDARD_INPUT = "-"
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_FORMATS = {
    "parquet": rb"PAR1\x15",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "json": rb'((//|```).*\n)?\s*(\[\s*)?\{\s*["}]',
}
_WIDE_ENCODINGS = {  # by a byte-order mark, or by the zero bytes of the first two characters
    "utf-32": rb"\xff\xfe\0\0|\0\0\xfe\xff",
    "utf-16": rb"\xff\xfe|\xfe\xff",
    "utf-16-le": rb"[^\0]\0[^\0]\0",
    "utf-16-be": rb"\0[^\0]\0[^\0]",
}
_WINDOWS_ENCODINGS = ["cp932", "gb18030", "cp949", "cp950", "cp874", *(f"cp125{digit}" for digit in range(9))]


def expand(path: str) -> list[str]:
    """The files that a path, a folder or a glob names, sorted by name."""
    path = os.path.expanduser(path)
    if os.path.isdir(path):
        found = [each for each in glob.glob(os.path.join(glob.escape(path), "*")) if Path(each).name[0] != "_"]
        if folder := next(filter(os.path.isdir, found), None):
            raise DataError(f"{path} holds the folder {folder}. Name the files with a glob, such as '**/*.parquet'.")
    elif path == STANDARD_INPUT or os.path.exists(path):
        return [path]
    else:
        found = [each for each in glob.glob(path, recursive=True) if os.path.isfile(each)]
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No such file", path)
    return sorted(found)


class Scratch:
    """Temporary files that go when their owner does, or else when the process ends."""

    def new(self) -> str:
        descriptor, path = tempfile.mkstemp(prefix="shrinkboost-")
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
        start = self._start()
        self.encoding = encoding or next(
            (name for name, mark in _WIDE_ENCODINGS.items() if re.match(mark, start)), None
        )
        if self.encoding and codecs.lookup(self.encoding).name.startswith(("utf-16", "utf-32")):
            with self.open() as file, open(recoded := scratch.new(), "w", encoding="utf-8", newline="") as out:
                shutil.copyfileobj(io.TextIOWrapper(file, self.encoding, newline=""), out, 1 << 20)
            self.path, self._wide = recoded, True
        self.format = next((name for name, mark in _FORMATS.items() if re.match(mark, self._start())), "text")

    def _start(self) -> bytes:
        with self.open() as file:
            return file.read(1024)

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Unpacked, and past any byte-order mark."""
        with open(self.path, "rb") as file:
            opener = next((each for mark, each in _OPENERS.items() if file.peek().startswith(mark)), None)
            try:
                with opener(file) if opener else contextlib.nullcontext(file) as unpacked:
                    unpacked.read(3 * unpacked.peek(3).startswith(codecs.BOM_UTF8))
                    yield unpacked
            except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
                raise DataError(f"{self.name} is damaged or cut short ({error}). Fetch or save it again.") from error
            except UnicodeError as error:
                raise DataError(
                    f"{self.name} is not {self.encoding} throughout. Save it as UTF-8, or pass the right --encoding."
                ) from error

    def as_utf8(self, lines: bytes) -> bytes:
        """The first lines that are not ASCII settle the encoding. Call this within `open`."""
        if self._wide or lines.isascii():
            return lines
        self.encoding = self.encoding or _encoding_of(lines)
        text = lines.decode(self.encoding)
        return lines if self.encoding == "utf-8" else text.encode()


def _encoding_of(lines: bytes) -> str:
    with contextlib.suppress(UnicodeDecodeError):
        lines.decode()
        return "utf-8"
    words = [word for word in dict.fromkeys(re.split(rb"[\r\n,;\t]", lines)) if not word.isascii()]
    sample = b"\n".join(words[:1000])
    if not re.search(rb"[\xc0-\xff]{3}|[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]", sample):
        return "cp1252"  # lone accents fit a dozen code pages equally, and Windows' Western one is the commonest
    import charset_normalizer

    best = charset_normalizer.from_bytes(sample, cp_isolation=_WINDOWS_ENCODINGS).best()
    return best.encoding if best else "latin-1"
