"""A pool: a list whose items stay where they are, in this process or on workers, while functions come to them."""

from collections.abc import Callable, Sequence
from typing import Any

from shrinkboost.machine.team import Crew
from shrinkboost.shards.group import ShardGroup


class Pool[Item]:
    """The items of this one are in this process. A function takes an item, and then the given arguments."""

    remote = False

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items

    def gather[Result](self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """The results, in the items' order. They should be small."""
        return [function(item, *arguments) for item in self._items]

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The sum of the results, which must add without rounding. The first is added to in place."""
        results = (function(item, *arguments) for item in self._items)
        total = next(results, 0)
        for result in results:
            total += result
        return total

    def derive[Result](self, function: Callable[..., Result], *arguments: Any) -> Pool[Result]:
        """The results as a new pool, each kept where its item is, for as long as that pool is."""
        return Pool(self.gather(function, *arguments))

    def as_shard(self) -> Any:
        """A pool of shards, as one shard."""
        return self._items[0] if len(self._items) == 1 else ShardGroup(self.total)

    def crew(self, own: Crew) -> Crew:
        """An argument that reaches a function as the crew of the process that it runs in. `own` is this one's."""
        return own

    def release(self) -> None:
        """Let the items go now. Pools derived from this one keep theirs."""
        self._items = ()

    def close(self) -> None:
        """Give back the files or the workers' memory behind this pool and all that are derived from it."""
