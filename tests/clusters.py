"""Real Dask clusters of worker processes, on loopback."""

import contextlib
import logging
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
from dask import delayed
from distributed import Client, LocalCluster


@contextlib.contextmanager
def local_client(workers, threads=1):
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    options |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=threads, silence_logs=logging.CRITICAL, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def uneven(frame, shares=(0, 0.01, 0.4, 0.4, 0.55, 0.9)):
    """A Dask frame of these rows, cut at those shares of them. The first partition is empty, and so is another."""
    ends = np.r_[0, np.multiply(shares, len(frame)), len(frame)].astype(int)
    parts = [delayed(frame.iloc[start:stop]) for start, stop in pairwise(ends)]
    return dd.from_delayed(parts, meta=frame.iloc[:0], verify_meta=False)
