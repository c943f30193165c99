"""A progress bar on a terminal, and a Ctrl-C that ends the fit but keeps its work."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

from shrinkboost.watch import Watch

INTERRUPTED = 130  # the exit status after Ctrl-C


class _Bar(Watch):
    def __init__(self, display: Any) -> None:
        super().__init__()
        self._display, self._stage = display, "Preparing"
        self._task = display.add_task(self._stage, total=None)

    def progress(self, stage: str, done: float, total: float | None) -> None:
        if stage != self._stage:
            self._display.remove_task(self._task)
            self._stage, self._task = stage, self._display.add_task(stage, total=total)
        self._display.update(self._task, completed=done, total=total)


@contextlib.contextmanager
def watching() -> Iterator[Watch]:
    """The first Ctrl-C asks the fit to stop; a second one aborts it."""
    with contextlib.ExitStack() as stack:
        watch = Watch()
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            watch = _Bar(stack.enter_context(Progress(console=Console(stderr=True), transient=True)))

        def interrupt(*_: object) -> None:
            watch.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        yield watch
