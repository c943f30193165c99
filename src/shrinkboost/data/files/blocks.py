"""A file of delimited text, scanned a block of lines at a time on several threads."""

import collections
import itertools
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import IO

from numpy.typing import NDArray

from shrinkboost.data.files import converting, scanning
from shrinkboost.data.files.inputs import Input, Scratch
from shrinkboost.data.files.layout import Layout, ends_in_totals, find_layout
from shrinkboost.data.files.options import MAX_LINE, Options, check_width
from shrinkboost.data.files.scanning import Dialect, Scan, Scanned, scan
from shrinkboost.errors import DataError, counted
from shrinkboost.machine.team import thread_count

BLOCK_BYTES = 1 << 21
_BYTES_A_COLUMN = 1 << 12  # wide tables get longer blocks, since each column of a block costs a few Python calls
_SHORT_BLOCKS = 4  # come first even so, since a survey reads a few blocks ahead of those that it needs
_HEAD_BYTES = 1 << 19
_TAIL_BYTES, _TAIL_LINES = 1 << 16, 100  # that are searched for a line of totals
_MOST_THREADS = 6  # more would only wait for the one thread that gathers their work
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
_QUOTE_REMEDY = 'Double each quote within quotes (""), or pass --no-quotes if they mean nothing.'


@dataclass(frozen=True)
class Block:
    """Scanned rows. `columns` are keyed by their position in the file."""

    file: TextFile
    lines: NDArray  # of each row, from 1
    columns: dict[int, Scanned]
    size: int

    def place(self, row: int) -> str:
        return self.file.place(int(self.lines[row]))


