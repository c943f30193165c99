"""Threads that share a kernel's work, at under a microsecond a hand-off.

A tree takes some twenty hand-offs, too many for a thread pool on small data, and Numba's own
threads abort after a fork or under concurrent calls. So helpers wait inside compiled code, watching
a board. A shared kernel takes a `crew` first, and opens with

    if is_whole(crew):
        return share_out(crew, this_call())

which runs the same call once for each share of the work. Any thread may take any share, so a helper
that has lost its core to another process delays nothing that it has not begun.
"""

import os
import threading
import time
from types import TracebackType
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.pointers import I32, Pointer, aligned, at, at_address, call_llvm

type Crew = tuple[int, int, int]  # the board's address, this share or WHOLE, and the count of shares
WHOLE = -1
ALONE: Crew = (0, WHOLE, 1)

# The board has a cache line for each share, since every line that crosses between cores costs up to 0.2 µs.
_LINE = 16
_STATE, _FUNCTION, _ARGUMENTS, _STOP = range(4)
_DONE, _POSTED, _TAKEN = range(3)
_SPINS = 20_000  # looks at the board between offers of the core to another thread
_PATIENCE = 300  # such offers after its last share, a few milliseconds in all, before a helper naps
_I64 = ir.IntType(64)
_SHARE_FUNCTION = ir.FunctionType(ir.VoidType(), [_I64, _I64])


@intrinsic
def _read(_: Any, place: Any) -> Any:
    return types.int64(place), lambda c, b, s, v: b.load_atomic(v[0], "acquire", 8)


@intrinsic
def _write(_: Any, place: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store_atomic(values[1], values[0], "release", 8)

    return types.void(place, types.int64), emit


@intrinsic
def _claim(_: Any, state: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(values[0], _I64(_POSTED), _I64(_TAKEN), "acquire", "acquire"), 1)

    return types.boolean(state), emit


@intrinsic
def _offer_core(_: Any) -> Any:
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    return types.int32(), lambda c, b, s, v: call_llvm(b, name, I32)


@intrinsic
def _run_share(_: Any, function: Any, arguments: Any, share: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], _SHARE_FUNCTION.as_pointer()), values[1:])

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def this_call(_: Any) -> Any:
    """The addresses of the running kernel's arguments, and of a function that calls it on a share."""
    pair = types.UniTuple(types.int64, 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        running = builder.function
        record = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, running.args))
        again = ir.Function(builder.module, _SHARE_FUNCTION, f"{running.name}.share")
        again.linkage = "internal"
        inner = ir.IRBuilder(again.append_basic_block())
        arguments = cgutils.unpack_tuple(
            inner, inner.load(inner.inttoptr(again.args[0], record.type)), len(running.args)
        )
        # Numba passes places for the result and for an exception, then the flattened arguments.
        arguments[0], arguments[3] = inner.alloca(running.args[0].type.pointee), again.args[1]
        inner.call(running, arguments, attrs=("noinline",))
        inner.ret_void()
        return context.make_tuple(builder, pair, [builder.ptrtoint(part, _I64) for part in (again, record)])

    return pair(), emit


@inlined
def _take(line: Pointer, share: int) -> bool:
    """Do a share if it is still unclaimed."""
    if _read(at(line, _STATE)) != _POSTED or not _claim(at(line, _STATE)):
        return False
    _run_share(line[_FUNCTION], line[_ARGUMENTS], share)
    _write(at(line, _STATE), _DONE)
    return True


@inlined
def is_whole(crew: Crew) -> bool:
    return crew[1] == WHOLE


@inlined
def share_out(crew: Crew, call: tuple[int, int]) -> None:
    """Post a call's shares, work on them, and return when all are done."""
    board, shares = at_address(crew[0], np.int64), crew[2]
    if shares == 1:
        return _run_share(call[0], call[1], 0)
    share = shares
    while share:
        share -= 1
        line = at(board, share * _LINE)
        line[_FUNCTION], line[_ARGUMENTS] = call
        _write(at(line, _STATE), _POSTED)
    while share < shares:
        _take(at(board, share * _LINE), share)
        share += 1
    looks = 0
    while share:
        share -= _read(at(board, (share - 1) * _LINE + _STATE)) == _DONE
        looks += 1
        if looks % _SPINS == 0:
            _offer_core()
    return None


@inlined
def own_range(crew: Crew, count: int) -> tuple[int, int]:
    """This share's part of `range(count)`."""
    return count * crew[1] // crew[2], count * (crew[1] + 1) // crew[2]


@kernel
def _help(address: int, share: int) -> bool:
    """Work on one share of each call until the board goes quiet. False means that the team is done."""
    line, looks = at(at_address(address, np.int64), share * _LINE), _SPINS * (_PATIENCE - 1)
    while looks < _SPINS * _PATIENCE and not _read(at(line, _STOP)):
        looks = 0 if _take(line, share) else looks + 1
        if looks % _SPINS == _SPINS - 1:
            _offer_core()
    return not _read(at(line, _STOP))


class Team:
    """The calling thread and its helpers. Within `with`, pass `crew` to shared kernels from that thread."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._board = aligned(size, _LINE * 8).view(np.int64)
        self._board.fill(0)
        self.crew: Crew = (self._board.ctypes.data, WHOLE, size)
        self._helpers = [threading.Thread(target=self._serve, args=(i,), daemon=True) for i in range(1, size)]

    def _serve(self, share: int) -> None:
        while _help(self.crew[0], share):
            time.sleep(0.0003)

    def __enter__(self) -> Self:
        for helper in self._helpers:
            helper.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._board[:, _STOP] = 1
        for helper in self._helpers:
            helper.join()


def thread_count(n_jobs: int | None) -> int:
    """`n_jobs` as scikit-learn reads it, except that None means every core this process may use."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    import joblib  # it knows of containers' quotas, and takes 50 ms to import

    return max(1, joblib.cpu_count() + 1 + (n_jobs or -1))
