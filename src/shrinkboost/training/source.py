"""A source: a fit's rows, checked but not yet binned, in one part or in many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data import edges
from shrinkboost.data.cells import Cells
from shrinkboost.data.examples import Examples, Given, Task
from shrinkboost.data.features import NumberFeature
from shrinkboost.data.schema import Roles
from shrinkboost.errors import DataError
from shrinkboost.losses.target import Statistics, Target
from shrinkboost.machine.team import Crew
from shrinkboost.shards.pool import Pool
from shrinkboost.training.batches import Batch, Batches, checked
from shrinkboost.training.page import Page

_CELLS_FOR_THE_DRIVER = 10_000_000  # one thread grows a tree on so many in the time that its exchanges would take


@dataclass(frozen=True)
class Part:
    number: int
    examples: Examples


def _part(batch: Batch, task: Task, roles: Roles) -> Part:
    if not (batch.given.counted.any() and batch.given.learnable(task.schema.exposure).any()):
        columns, none = task.schema.columns, np.empty(0, np.int64)
        cells = {i: np.empty(0, np.int32 if each.kind == "category" else np.float64) for i, each in enumerate(columns)}
        return Part(batch.number, Examples(Cells(0, cells), Target(np.empty(0)), none, none, none))
    examples = task.examples(batch.given, roles)
    kept = np.arange(len(examples)) if isinstance(examples.row_numbers, range) else examples.row_numbers
    return Part(batch.number, replace(examples, row_numbers=kept + batch.given.table.first_row))


def _sampled(part: Part, first_rows: Sequence[int], share: float, seed: int) -> Examples:
    rows = edges.sampled(np.arange(*first_rows[part.number : part.number + 2]), share, seed)
    return part.examples.take(rows)


def _page(
    part: Part, numbers: Sequence[NumberFeature], categories: Sequence[int], crew: Crew, seed: int,
    first_rows: Sequence[int],
) -> Page:  # fmt: skip
    return Page.of(part.examples, numbers, categories, crew, seed, part.number, first_rows[part.number])


def _joined(parts: Sequence[Examples]) -> Examples:
    def join(arrays: Sequence[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays)

    def field(holders: Sequence[Any], name: str) -> Any:
        return join([getattr(each, name) for each in holders])

    parts = [part for part in parts if len(part)] or parts
    cells, rows, targets = [part.cells for part in parts], sum(map(len, parts)), [part.target for part in parts]
    if all(each.sparse for each in cells):
        from scipy.sparse import vstack

        matrix, apart = vstack([each.matrix for each in cells], "csr"), list(cells[0].columns)
    else:
        matrix = None
        apart = list(cells[0].columns if cells[0].matrix is None else range(cells[0].matrix.shape[1]))
    return Examples(
        Cells(rows, {index: join([each.column(index) for each in cells]) for index in apart}, matrix),
        Target(*(field(targets, name) for name in ("y", "weight", "offset"))),
        *(field(parts, name) for name in ("row_numbers", "groups", "time", "exposure")),
    )


@dataclass(frozen=True)
class Source:
    """`given_rows` counts those of no weight too."""

    task: Task
    parts: Pool[Part]
    in_memory: bool
    given_rows: int
    seed: int

    @classmethod
    def of(cls, task: Task, given: Given | Batches, roles: Roles, seed: int) -> Source:
        """Batches are used up."""
        if isinstance(given, Given):
            return cls(task, Pool([Part(0, task.examples(given, roles))]), True, given.table.rows, seed)
        source = cls(task, checked(given.pool, _part, task, roles), False, given.rows, seed)
        given.pool.release()
        if not source.count:
            raise DataError("Every row has zero weight or zero exposure, so there is nothing to learn from.")
        few = source._sample_share >= 1 or source.count * len(task.schema.columns) <= _CELLS_FOR_THE_DRIVER
        if source.parts.remote and few:
            return replace(source, parts=Pool([Part(0, _joined(source.parts.gather(lambda part: part.examples)))]))
        return source

    def changed(self, function: Any, *arguments: Any) -> Source:
        """With `function(examples, *arguments)` in place of each part's examples."""
        return replace(
            self, parts=self.parts.derive(lambda part: Part(part.number, function(part.examples, *arguments)))
        )

    @cached_property
    def first_rows(self) -> list[int]:
        """Where each part begins among the rows that have weight, and then their count."""
        return [0, *accumulate(self.parts.gather(lambda part: len(part.examples)))]

    @property
    def count(self) -> int:
        return self.first_rows[-1]

    @property
    def statistics(self) -> Statistics:
        return Statistics(partial(self.parts.total, lambda part, function: part.examples.target.add_up(function)))

    @property
    def _sample_share(self) -> float:
        return edges.sample_size(len(self.task.schema.columns)) / self.count

    @cached_property
    def at_hand(self) -> Examples:
        """All rows if they are in this process's memory, or else a sample, drawn by their numbers alone."""
        if self.in_memory:
            return self.parts.gather(lambda part: part.examples)[0]
        return _joined(self.parts.gather(_sampled, self.first_rows, self._sample_share, self.seed))

    @cached_property
    def sample(self) -> NDArray | slice:
        """The places of that sample among the rows at hand."""
        whole = self._sample_share >= 1 or not self.in_memory
        return slice(None) if whole else edges.sampled(np.arange(self.count), self._sample_share, self.seed)

    def of_rows_at_hand(self, pages: Pool[Page], field: str) -> NDArray:
        """A field of the pages that has an entry for each row."""
        share, seed = 1.0 if self.in_memory else self._sample_share, self.seed
        return np.concatenate(
            pages.gather(lambda page: getattr(page, field)[edges.sampled(page.row_numbers, share, seed)])
        )

    def pages(self, numbers: Sequence[NumberFeature], crew: Crew) -> Pool[Page]:
        categories = self.task.schema.categories
        return self.parts.derive(_page, numbers, categories, self.parts.crew(crew), self.seed, self.first_rows)

    def release(self) -> None:
        """Once there are pages, only the rows at hand are needed."""
        self.at_hand  # noqa: B018
        if not self.in_memory:
            self.parts.release()
