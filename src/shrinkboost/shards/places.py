"""Which Dask worker holds which partitions, and one exchange with all of them over Dask's own connections."""

import asyncio
import contextlib
import pickle
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

type Reply = bytes | NDArray  # a pickle, or sums as they are
_LOOK = 0.25  # seconds of waiting for workers between checks that they are still there
_REACH = 2.0  # seconds for a worker to answer a first direct call


def shared_out(
    rows: dict[int, int], holders: dict[int, Sequence[str]], threads: dict[str, int]
) -> dict[str, list[int]]:
    """Partitions for each worker, by its threads. One stays where it is unless that would be well past a fair share."""
    fair, load = sum(rows.values()) / sum(threads.values()), Counter[str]()
    shares: dict[str, list[int]] = {}
    for number in sorted(rows, key=lambda number: -rows[number]):
        near = [each for each in holders[number] if load[each] + rows[number] / 2 <= fair * threads.get(each, -1)]
        worker = min(near or threads, key=lambda each: (load[each] + rows[number]) / threads[each])
        load[worker] += rows[number]
        shares.setdefault(worker, []).append(number)
    return shares


@dataclass(eq=False)
class Place:
    """`future` is that of the actor that holds the partitions of these numbers."""

    address: str
    numbers: list[int]
    future: Any
    _call: Callable[[str, bytes], Awaitable[Reply]] | None = None

    async def _directly(self, method: str, message: bytes) -> Reply:
        """What an actor's handle sends, less the detour through the scheduler. It is no public part of Dask."""
        worker = self.future.client.rpc(self.address)
        reply = await worker.actor_execute(actor=self.future.key, function=method, args=[message])
        if reply["status"] != "OK":
            raise reply["exception"]
        return reply["result"]

    async def _connect(self) -> Callable[[str, bytes], Awaitable[Reply]]:
        """The handle serves wherever a direct call fails, as on clusters that let a client reach the scheduler only."""
        actor = await self.future
        if self.future.client.direct_to_workers is not False:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(self._directly("serve_at_once", pickle.dumps([])), _REACH)
                return self._directly
        return lambda method, message: getattr(actor, method)(message)

    async def serve(self, message: bytes, brief: bool) -> Reply | Exception:
        """The actor's reply, or what stood in its way."""
        try:
            self._call = self._call or await self._connect()
            return await self._call("serve_at_once" if brief else "serve", message)
        except Exception as error:
            return error


async def exchange(places: Sequence[Place], message: bytes, brief: bool) -> list[Reply | Exception]:
    """A machine that vanishes closes no connection, so the scheduler is asked about those that are slow to reply."""
    tasks = [asyncio.ensure_future(place.serve(message, brief)) for place in places]
    while (await asyncio.wait(tasks, timeout=_LOOK))[1]:
        workers = await places[0].future.client.nthreads()
        for place, task in zip(places, tasks, strict=True):
            if place.address not in workers or place.future.status not in ("pending", "finished"):
                task.cancel()
    return [ConnectionError("A worker was lost.") if task.cancelled() else task.result() for task in tasks]
