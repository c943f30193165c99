"""A source: a fit's rows before binning."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from shrinkboost.data import edges
from shrinkboost.data.examples import Examples, Task
from shrinkboost.data.features import NumberFeature
from shrinkboost.machine.team import Crew
from shrinkboost.shards.pool import Pool
from shrinkboost.training.page import Page


class Source(Protocol):
    task: Task
    count: int  # of the rows that have weight
    given_rows: int

    @property
    def sample(self) -> Examples:
        """The rows that `edges.sampled` picks at `sample_share`."""

    @property
    def at_hand(self) -> Examples:
        """All rows if they are in this process's memory, or else the sample."""

    def pages(self, numbers: Sequence[NumberFeature], crew: Crew) -> Pool[Page]: ...


def sample_share(task: Task, count: int) -> float:
    return edges.sample_size(len(task.schema.columns)) / count


class MemorySource:
    def __init__(self, task: Task, examples: Examples, given_rows: int, seed: int) -> None:
        self.task, self.at_hand, self.count, self.given_rows = task, examples, len(examples), given_rows
        self._seed = seed

    @cached_property
    def sample(self) -> Examples:
        if (share := sample_share(self.task, self.count)) >= 1:
            return self.at_hand
        return self.at_hand.take(edges.sampled(np.arange(self.count), share, self._seed))

    def pages(self, numbers: Sequence[NumberFeature], crew: Crew) -> Pool[Page]:
        return Pool([Page.of(self.at_hand, numbers, self.task.schema.categories, crew, self._seed)])
