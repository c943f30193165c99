"""Codes stored row by row, and the kernel that adds rows to histograms from them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.jit import inlined, kernel, method, specialised
from shrinkboost.machine.lanes import load, lowest_bit, splat, store, true_lanes
from shrinkboost.machine.pointers import Pointer, aligned, at, prefetch, same_bits, scratch
from shrinkboost.machine.team import Crew, is_whole, own_range, share_out, this_call
from shrinkboost.model.tree import BLOCK
from shrinkboost.shards.growing import AHEAD
from shrinkboost.shards.layout import TILE, TWO_TILES, Layout

_RUN = 4096  # rows added to one tile before the next, so that they are still in cache for it
_LOOKED_AT = 512  # rows that decide which tiles are sparse. The choice changes the speed, never the sums
_SPARSE_SHARE, _SPARSE_LANES = 0.25, 32  # a sparse tile's codes are unusual at most so often; fewer lanes do not pay
_FEW_BINS, _SPARSE_SHARE_OF_FEW = 5, 0.05  # a tile of so few bins is added to 8 lanes at a time
_PATTERNS = 4 * 256  # of 8 bits, for each half of a tile and each of two codes
_FOLDING = 1000  # additions that cost as much as clearing and folding those patterns
_WORD = 64
_START, _LANES, _BINS, _COLUMN = range(4)


class Sparse(NamedTuple):
    """The tiles in which most rows have each feature's usual code. A row lists only where else it adds."""

    row_starts: NDArray[np.int64]
    places: NDArray[np.uint32]
    tiles: NDArray[np.int64]  # where each begins and ends in a histogram
    usual: NDArray[np.int64]  # (tiles, TILE): the place of each lane's usual code, or -1 past the last feature


_NO_SPARSE = Sparse(np.empty(0, np.int64), np.empty(0, np.uint32), *np.empty((2, 0, 2), np.int64))


