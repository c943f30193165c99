"""The memory of a fit from disk, and what a tree costs on Dask: 100 trees of depth 6 on 28 columns and two classes.

python -m benchmarks.scale FOLDER memory  [--rows 20000000] [--limit 1GB] [--only memory,disk,xgboost]
python -m benchmarks.scale FOLDER traffic [--rows 5000000]

The Parquet files are made in FOLDER, a million rows each, and kept. Memory is read from /proc, so this needs Linux.
"""

import argparse
import contextlib
import logging
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np

FILE_ROWS, COLUMNS, RATE, DEPTH = 1_000_000, 28, 0.1, 6
XGBOOST = {"objective": "binary:logistic", "eta": RATE, "max_depth": DEPTH, "tree_method": "hist"}


def made_rows(rows, seed):
    X = np.random.default_rng(seed).standard_normal((COLUMNS, rows), np.float32)
    score = X[0] * X[1] + np.sin(2 * X[2]) + 0.5 * (np.abs(X[3:9]).sum(axis=0) - 4.8) + 0.15 * X[9:20].sum(axis=0)
    y = score + np.random.default_rng(~seed % 1000).logistic(size=rows) > 0
    return {f"x{i}": column for i, column in enumerate(X)} | {"y": y.astype(np.float32)}


def files(folder, rows):
    import polars as pl

    (folder := folder / str(rows)).mkdir(parents=True, exist_ok=True)
    for number, start in enumerate(range(0, rows, FILE_ROWS)):
        if not (path := folder / f"{number:04}.parquet").exists():
            pl.DataFrame(made_rows(min(FILE_ROWS, rows - start), number + 1)).write_parquet(path)
    return folder


def log_loss(predict):
    """On new rows. `predict` gives the second class's probability."""
    import pandas as pd

    test = pd.DataFrame(made_rows(200_000, 0))
    y, p = test.pop("y"), predict(test)
    return float(-np.log(np.where(y, p, 1 - p)).mean())


def ours(trees, **settings):
    from shrinkboost import BoostClassifier

    return BoostClassifier(learning_rate=RATE, n_estimators=trees, max_depth=DEPTH, **settings)


def from_file(folder, trees, limit):
    model = ours(trees, memory_limit=limit).fit(folder, "y")
    return lambda X: model.predict_proba(X)[:, 1]


def xgboost_external(folder, trees):
    import polars as pl
    import xgboost

    class Files(xgboost.DataIter):
        def reset(self):
            self.paths = sorted(folder.iterdir())

        def next(self, input_data):
            if more := bool(self.paths):
                frame = pl.read_parquet(self.paths.pop(0))
                input_data(data=frame.drop("y").to_numpy(order="c"), label=frame["y"].to_numpy())
            return more

    with tempfile.TemporaryDirectory() as cache:
        batches = Files(cache_prefix=f"{cache}/pages")
        batches.reset()
        booster = xgboost.train(XGBOOST, xgboost.ExtMemQuantileDMatrix(batches), trees)
        return lambda X: booster.inplace_predict(X.to_numpy())


def unreclaimable(pid):
    """Anonymous and shared memory, and page tables, in bytes."""
    lines = (line.split() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(1024 * int(line[1]) for line in lines if line[0] in ("RssAnon:", "RssShmem:", "VmPTE:", "VmSwap:"))


def memory(folder, options):
    cases = {"memory": (from_file, "1TB"), "disk": (from_file, options.limit), "xgboost": (xgboost_external,)}
    for name in options.only or cases:
        (fit, *limit), peak = cases[name], 0
        child = multiprocessing.get_context("spawn").Process(target=fit, args=(folder, options.trees, *limit))
        child.start()
        while child.is_alive():
            peak = max(peak, unreclaimable(child.pid))
            time.sleep(0.01)
        print(f"{name:12} peak {peak / 1e6:6,.0f} MB{' BUT FAILED' * bool(child.exitcode)}", flush=True)


@contextlib.contextmanager
def cluster_with(folder, workers):
    """A client, and the rows in equal partitions that its one-thread workers already hold."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster, wait

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    options |= {"worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        rows = dd.read_parquet(folder).to_dask_array(lengths=True)
        parts = rows.rechunk({0: -(-len(rows) // (2 * workers))})
        X, y = parts[:, :COLUMNS].map_blocks(np.ascontiguousarray), parts[:, COLUMNS].map_blocks(np.copy)
        held = []
        for number in range(2 * workers):
            worker = sorted(client.nthreads())[number % workers]
            held.append(
                client.persist([X.blocks[number], y.blocks[number]], workers=[worker], allow_other_workers=False)
            )
        wait(held)
        yield client, *(np.concatenate(each) for each in zip(*held, strict=True))


def ours_on_dask(client, X, y, trees):
    model = ours(trees).fit(X, y)
    return lambda X: model.predict_proba(X)[:, 1]


def lightgbm_on_dask(client, X, y, trees):
    from lightgbm.dask import DaskLGBMClassifier

    settings = {"learning_rate": RATE, "max_depth": DEPTH, "num_leaves": 1 << DEPTH, "verbose": -1}
    model = DaskLGBMClassifier(n_estimators=trees, **settings).fit(X, y)
    return lambda X: model.booster_.predict(X.to_numpy())


def xgboost_on_dask(client, X, y, trees):
    from xgboost import collective
    from xgboost import dask as xgboost

    rows, tracker = xgboost.DaskQuantileDMatrix(client, X, y), collective.Config(tracker_host_ip="127.0.0.1")
    booster = xgboost.train(client, XGBOOST, rows, trees, coll_cfg=tracker)["booster"]
    return lambda X: booster.inplace_predict(X.to_numpy())


def traffic(folder, options):
    """What a tree adds to a fit of no trees. The driver's time includes the scheduler's, which shares its process."""
    from shrinkboost.training.boost import fit_boosted
    from shrinkboost.training.partitions import of_collection

    def costs(client, X, y, trees):
        def clocks():
            return [time.perf_counter(), time.process_time(), sum(client.run(time.process_time).values())]

        before = clocks()
        with of_collection(X, y, None).batches(None) as batches:
            fit_boosted(ours(trees), batches)
        return np.r_[list(vars(batches.pool.cluster.traffic).values()), np.subtract(clocks(), before)]

    for workers, step in ((2, 1), (1, 12), (2, 12), (4, 12)):
        with cluster_with(folder, workers) as (client, X, y):
            X, y = client.persist([X[::step], y[::step]])
            costs(client, X[::10], y[::10], 2)
            start = costs(client, X, y, 0)
            exchanges, sent, received, wall, driver, work = (costs(client, X, y, options.trees) - start) / options.trees
        print(
            f"{len(X):,} rows on {workers}: before the trees {start[0]:.0f} exchanges, {start[2] / 1e6:.1f} MB and "
            f"{start[3]:.2f} s; a tree {exchanges:.1f} exchanges, {sent / workers / 1e3:.1f} kB to and "
            f"{received / workers / 1e3:,.0f} kB from a worker, {wall * 1e3:.1f} ms, of CPU {driver * 1e3:.1f} ms "
            f"on the driver and {work * 1e3:.1f} ms on the workers",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("what", choices=["memory", "traffic"])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--limit", default="1GB")
    parser.add_argument("--only", type=lambda text: text.split(","))
    options = parser.parse_args()
    data = files(options.folder, options.rows or (20_000_000 if options.what == "memory" else 5_000_000))
    {"memory": memory, "traffic": traffic}[options.what](data, options)
