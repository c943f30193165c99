"""Whole-process time of `shrinkboost fit` and `predict` on a CSV file, beside a pandas and LightGBM script.

python benchmarks/files.py [--rows 1000000] [--repeats 3] [--cases numbers,policies] [--reading]
"""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import polars as pl

PEER_FIT = """
import sys, lightgbm, pandas
rows = pandas.read_csv(sys.argv[1])
for name in rows.select_dtypes(exclude="number"):
    rows[name] = rows[name].astype("category")
y = rows.pop("y")
settings = dict(objective=sys.argv[3], learning_rate=0.1, max_depth=6, num_leaves=64, verbose=-1)
lightgbm.train(settings, lightgbm.Dataset(rows, y), 100).save_model(sys.argv[2])
"""
PEER_PREDICT = """
import sys, lightgbm, pandas
model = lightgbm.Booster(model_file=sys.argv[1])
rows = pandas.read_csv(sys.argv[2], usecols=model.feature_name())
for name in rows.select_dtypes(exclude="number"):
    rows[name] = rows[name].astype("category")
predicted = model.predict(rows)
columns = {"prediction": predicted}
if model.params["objective"] == "binary":
    columns = {"prediction": (predicted > 0.5).astype(int), "probability_0": 1 - predicted, "probability_1": predicted}
pandas.DataFrame(columns).to_csv(sys.argv[3], index=False)
"""


def numbers(rows, random):
    """28 columns of decimals, and a number to predict."""
    X = random.normal(size=(rows, 28)).round(5)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + np.abs(X[:, 3:9]).sum(axis=1) + random.normal(size=rows)
    return pl.DataFrame(X).with_columns(y=y.round(5)), "regression"


def policies(rows, random):
    """Six columns of short numbers and four of text, and two classes to predict."""
    columns = {f"count{i}": random.integers(0, most, rows) for i, most in enumerate([15, 30, 80, 200, 20_000])}
    columns["share"] = random.uniform(0, 1, rows).round(2)
    score = np.sin(columns["count2"] / 10) + columns["share"] * (columns["count0"] > 7) - 1
    for i, levels in enumerate([2, 6, 12, 22]):
        codes = random.integers(0, levels, rows)
        columns[f"kind{i}"] = np.array([f"level{code}" for code in range(levels)])[codes]
        score += random.normal(0, 0.4, levels)[codes]
    return pl.DataFrame(columns | {"y": (score + random.logistic(size=rows) > 0).astype(int)}), "binary"


def best_times(commands, repeats):
    """Each command's least wall time, with the commands taking turns."""
    times = np.empty((repeats, len(commands)))
    for repeat, place in np.ndindex(times.shape):
        start = time.perf_counter()
        subprocess.run([sys.executable, *map(str, commands[place])], check=True, stdout=subprocess.DEVNULL)
        times[repeat, place] = time.perf_counter() - start
    return times.min(axis=0)


def whole_process(name, data, objective, folder, repeats):
    ours, theirs, out = ["-m", "shrinkboost"], folder / "model.txt", [folder / "ours.csv", folder / "theirs.csv"]
    plain = ["--target", "y", "--learning-rate", 0.1, "--n-estimators", 100, "--max-depth", 6]
    jobs = {
        "fit": ([*ours, "fit", data, *plain, "-o", folder / "model.sb"], ["-c", PEER_FIT, data, theirs, objective]),
        "predict": (
            [*ours, "predict", folder / "model.sb", data, "-o", out[0]],
            ["-c", PEER_PREDICT, theirs, data, out[1]],
        ),
    }
    for job, commands in jobs.items():
        own, peer = best_times(commands, repeats)
        print(
            f"{name:9} {job:8} shrinkboost {own:5.2f} s   pandas + LightGBM {peer:5.2f} s   {peer / own:.1f}x",
            flush=True,
        )
    y = pl.read_csv(data, columns=["y"])["y"]
    errors = [((pl.read_csv(path)[:, -1] - y) ** 2).mean() for path in out]
    print(f"{name:9} mean squared error of the output: {errors[0]:.4f} against {errors[1]:.4f}")


def reading_alone(name, data, repeats):
    import duckdb
    import pandas

    from shrinkboost.data.files.source import DataFile

    readers = {
        "shrinkboost": lambda: DataFile(data).table(),
        "pandas": lambda: pandas.read_csv(data),
        "DuckDB": lambda: duckdb.read_csv(str(data)).fetchnumpy(),
        "DuckDB, types from all rows": lambda: duckdb.read_csv(str(data), sample_size=-1).fetchnumpy(),
    }
    times = {label: min(timeit.repeat(read, number=1, repeat=repeats)) for label, read in readers.items()}
    print(f"{name:9} reading  " + "   ".join(f"{label} {seconds:.2f} s" for label, seconds in times.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="The best is kept, which also leaves out compiling.")
    parser.add_argument("--cases", default="numbers,policies")
    parser.add_argument("--reading", action="store_true", help="Time only the reading, within one process.")
    arguments = parser.parse_args()
    for name in arguments.cases.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            frame, objective = {"numbers": numbers, "policies": policies}[name](
                arguments.rows, np.random.default_rng(0)
            )
            frame.write_csv(data := Path(scratch) / "data.csv")
            if arguments.reading:
                reading_alone(name, data, arguments.repeats)
            else:
                whole_process(name, data, objective, Path(scratch), arguments.repeats)


if __name__ == "__main__":
    main()