class RowCodes(NamedTuple):
    dense: NDArray[np.uint8]  # (rows, lanes and padding)
    tiles: NDArray[np.int64]  # for each: where it begins in a histogram, its lanes and bins, and its column or -1
    sparse: Sparse

    @classmethod
    def of(cls, by_feature: NDArray, rows: int, layout: Layout, crew: Crew) -> RowCodes:
        tile_of = np.arange(len(layout.features)) // TILE
        lanes, thin, sparse = np.bincount(tile_of), np.zeros(len(layout.starts) - 1, bool), _NO_SPARSE
        bins = np.diff(layout.starts) // TILE
        if len(tile_of) >= _SPARSE_LANES and rows:
            seen = np.sort(by_feature[:, : rows : -(-rows // _LOOKED_AT)], kind="stable")[layout.features]
            usual = seen[:, seen.shape[1] // 2]  # a code that most rows have is their median
            thin = np.bincount(tile_of, (seen != usual[:, None]).mean(axis=1)) <= lanes * np.where(
                bins > _FEW_BINS, _SPARSE_SHARE, _SPARSE_SHARE_OF_FEW
            )
            thin &= lanes[thin].sum() >= _SPARSE_LANES
            sparse = _sparse(by_feature, rows, layout, usual, thin, crew) if thin.any() else sparse
        features = layout.features[~thin[tile_of]]
        width = len(features)  # a little padding, where it is enough, keeps a row within its cache lines
        # An odd count of lines spreads a column over all of the cache's sets.
        padded = -(-width // 64) * 64 | 64 if width > 64 else 1 << (width - 1).bit_length()
        dense = aligned(rows + TILE, padded if padded <= 1.25 * width else width)  # a whole tile is read at the end
        _transpose(crew, by_feature, features, dense[:rows])
        columns = np.where(thin, -1, (np.cumsum(~thin) - 1) * TILE)
        return cls(dense, np.array([layout.starts[:-1], lanes, bins, columns]).T.copy(), sparse)


class NodeRows(NamedTuple):
    """The rows of a growing tree's nodes. See `growing` for `members` and `spans`."""

    codes: RowCodes
    packed: NDArray[np.int64]
    members: NDArray[np.uint32]
    spans: NDArray[np.int64]

    @method
    def build_tile(self, histogram: Pointer, node: int, depth: int, tile: int) -> None:
        """One dense tile of a node's histogram."""
        _clear(histogram, self.codes.tiles[tile, _BINS])
        for share in range(len(self.spans)):
            first, last = self.spans[share, node, 0], self.spans[share, node, 1]
            rows = at(self.members, depth % 2 * self.members.shape[1] + first)
            _add_to_tile(histogram, self.codes, tile, at(self.packed, 0), rows, last - first)


_NO_CODES = RowCodes(np.empty((0, 0), np.uint8), np.empty((0, 4), np.int64), _NO_SPARSE)
NO_ROWS = NodeRows(_NO_CODES, np.empty(0, np.int64), np.empty((0, 0), np.uint32), np.empty((0, 0, 0), np.int64))


@inlined
def is_fleeting(codes: RowCodes, tile: int, fleeting: int) -> bool:
    """Whether the search builds this tile for itself: a dense one, among the first `fleeting`."""
    return tile < fleeting and codes.tiles[tile, _COLUMN] >= 0


def _sparse(by_feature: NDArray, rows: int, layout: Layout, usual: NDArray, thin: NDArray, crew: Crew) -> Sparse:
    lane = np.flatnonzero(thin[np.arange(len(usual)) // TILE])
    firsts = layout.starts[lane // TILE] + lane % TILE
    lines, ends = np.c_[layout.features[lane], usual[lane], firsts], np.zeros(rows + 1, np.int64)
    _list_unusual(crew, by_feature, lines, ends[1:], np.empty(0, np.uint32))
    row_starts = ends.cumsum()
    places = np.empty(row_starts[-1] + 1, np.uint32)
    _list_unusual(crew, by_feature, lines, row_starts[:-1].copy(), places)
    usual_places = np.r_[firsts + usual[lane] * np.int64(TILE), np.full(-len(lane) % TILE, -1)].reshape(-1, TILE)
    return Sparse(row_starts, places, np.c_[layout.starts[:-1], layout.starts[1:]][thin].copy(), usual_places)


@kernel
def _list_unusual(crew: Crew, by_feature: NDArray, lines: NDArray, ends: NDArray, places: NDArray) -> None:
    """Move a row's end on for each unusual code, and note its place there, unless `places` is empty."""
    if is_whole(crew):
        return share_out(crew, this_call())
    start, stop = own_range(crew, len(ends))
    while start < stop:
        count, end = min(BLOCK, stop - start), at(ends, start)
        for line in range(len(lines)):
            codes, usual, first = (
                at(by_feature, lines[line, 0] * by_feature.shape[1] + start),
                lines[line, 1],
                lines[line, 2],
            )
            for word in range(-(-count // _WORD)):
                unusual = ~true_lanes(load(codes, word * _WORD, _WORD) == usual)
                unusual &= (1 << count % _WORD) - 1 if word == count // _WORD else -1
                while unusual:
                    i, unusual = word * _WORD + lowest_bit(unusual), unusual & (unusual - 1)
                    if len(places):
                        at(places, 0)[end[i]] = first + codes[i] * TILE
                    end[i] += 1
        start += count
    return None


@kernel
def _transpose(crew: Crew, by_feature: NDArray, features: NDArray, by_row: NDArray) -> None:
    if is_whole(crew):
        return share_out(crew, this_call())
    start, stop = own_range(crew, len(by_row))
    while start < stop:
        count = min(BLOCK, stop - start)
        for lane in range(len(features)):
            source, target = at(by_feature, features[lane] * by_feature.shape[1] + start), at(by_row, lane)
            for i in range(count):
                target[(start + i) * by_row.shape[1]] = source[i]
        start += count
    return None


@inlined
def _add_four(tile: Pointer, codes: Pointer, value: int) -> None:
    word = np.int64(same_bits(load(codes, 0, 4), np.uint32))
    tile[(word & 255) * TILE] += value
    tile[(word >> 8 & 255) * TILE + 1] += value
    tile[(word >> 16 & 255) * TILE + 2] += value
    tile[(word >> 24) * TILE + 3] += value


@inlined
def _add_rows(
    unused: int, tile: Pointer, codes: Pointer, width: int, packed: Pointer, rows: Pointer, count: int
) -> None:
    """The tile's last `unused` lanes have no feature."""
    lanes = TILE - (unused & (TILE - 1))
    for i in range(count):
        later = rows[i + (AHEAD if lanes < 8 else AHEAD // 2)]
        prefetch(codes, later * width + lanes - 1)
        prefetch(codes, later * width)
        prefetch(packed, later)
        value, own = packed[rows[i]], at(codes, rows[i] * width)
        if lanes >= 4:
            _add_four(tile, own, value)
        if lanes >= 8:
            _add_four(at(tile, 4), at(own, 4), value)
        if lanes >= 12:
            _add_four(at(tile, 8), at(own, 8), value)
        if lanes == 16:
            _add_four(at(tile, 12), at(own, 12), value)
        if lanes & 1:
            tile[own[lanes - 1] * TILE + lanes - 1] += value
        if lanes & 2:
            tile[own[lanes & 12] * TILE + (lanes & 12)] += value
            tile[own[(lanes & 12) + 1] * TILE + (lanes & 12) + 1] += value


@inlined
def _fold(patterns: Pointer, entries: Pointer) -> None:
    """From sums by the pattern of 8 lanes' bits, add to each lane's entry those with its bit set."""
    for lane in range(7, -1, -1):
        upper, own = at(patterns, 1 << lane), 0
        for i in range(1 << lane):
            own += upper[i]
            patterns[i] += upper[i]
        entries[lane] += own


@inlined
def _add_rows_to_few_bins(
    tile: Pointer, lanes: int, bins: int, codes: Pointer, width: int, packed: Pointer, rows: Pointer, count: int
) -> None:
    """Two codes a pass. Rows are summed by which of 8 lanes have the code, and blanks get what is left of the total."""
    patterns, sums, used = scratch(_PATTERNS, np.int64), scratch(TWO_TILES, np.int64), (1 << lanes) - 1
    for code in range(1, bins, 2):
        _clear(patterns, np.int64(_PATTERNS // TILE))
        _clear(sums, np.int64(2))
        for i in range(count):
            prefetch(codes, rows[i + AHEAD] * width)
            prefetch(codes, rows[i + AHEAD] * width + TILE - 1)
            prefetch(packed, rows[i + AHEAD])
            value, own = packed[rows[i]], load(codes, rows[i] * width, TILE)
            lower, upper = true_lanes(own == code) & used, true_lanes(own == code + 1) & used
            patterns[lower & 255] += value
            patterns[256 + (lower >> 8)] += value
            patterns[512 + (upper & 255)] += value
            patterns[768 + (upper >> 8)] += value
        for part in range(4):
            _fold(at(patterns, 256 * part), at(sums, 8 * part))
        for side in range(min(2, bins - code)):
            found, entries = load(sums, side * TILE, TILE), at(tile, (code + side) * TILE)
            store(entries, 0, load(entries, 0, TILE) + found)
            store(tile, 0, load(tile, 0, TILE) - found)
    for lane in range(lanes):
        tile[lane] += patterns[0]  # folded, it is the rows' total


@inlined
def _clear(tile: Pointer, bins: int) -> None:
    for code in range(bins):
        store(tile, code * TILE, splat(0, TILE))


@inlined
def _add_to_tile(own: Pointer, row_codes: RowCodes, tile: int, packed: Pointer, rows: Pointer, count: int) -> None:
    by_row, tiles, _ = row_codes
    lanes, bins, codes = tiles[tile, _LANES], tiles[tile, _BINS], at(by_row, tiles[tile, _COLUMN])
    if 1 < bins <= _FEW_BINS and count * (lanes - bins // 2 * 4) > bins // 2 * _FOLDING:
        _add_rows_to_few_bins(own, lanes, bins, codes, by_row.shape[1], packed, rows, count)
    else:
        specialised(_add_rows, TILE - lanes, TILE, (own, codes, by_row.shape[1], packed, rows, count))


@inlined
def _add_sparse_rows(histogram: Pointer, sparse: Sparse, packed: Pointer, rows: Pointer, count: int) -> int:
    """Returns the rows' total."""
    starts, places, total = at(sparse.row_starts, 0), at(sparse.places, 0), 0
    for i in range(count):
        prefetch(starts, rows[i + AHEAD])
        prefetch(packed, rows[i + AHEAD])
        prefetch(places, starts[rows[i + AHEAD // 2]])
        value = packed[rows[i]]
        total += value
        for entry in range(starts[rows[i]], starts[rows[i] + 1]):
            histogram[places[entry]] += value
    return total


@inlined
def _fill_usual(histogram: Pointer, sparse: Sparse, total: int) -> None:
    """A usual code gets whatever part of the total the feature's other codes did not."""
    others = scratch(TILE, np.int64)
    for tile in range(len(sparse.tiles)):
        sums = splat(0, TILE)
        for code in range(sparse.tiles[tile, 0] // TILE, sparse.tiles[tile, 1] // TILE):
            sums += load(histogram, code * TILE, TILE)
        store(others, 0, sums)
        for lane in range(TILE):
            if sparse.usual[tile, lane] >= 0:
                histogram[sparse.usual[tile, lane]] = total - others[lane]


@kernel
def accumulate(
    crew: Crew, jobs: NDArray, depth: int, fleeting: int, near: NodeRows, room: NDArray, spares: NDArray, owed: NDArray
) -> None:
    """Lay the jobs' rows end to end, and give each share an equal stretch.

    A share that comes in partway through a job adds to its spare histogram, and notes in `owed` the
    slot that the spare is added to at the end.
    """
    row_codes, packed, members, spans = near
    by_row, tiles, sparse = row_codes
    size, listed = room.shape[1], at(members, depth % 2 * members.shape[1])
    adds, entries = 20 + len(sparse.places) // len(by_row) if len(sparse.tiles) else 0, 0  # for a row, and for a job
    for tile in range(len(tiles)):
        if not is_fleeting(row_codes, tile, fleeting):
            adds += tiles[tile, _LANES] * (tiles[tile, _COLUMN] >= 0)
            entries += tiles[tile, _BINS] * TILE
    if not entries:
        return None
    if is_whole(crew):
        share_out(crew, this_call())
        for share in range(1, crew[2]):
            spare, histogram = at(spares, share * size), at(room, owed[share] * size)
            for tile in range(len(tiles) if owed[share] >= 0 else 0):
                for code in range(0 if is_fleeting(row_codes, tile, fleeting) else tiles[tile, _BINS]):
                    i = tiles[tile, _START] + code * TILE
                    store(histogram, i, load(histogram, i, TILE) + load(spare, i, TILE))
        return None
    clearing = 1 + entries // (4 * adds)  # what it costs, in rows
    length = len(jobs) * clearing
    for job in range(len(jobs)):
        for share in range(len(spans)):
            length += spans[share, jobs[job, 0], 1] - spans[share, jobs[job, 0], 0]
    begin, end = own_range(crew, length)
    reached, owed[crew[1]] = 0, -1
    for job in range(len(jobs)):
        histogram, cleared, total = at(room, jobs[job, 1] * size), False, int(np.int64(0))
        opens = begin <= reached < end
        reached += clearing
        for share in range(len(spans)):
            first, last = spans[share, jobs[job, 0], 0], spans[share, jobs[job, 0], 1]
            start, stop = first + max(begin - reached, 0), min(last, first + end - reached)
            reached += last - first
            if not cleared and (opens or start < stop):
                if not opens:
                    histogram, owed[crew[1]] = at(spares, crew[1] * size), jobs[job, 1]
                for tile in range(len(tiles)):
                    if not is_fleeting(row_codes, tile, fleeting):
                        _clear(at(histogram, tiles[tile, _START]), tiles[tile, _BINS])
                cleared = True
            while start < stop:
                count = min(_RUN, stop - start)
                for tile in range(fleeting, len(tiles)):
                    if tiles[tile, _COLUMN] >= 0:
                        own = at(histogram, tiles[tile, _START])
                        _add_to_tile(own, row_codes, tile, at(packed, 0), at(listed, start), count)
                if len(sparse.tiles):
                    total += _add_sparse_rows(histogram, sparse, at(packed, 0), at(listed, start), count)
                start += count
        if cleared:
            _fill_usual(histogram, sparse, total)
    return None
