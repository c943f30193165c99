"""Exports against `predict`: the largest relative difference, and each runtime's time on one thread.

FOLDER holds Parquet files and an index.json that gives each one's name, task, target, exposure, weight and
categorical columns. The rows that are predicted take no part in the fit.
"""

import argparse
import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pyarrow.parquet

from shrinkboost import BoostClassifier, BoostRegressor, StreamClassifier, StreamRegressor

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import runtimes


def fitted(entry, table, settings, stream):
    settings = settings | {"categorical_features": entry["categorical"]}
    if entry["task"] in ("binary", "multiclass"):
        estimator = (StreamClassifier if stream else BoostClassifier)(**settings)
    else:
        loss = "squared_error" if entry["task"] == "regression" else entry["task"]
        estimator = (StreamRegressor if stream else BoostRegressor)(loss=loss, exposure=entry["exposure"], **settings)
    return estimator.fit(table, entry["target"], entry["weight"])


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def measure(runtime, estimator, table):
    table = table.append_column("row id", [np.arange(len(table))])
    exported, writing = timed(lambda: runtime.export(estimator, keep="row id" if runtime.dialect else None))
    runtime.load(table[:1])
    _, first_row = timed(runtime.run, exported)
    runtime.load(table)
    found, all_rows = timed(runtime.run, exported)
    if runtime.dialect:  # a database may store rows in any order
        table = table.take(found["row id"])
    expected, numbers = runtimes.expected_and_found(estimator, table, found)
    difference = np.max(np.abs(numbers - expected) / np.maximum(np.abs(expected), 1e-300))
    same = not hasattr(estimator, "classes_") or list(found["prediction"]) == estimator.predict(table).tolist()
    print(
        f"  {runtime.dialect or 'onnx':<10} difference {difference:.0e}{'' if same else ' AND OTHER CLASSES'}"
        f"  {len(exported) / 1e6:5.1f} MB  export {writing:5.2f} s  1 row {first_row:5.2f} s"
        f"  {len(table):,} rows {all_rows:6.2f} s",
        flush=True,
    )
    return difference if same else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the data sets; by default, all")
    parser.add_argument("--rows", type=int, default=500, help="to predict")
    parser.add_argument("--training-rows", type=int, default=None)
    parser.add_argument("--settings", type=json.loads, default={}, help="the estimators' parameters, as JSON")
    parser.add_argument("--stream", action="store_true", help="fit streaming models")
    given, differences = parser.parse_args(), []
    warnings.simplefilter("ignore")
    with runtimes.private_postgresql() as postgresql:
        for entry in json.loads((given.folder / "index.json").read_text()):
            if given.names and entry["name"] not in given.names:
                continue
            table = pyarrow.parquet.read_table(given.folder / f"{entry['name']}.parquet")
            table = table.take(np.random.default_rng(0).permutation(len(table)))
            rows = min(given.rows, len(table) // 4)
            estimator = fitted(entry, table[rows:][: given.training_rows], given.settings, given.stream)
            leaves = [] if given.stream else estimator.model_.forest.trees["leaves"]
            print(f"{entry['name']}: {len(leaves):,} trees, {sum(leaves):,} leaves", flush=True)
            for runtime in (runtimes.Onnx(), runtimes.DuckDB(), runtimes.SQLite(), postgresql):
                differences.append(measure(runtime, estimator, table[:rows]))
    print(f"Largest relative difference: {np.max(differences):.1e}")


if __name__ == "__main__":
    main()
