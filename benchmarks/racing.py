"""Timing several libraries at one job, side by side."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

OURS = "shrinkboost"
ENOUGH = 1.5  # seconds of timing after which a library is not run again
MOST_TURNS = 5
SHORT = 0.02  # a job of fewer seconds is timed over many calls


@dataclass(frozen=True)
class Result:
    """One line of the table. `seconds` and `losses` are by library; a lower loss is better."""

    job: str
    case: str
    seconds: dict[str, float]
    losses: dict[str, float] = field(default_factory=dict)
    equal: bool = True  # False where each library builds a model of its own choosing

    @property
    def peer(self) -> str:
        return min(self.seconds.keys() - {OURS}, key=self.seconds.__getitem__)

    @property
    def ratio(self) -> float:
        return self.seconds[self.peer] / self.seconds[OURS]


@dataclass(frozen=True)
class Growth:
    """One of our jobs at some size, and at ten times that."""

    case: str
    seconds: list[float]
    peak_bytes: list[int]


def race(jobs: dict[str, Callable[[], Any]]) -> tuple[dict[str, float], dict[str, Any]]:
    """Each library's best time in seconds, and what its job returned. The libraries take turns.

    Compile our kernels beforehand, on a few rows: a long job is run only once.
    """
    best, spent, returned = dict.fromkeys(jobs, float("inf")), dict.fromkeys(jobs, 0.0), {}
    for _ in range(MOST_TURNS):
        for library, job in jobs.items():
            if spent[library] < ENOUGH:
                start, calls = time.perf_counter(), 0
                while (seconds := time.perf_counter() - start) < SHORT:
                    returned[library], calls = job(), calls + 1
                best[library], spent[library] = min(best[library], seconds / calls), spent[library] + seconds
    return best, returned


def process(*arguments: object) -> Callable[[], str]:
    """A job that runs Python anew, and returns what it printed."""
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
