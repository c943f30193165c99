"""The coverage of intervals, and the cost of a report.

    python benchmarks/explain.py intervals DATA
    python benchmarks/explain.py report DATA

DATA is a folder of Parquet files with an index.json that gives each one's name, task, target, exposure and weight.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from shrinkboost import BoostClassifier, BoostRegressor
from shrinkboost.data.examples import Given
from shrinkboost.explain.judging import Trial, gather_evidence
from shrinkboost.model.evidence import evidence_contents

LOSSES = {"regression": "squared_error", "poisson": "poisson", "gamma": "gamma", "tweedie": "tweedie"}


def timed(function, *arguments, **named):
    start = time.perf_counter()
    result = function(*arguments, **named)
    return time.perf_counter() - start, result


def default_model(entry, threads):
    settings = {"categorical_features": entry["categorical"], "n_jobs": threads}
    if entry["task"] in LOSSES:
        return BoostRegressor(loss=LOSSES[entry["task"]], exposure=entry["exposure"], **settings)
    return BoostClassifier(**settings)


def intervals(folder, entries, threads, seed):
    print("data set             test rows  covered   zeros  wide over narrow")
    for entry in entries:
        rows = pd.read_parquet(folder / f"{entry['name']}.parquet").sample(frac=1, random_state=seed)
        test, training = rows[: len(rows) // 5], rows[len(rows) // 5 :]
        model = default_model(entry, threads).fit(training, entry["target"], entry["weight"])
        (low, high), y = model.predict_interval(test).T, test[entry["target"]].to_numpy()
        narrow, wide = np.quantile(high - low, [0.1, 0.9])
        covered = np.mean((low <= y) & (y <= high))
        print(
            f"{entry['name']:20} {len(test):9,} {covered:8.1%} {np.mean(y == 0):7.1%} {wide / narrow:8.1f}", flush=True
        )


def report(folder, entries, threads):
    """The first report's time includes importing matplotlib. Run it twice, so that nothing is left to compile."""
    for entry in entries:
        rows = pd.read_parquet(folder / f"{entry['name']}.parquet")
        fitting, model = timed(default_model(entry, threads).fit, rows, entry["target"], entry["weight"])
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "report.html")
            reporting, _ = timed(model.report, path, rows, entry["target"], entry["weight"])
            print(f"{entry['name']}: fit {fitting:.1f} s, report {reporting:.1f} s, {path.stat().st_size / 1e6:.2f} MB")
        trial = Trial.of(model.model_, Given.gather(rows, entry["target"], entry["weight"]), threads)
        keeping, evidence = timed(gather_evidence, trial.model, trial.examples, trial.scores, "")
        contents = evidence_contents(evidence)
        size = contents.arrays["evidence"].nbytes + len(json.dumps(contents.header))
        print(f"  what the fit keeps of these rows takes {keeping / fitting:.1%} of it, and {size / 1e3:.0f} kB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["intervals", "report"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="by default, the larger regression sets, or fremtpl2_freq")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0, help="of the split into training and test rows")
    given = parser.parse_args()
    index = json.loads((given.data / "index.json").read_text())
    larger = [entry["name"] for entry in index if entry["task"] == "regression" and entry["rows"] >= 5000]
    names = given.sets or (larger if given.part == "intervals" else ["fremtpl2_freq"])
    entries = [entry for entry in index if entry["name"] in names]
    if given.part == "intervals":
        return intervals(given.data, entries, given.threads, given.seed)
    return report(given.data, entries, given.threads)


if __name__ == "__main__":
    main()
