"""A pool whose items are on Dask workers, in one actor for each.

A call is one exchange with each worker. Deriving and releasing wait, and go along with the next.
Every pool knows how it was made, so a lost worker's items are made again on the others, and the call is put to those.
"""

import itertools
import pickle
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np
from distributed import Client

from shrinkboost.errors import DataError, ShrinkboostError
from shrinkboost.machine.team import Crew, Team
from shrinkboost.shards.group import Call, ShardGroup, make_calls
from shrinkboost.shards.places import Place, Reply, exchange, shared_out
from shrinkboost.shards.pool import Pool

_LOSSES = 4  # in one call, after which the call itself is taken to be the cause
_BRIEF = 0.25  # seconds; while a tree's calls take less, a worker's hand-over to a thread would be a large part
_serving = threading.local()


def _own_crew() -> Crew:
    return _serving.crew


class _WorkersCrew:
    def __reduce__(self) -> tuple:
        return _own_crew, ()


class Holding:
    """The actor: some of the items of each pool. Those of pool 0 are partitions, each with its number."""

    def __init__(self, threads: int, numbers: Sequence[int], *partitions: Any) -> None:
        self._pools: dict[int, list[Any]] = {0: list(zip(numbers, partitions, strict=True))}
        self._team = Team(threads).__enter__()
        weakref.finalize(self, self._team.__exit__, None, None, None)

    def serve(self, message: bytes) -> Reply:
        """An error is an answer too, so that it cannot be mistaken for a lost connection."""
        _serving.crew = self._team.crew
        try:
            answer = make_calls(self, pickle.loads(message))
            is_sums = isinstance(answer, np.ndarray) and answer.dtype == np.int64  # which Dask sends with no copy
            return answer if is_sums else pickle.dumps(answer, 5)
        except Exception as error:
            return cloudpickle.dumps(_Failure(error))

    async def serve_at_once(self, message: bytes) -> Reply:
        """Dask runs a coroutine on the worker's event loop, with no hand-over to a thread."""
        return self.serve(message)

    def gather(self, pool: int, function: Callable[..., Any], arguments: tuple) -> list[Any]:
        return Pool(self._pools[pool]).gather(function, *arguments)

    def total(self, pool: int, function: Callable[..., Any], arguments: tuple) -> Any:
        return Pool(self._pools[pool]).total(function, *arguments)

    def derive(self, pool: int, parent: int, call: bytes) -> None:
        self._pools[pool] = self.gather(parent, *pickle.loads(call))

    def release(self, pool: int) -> None:
        self._pools.pop(pool, None)


@dataclass(frozen=True)
class _Failure:
    error: Exception


@dataclass(frozen=True, eq=False)
class _Recipe:
    """How a pool was made from its parent, and for a pool of shards the calls that have changed it since."""

    number: int
    parent: _Recipe | None = None
    call: bytes = b""
    history: list[Call] = field(default_factory=list)

    @property
    def making(self) -> list[Call]:
        made = [Call(Holding.derive, (self.number, self.parent.number, self.call))] if self.parent else []
        return made + [Call(Holding.gather, (self.number, make_calls, (self.history,)))] * bool(self.history)


@dataclass
class Traffic:
    """Between the driver and all workers, without Dask's envelopes."""

    exchanges: int = 0
    sent: int = 0
    received: int = 0


