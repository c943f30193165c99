"""`shrinkboost fit` and `predict` as whole processes, beside the scripts in `peer_command.py`.

Each fits 100 trees of depth 6 at rate 0.1, and then predicts as many new rows, on which the loss is taken.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.racing import OURS, Result, process, race

PEER_SCRIPT = Path(__file__).with_name("peer_command.py")
PLAIN = ["--target", "y", "--learning-rate", 0.1, "--n-estimators", 100, "--max-depth", 6]
YEAR = 365 * 86400


def numbers(rows, random, columns):
    X = random.normal(size=(rows, columns)).round(5)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + np.abs(X[:, 3:9]).sum(axis=1) + random.normal(size=rows)
    return pl.DataFrame(X).with_columns(y=y.round(5))


def orders(rows, random, customers):
    """Four numbers, a date, a time to the second, and text of 3, 40 and `customers` levels."""
    seconds, days = random.integers(50 * YEAR, 55 * YEAR, rows), random.integers(0, 15_000, rows)
    amount, items = random.lognormal(3, 1, rows).round(2), random.integers(1, 20, rows)
    columns = {"amount": amount, "items": items, "discount": random.uniform(size=rows).round(2)}
    columns |= {"miles": random.integers(0, 3000, rows), "born": days.astype("M8[D]")}
    columns["placed"] = seconds.astype("M8[s]").astype("M8[ms]")
    y = np.log(amount) * (items > 7) + np.sin(seconds / YEAR) + days / 10_000 + random.normal(size=rows)
    for name, levels in {"channel": 3, "region": 40, "customer": customers}.items():
        codes = random.integers(0, levels, rows)
        columns[name] = pl.Series([f"{name[:3]}-{code:x}" for code in range(levels)])[codes]
        y += np.random.default_rng(levels).normal(0, 0.5, levels)[codes]
    return pl.DataFrame(columns | {"y": y.round(3)})


def write(frame, path):
    if path.suffix == ".csv":
        frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    else:
        frame.write_parquet(path)


def jobs(folder, suffix, peers):
    """By job and library. Each library works in a folder of its own name."""
    old, new, model = folder / f"old{suffix}", folder / f"new{suffix}", folder / OURS / "model.sb"
    fit = {OURS: process("-m", OURS, "fit", old, *PLAIN, "-o", model)}
    predict = {OURS: process("-m", OURS, "predict", model, new, "-o", folder / OURS / "predicted.csv")}
    for library in peers:
        fit[library] = process(PEER_SCRIPT, library, "fit", old, folder / library)
        predict[library] = process(PEER_SCRIPT, library, "predict", new, folder / library)
    return {"fit": fit, "predict": predict}


def prepare(folder, frame, suffix):
    """Write the first half of the rows to learn from and the second to predict. Return the second's targets."""
    half = len(frame) // 2
    write(frame[:half], folder / f"old{suffix}")
    write(frame[half:].drop("y"), folder / f"new{suffix}")
    return frame["y"][half:]


def commands(name, make, rows, suffix, peers):
    frame = make(2 * rows, np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as scratch:
        folder, libraries = Path(scratch), (OURS, *peers)
        for library in libraries:
            (folder / library).mkdir()
        prepare(folder, frame[: min(2 * rows, 1000)], suffix)
        for job in jobs(folder, suffix, ()).values():  # which compiles
            job[OURS]()
        y = prepare(folder, frame, suffix)
        seconds = {job: race(each)[0] for job, each in jobs(folder, suffix, peers).items()}
        losses = {each: ((pl.read_csv(folder / each / "predicted.csv")[:, 0] - y) ** 2).mean() for each in libraries}
    for job, each in seconds.items():
        yield Result(f"{job} command", name, each, losses)


def case(make, rows, suffix, peers=("LightGBM", "XGBoost")):
    return partial(commands, make=make, rows=rows, suffix=suffix, peers=peers)


narrow, wide = partial(numbers, columns=28), partial(numbers, columns=2000)
few_customers, many_customers = partial(orders, customers=20), partial(orders, customers=100_000)
# On 100,000 levels XGBoost takes eight times as long as LightGBM to fit, and longer to predict, so it is left out.
CASES = {
    "CSV, 500 rows with text and dates": case(few_customers, 500, ".csv"),
    "CSV, 1M x 28": case(narrow, 1_000_000, ".csv"),
    "CSV, 1M rows with times and 100,000 levels": case(many_customers, 1_000_000, ".csv", ["LightGBM"]),
    "Parquet, 1M rows with times and 100,000 levels": case(many_customers, 1_000_000, ".parquet", ["LightGBM"]),
    "CSV, 5,000 x 2,000": case(wide, 5000, ".csv"),
    "Parquet, 5,000 x 2,000": case(wide, 5000, ".parquet"),
}
