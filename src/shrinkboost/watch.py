"""How a long fit tells of its progress, and learns that it should stop."""

import time

from shrinkboost.machine.jit import compile_seconds


class Watch:
    """The command line subclasses it to draw a bar, and sets `interrupted` on Ctrl-C."""

    def __init__(self) -> None:
        self.interrupted = False
        self.limit: float | None = None
        self._began = self._now()

    @staticmethod
    def _now() -> float:
        return time.perf_counter() - compile_seconds()

    def start(self, limit: float | None) -> None:
        self.limit, self._began = limit, self._now()

    @property
    def elapsed(self) -> float:
        """Seconds since the start, compiling aside."""
        return self._now() - self._began

    def should_stop(self, share: float = 1.0) -> bool:
        """Whether the fit was interrupted, or has used this share of its time."""
        return self.interrupted or (self.limit is not None and self.elapsed >= share * self.limit)

    def progress(self, stage: str, done: float, total: float | None) -> None:
        """Called often. `total` may be an estimate that changes."""
