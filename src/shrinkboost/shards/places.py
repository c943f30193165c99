"""Which Dask worker holds which partitions, and one exchange with all of them over Dask's own connections."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from distributed import wait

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
    """`future` is that of the actor that holds the partitions of these numbers.

    Dask's `Actor` handle goes through the scheduler, at twice the cost of the same call made directly.
    """

    address: str
    numbers: list[int]
    future: Any
    _execute: Callable[..., Any] | None = None

    async def _connect(self) -> Callable[..., Any]:
        """Some clusters let a client reach the scheduler only."""
        client = self.future.client
        await wait(self.future)
        if self.future.status == "error":
            raise await self.future.exception()
        if client.direct_to_workers is not False:
            with contextlib.suppress(OSError):
                await asyncio.wait_for(client.rpc(self.address).identity(), _REACH)
                return client.rpc(self.address).actor_execute
        return lambda **call: client.scheduler.proxy(worker=self.address, msg=call | {"op": "actor_execute"})

    async def serve(self, message: bytes, brief: bool) -> bytes | Exception:
        """The actor's reply, or what stood in its way. A `brief` call runs on the worker's event loop itself."""
        try:
            self._execute = self._execute or await self._connect()
            options = {"separate_thread": not brief}
            reply = await self._execute(actor=self.future.key, function="serve", args=[message], kwargs=options)
            return reply["result"] if reply["status"] == "OK" else reply["exception"]
        except Exception as error:
            return error


async def exchange(places: Sequence[Place], message: bytes, brief: bool) -> list[bytes | Exception]:
    """A machine that vanishes closes no connection, so the scheduler is asked about those that are slow to reply."""
    tasks = [asyncio.ensure_future(place.serve(message, brief)) for place in places]
    while (await asyncio.wait(tasks, timeout=_LOOK))[1]:
        workers = await places[0].future.client.nthreads()
        for place, task in zip(places, tasks, strict=True):
            if place.address not in workers or place.future.status not in ("pending", "finished"):
                task.cancel()
    return [ConnectionError("A worker was lost.") if task.cancelled() else task.result() for task in tasks]
