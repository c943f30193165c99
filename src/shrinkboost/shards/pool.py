"""A pool: a list whose items stay where they are, in this process or on workers, while functions come to them."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Pool(Generic[Item]):
    """The items of this one are in this process. A function takes an item, and then the given arguments."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items

    def gather(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """The results, in the items' order. They should be small."""
        return [function(item, *arguments) for item in self._items]

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The sum of the results, which must add without rounding."""
        return sum(function(item, *arguments) for item in self._items)

    def derive(self, function: Callable[..., Result], *arguments: Any) -> "Pool[Result]":
        """The results as a new pool, each kept where its item is, for as long as that pool is."""
        return Pool(self.gather(function, *arguments))

    def as_shard(self) -> Any:
        """A pool of shards, as one shard."""
        (shard,) = self._items
        return shard