class Cluster:
    """`partitions` are Dask's delayed objects. `describe` gives one's count of rows, and a checksum of them."""

    def __init__(
        self, client: Client, partitions: Sequence[Any], describe: Callable[[Any], tuple[int, int]], n_jobs: int | None
    ) -> None:
        self._client, self._partitions, self._describe = client, partitions, describe
        self._most_threads = n_jobs if n_jobs and n_jobs > 0 else 1024
        self._descriptions: dict[int, tuple[int, int]] = {}
        self._numbers, self._waiting, self._live = itertools.count(1), list[Call](), dict[int, _Recipe]()
        self._places: list[Place] = []
        self.traffic, self._brief = Traffic(), False

    def open(self) -> tuple[ClusterPool, list[int]]:
        """The pool of numbered partitions, and their counts of rows."""
        numbers = range(len(self._partitions))
        self._places = self._place(numbers)
        return ClusterPool(self, _Recipe(0)), [self._descriptions[number][0] for number in numbers]

    def close(self) -> None:
        self._client.cancel([place.future for place in self._places])
        self._places = []

    def _place(self, numbers: Sequence[int]) -> list[Place]:
        """Compute partitions, and start the actors that will hold them."""
        client = self._client
        futures = dict(zip(numbers, client.compute([self._partitions[number] for number in numbers]), strict=True))
        described = client.gather(client.map(self._describe, list(futures.values()), pure=False))
        for number, description in zip(numbers, described, strict=True):
            if self._descriptions.setdefault(number, description) != description:
                raise DataError(
                    f"A worker was lost, and partition {number} came out differently when Dask made it again. "
                    "Write the rows to Parquet first, and fit on those."
                )
        while not (threads := client.nthreads()):
            client.wait_for_workers(1)
        has, places = client.who_has(list(futures.values())), []
        holders = {number: has.get(future.key, ()) for number, future in futures.items()}
        for worker, own in shared_out({n: self._descriptions[n][0] for n in numbers}, holders, threads).items():
            arguments = min(threads[worker], self._most_threads), own, *map(futures.get, own)
            places.append(
                Place(worker, own, client.submit(Holding, *arguments, actor=True, workers=[worker], pure=False))
            )
        return places

    def _exchange(self, places: list[Place], calls: list[Call]) -> tuple[list[tuple[Place, Any]], list[Exception]]:
        """The answers, and why any other place gave none."""
        message, answers = cloudpickle.dumps(calls, 5), []
        began, brief = time.perf_counter(), self._brief and len(calls) == 1 and make_calls in calls[0].arguments
        replies = self._client.sync(exchange, places, message, brief)
        self._brief = time.perf_counter() - began < _BRIEF
        self.traffic.exchanges += 1
        for place, reply in zip(places, replies, strict=True):
            if not isinstance(reply, Exception):
                self.traffic.sent += len(message)
                self.traffic.received += memoryview(reply).nbytes
                answer = pickle.loads(reply) if isinstance(reply, bytes) else np.require(reply, requirements="W")
                if isinstance(answer, _Failure):
                    raise answer.error
                answers.append((place, answer))
        return answers, [reply for reply in replies if isinstance(reply, Exception)]

    def _remaking(self) -> list[Call]:
        """The calls that make the items of every pool that is in use, from the partitions."""
        live, needed = dict(self._live), dict[int, _Recipe]()
        for recipe in live.values():
            ancestor: _Recipe | None = recipe
            while ancestor:
                needed[ancestor.number], ancestor = ancestor, ancestor.parent
        calls = [call for number in sorted(needed) for call in needed[number].making]
        return calls + [Call(Holding.release, (number,)) for number in needed.keys() - live.keys()]

    def ask(self, question: Call) -> list[tuple[Place, Any]]:
        """An answer from each place. Those that answered are not asked again, since a call may change a shard."""
        waiting = [self._waiting.pop(0) for _ in range(len(self._waiting))]  # the collector may add to it at any time
        answers, losses = self._exchange(self._places, [*waiting, question])
        for attempt in itertools.count(1):
            if not losses:
                break
            if attempt == _LOSSES:
                raise ShrinkboostError(
                    f"Workers were lost {_LOSSES} times at the same step. See their logs: they may lack memory, "
                    "or this version of shrinkboost."
                ) from losses[0]
            answered = [place for place, _ in answers]
            lost = [place for place in self._places if place not in answered]
            self._client.cancel([place.future for place in lost])
            new = self._place(sorted(number for place in lost for number in place.numbers))
            self._places = answered + new
            more, losses = self._exchange(new, [*self._remaking(), question])
            answers += more
        return answers

    def recipe(self, parent: _Recipe, function: Callable[..., Any], arguments: tuple) -> _Recipe:
        return _Recipe(next(self._numbers), parent, cloudpickle.dumps((function, arguments), 5))

    def make(self, recipe: _Recipe) -> None:
        self._live[recipe.number] = recipe
        self._waiting += recipe.making

    def release(self, recipe: _Recipe) -> None:
        del self._live[recipe.number]
        self._waiting.append(Call(Holding.release, (recipe.number,)))


class ClusterPool[Item](Pool[Item]):
    remote = True

    def __init__(self, cluster: Cluster, recipe: _Recipe) -> None:
        self.cluster, self._recipe = cluster, recipe
        cluster.make(recipe)
        self._release = weakref.finalize(self, cluster.release, recipe)

    def gather[Result](self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        answers = self.cluster.ask(Call(Holding.gather, (self._recipe.number, function, arguments)))
        results = {number: each for place, own in answers for number, each in zip(place.numbers, own, strict=True)}
        return [results[number] for number in range(len(results))]

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        answers = self.cluster.ask(Call(Holding.total, (self._recipe.number, function, arguments)))
        return Pool(answers).total(lambda answered: answered[1])

    def derive[Result](self, function: Callable[..., Result], *arguments: Any) -> ClusterPool[Result]:
        return ClusterPool(self.cluster, self.cluster.recipe(self._recipe, function, arguments))

    def as_shard(self) -> ShardGroup:
        return ShardGroup(self.total, self._recipe.history)

    def crew(self, own: Crew) -> Any:
        return _WorkersCrew()

    def release(self) -> None:
        self._release()

    def close(self) -> None:
        self.cluster.close()