class TextFile:
    """Delimited text, or a workbook or JSON Lines that is first written out as such."""

    def __init__(self, source: Input, options: Options, scratch: Scratch) -> None:
        self.name, self.format, self.source, self.sheet = source.name, source.format, source, ""
        self.warnings: dict[str, str] = {}  # by what they are about
        if self.format != "text":
            path = scratch.new()
            if self.format == "workbook":
                self.sheet, *others = converting.write_sheet(source, options, path)
                if others:
                    self.warnings["sheet"] = (
                        f"Only the sheet {self.sheet!r} of {self.name} is read. "
                        f"For another, such as {others[0]!r}, pass --sheet."
                    )
            else:
                converting.write_records(source, scratch, path)
                options = replace(options, header=True, skip_lines=0)
            self.source, options = Input(path, "utf-8", scratch), replace(options, separator=",", quotes=True)
        self._options = options

    def place(self, line: int) -> str:
        if self.format == "json":
            return f"record {line - 1} of {self.name}"
        return f"line {line} of {self.name}" + (f" (sheet {self.sheet!r})" if self.sheet else "")

    def layout(self, known: Collection[str]) -> Layout:
        with self.source.open() as file:
            pieces = list(itertools.islice(self._pieces(file, itertools.repeat(_HEAD_BYTES)), 3))
        head = b"".join(pieces[:2])
        if re.search(rb"[\x01-\x08\x0e-\x19]", head[:1024]):
            raise DataError(f"{self.name} is not CSV, TSV, Parquet, JSON Lines or a workbook. Save it as one of those.")
        if not (layout := find_layout(head.decode(), len(pieces) < 3, self._options, known)):
            raise DataError(f"{self.name} holds no table: it is empty. Export it again.")
        check_width(len(layout.names), self.name)
        return layout

    def _pieces(self, file: IO[bytes], sizes: Iterator[int]) -> Iterator[bytes]:
        """Whole lines in UTF-8, each piece ending in a line feed."""
        rest = b""
        while more := file.read(next(sizes)):
            end = more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1
            if len(rest) + (_LINE.match(more).end() if end else len(more)) > MAX_LINE:  # type: ignore[union-attr]
                raise DataError(f"{self.name} has a line of over {MAX_LINE:,} bytes, the limit. Is it a table?")
            if end:
                lines = b"".join([rest, memoryview(more)[:end], b"\n" * (more[end - 1] != ord("\n"))])
                yield self.source.as_utf8(lines)
            rest = more[end:] if end else rest + more
        if rest.strip(b"\x1a"):  # DOS marked a file's end with this byte
            yield self.source.as_utf8(rest + b"\n")

    def _row_pieces(self, layout: Layout) -> Iterator[bytes]:
        """The pieces without the lines above the rows, or a line of totals below them."""
        skip, size = layout.lines_above_rows, min(max(BLOCK_BYTES, _BYTES_A_COLUMN * len(layout.names)), MAX_LINE)
        sizes = itertools.chain([BLOCK_BYTES] * _SHORT_BLOCKS, itertools.repeat(size))
        with self.source.open() as file:
            for piece, following in itertools.pairwise(itertools.chain(self._pieces(file, sizes), [b""])):
                above = [line.end() for line in itertools.islice(_LINE.finditer(piece), skip)]
                piece, skip = piece[max(above, default=0) :], skip - len(above)
                if piece := piece if following or self.format == "json" else self._without_totals(piece, layout):
                    yield piece

    def _without_totals(self, piece: bytes, layout: Layout) -> bytes:
        filled = piece.rstrip(b"\r\n\t ,;")
        last_lines = filled[-_TAIL_BYTES:].splitlines(keepends=True)[-_TAIL_LINES:]
        label = ends_in_totals(b"".join(last_lines).decode(errors="ignore"), layout)
        if not label or label.encode() not in last_lines[-1]:
            return piece
        self.warnings["totals"] = f"The last line of {self.name}, {label!r}, holds totals and is left out."
        return filled[: -len(last_lines[-1])]

    def _scans(self, layout: Layout, modes: NDArray) -> Iterator[Scan]:
        """Each piece is scanned as if it began a row, and again if the one before it ended within quotes."""
        dialect, rest = Dialect(layout.separator, layout.quotes, layout.fewest), b""
        pieces, ahead = self._row_pieces(layout), collections.deque()  # type: ignore[var-annotated]
        first = list(itertools.islice(pieces, 2))
        threads = min(thread_count(self._options.n_jobs), _MOST_THREADS) if len(first) > 1 else 1
        with ThreadPoolExecutor(threads) as pool:
            pieces = itertools.chain(first, pieces)
            while True:
                for piece in itertools.islice(pieces, 2 * threads - 1 - len(ahead)):
                    ahead.append((piece, pool.submit(scan, piece, dialect, modes)))
                if not ahead:
                    break
                piece, future = ahead.popleft()
                found = scan(piece := rest + piece, dialect, modes) if rest else future.result()
                rest = piece[found.end :]
                if found.status == scanning.OPEN_QUOTE and len(rest) <= MAX_LINE:
                    found = scan(piece[: found.end], dialect, modes)
                yield found
        if rest:
            yield scan(rest, dialect, modes)

    def blocks(self, layout: Layout, modes: NDArray) -> Iterator[Block]:
        line, bare_rows, bare_within = layout.lines_above_rows + 1, 0, 0
        for found in self._scans(layout, modes):
            if found.status != scanning.DONE:
                raise DataError(_fault(found, self.place(line + found.line_count), len(layout.names)))
            if len(found.lines):
                below = found.line_count - 1 - int(found.lines[-1])
                bare_within = bare_rows + max(found.bare_rows - below, 0)
                yield Block(self, found.lines + line, found.columns, found.end)
            line, bare_rows = line + found.line_count, bare_rows + found.bare_rows
        if bare_within:
            self.warnings["bare"] = f"{counted(bare_within, 'empty row')} amid those of {self.name} will be left out."


def _fault(found: Scan, place: str, width: int) -> str:
    place += f" ({found.faulty_line!r})"
    if found.status == scanning.OPEN_QUOTE:
        return f"A quote opens on {place} and never closes. {_QUOTE_REMEDY}"
    if found.status == scanning.STRAY_QUOTE:
        return f"Cell {found.cells_found} on {place} goes on after its closing quote. {_QUOTE_REMEDY}"
    if found.status == scanning.SHORT_ROW:
        return (
            f"There are {width} columns, but {place} has only {counted(found.cells_found, 'cell')}. "
            "Mend or remove it, or pass --fill-short-rows if the cells that it lacks are its last."
        )
    return (
        f"There {'is' if width == 1 else 'are'} {counted(width, 'column')}, but {place} has more cells. Put quotes "
        "around any cell that holds the separator. If the table is misjudged, pass --separator or --skip-lines."
    )
