"""The decorators that compile code, and the disk cache behind them.

Kernels fill the buffers they are given: they cannot allocate, which spares them Numba's reference
counts and much of its compile time. There is no `fastmath`, so NaN tests work and a row's result
never depends on where in a loop it fell.
"""

import contextlib
import functools
import gc
import hashlib
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import intrinsic, overload_method

_IMPORTS_A_CONSTANT = re.compile(rb"\nfrom shrinkboost\.([\w.]+) import [(\s]*[A-Z_]{3,}\b")  # constants sort first
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_UNNOTICED = 2.0  # seconds of compiling that pass without a notice, as for a new type of input


@functools.cache
def source_stamp() -> str:
    """A digest of every module that holds compiled code, or constants for it.

    Numba's own stamp covers one file, and so misses an edit to a callee in another.
    """
    root = Path(__file__).parents[1]
    sources = (path.read_bytes() for path in sorted(root.rglob("*.py")))
    compiled = b"".join(text for text in sources if b"shrinkboost.machine.jit" in text or b"numba" in text)
    homes = sorted({name.decode().replace(".", "/") for name in _IMPORTS_A_CONSTANT.findall(compiled)})
    return hashlib.sha256(b"".join([compiled, *((root / f"{home}.py").read_bytes() for home in homes)])).hexdigest()


@functools.cache
def _announce_compiling() -> None:
    print("shrinkboost: compiling code that is new to this machine. It takes about 20 s, and is kept.", file=sys.stderr)


class _StampedFiles(IndexDataCacheFile):
    """Numba writes the index before the code, and reuses file names. So the code itself says what it is for.

    A full disk, a Ctrl-C or a second process would otherwise leave the index pointing at other code.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (source_stamp(), key, data))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):  # whatever a damaged file raises, compiling mends it
            stamp, own_key, data = super().load(key)
            return data if (stamp, own_key) == (source_stamp(), key) else None

    def _load_index(self) -> Any:
        with contextlib.suppress(Exception):
            return super()._load_index()
        return {}


class _PackageCache(FunctionCache):
    seconds = 0.0

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _StampedFiles(self.cache_path, self._impl.filename_base, source_stamp())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self._asked = time.perf_counter() - _PackageCache.seconds  # so that a callee's compile counts once
        # Not through Numba's own, which first imports all that the compiler needs: a quarter of a second.
        found = self._load_overload(sig, target_context)
        if found is None and _PackageCache.seconds > _UNNOTICED:
            _announce_compiling()
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only another compile
            super().save_overload(sig, data)
        _PackageCache.seconds = time.perf_counter() - self._asked


def compile_seconds() -> float:
    """How long this process has spent compiling."""
    return _PackageCache.seconds


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Its searches would add a tenth to a compile."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and keep its machine code on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled.compile = _collector_paused()(compiled.compile)
    with contextlib.suppress(RuntimeError):  # no folder can be written to, so each process compiles
        compiled._cache = _PackageCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return numba.njit(**_OPTIONS, forceinline=True, no_cpython_wrapper=True)(function)


@intrinsic(prefer_literal=True)
def specialised(typing: Any, function: Any, case: Any, cases: Any, arguments: Any) -> Any:
    """Call the inlined `function(case, *arguments)`, through a copy of its own for each case in `range(cases)`.

    `cases` is a constant. In each copy so is `case`, and the branches on it are gone.
    """
    if not isinstance(cases, numba.types.Literal):
        return None
    inner = function.get_call_type(typing, (numba.types.int64, *arguments), {})

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        call, number = context.get_function(function, inner), values[1]
        rest = [builder.extract_value(values[3], place) for place in range(len(arguments))]
        other, end = builder.append_basic_block(), builder.append_basic_block()
        switch, branches = builder.switch(number, other), [(number, other)]
        for constant in map(number.type, range(cases.literal_value)):
            branches.append((constant, builder.append_basic_block()))
            switch.add_case(*branches[-1])
        for value, block in branches:
            builder.position_at_end(block)
            call(builder, [value, *rest])
            builder.branch(end)
        builder.position_at_end(end)

    return numba.types.void(function, numba.types.int64, cases, arguments), emit


def method[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a named tuple's method, as Python does."""

    @functools.wraps(function)
    def choose(owner: Any, *_: Any) -> Any:
        return function if getattr(owner.instance_class, function.__name__, None) is function else None

    overload_method(numba.types.NamedTuple, function.__name__, jit_options=_OPTIONS)(choose)
    return function
