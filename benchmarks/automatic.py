"""What each part of the automatic fit is worth, and what a rate path costs beside `lightgbm.cv`.

python benchmarks/automatic.py ablate FOLDER [--rows N]
python benchmarks/automatic.py path FOLDER [--only NAME ...]

FOLDER holds Parquet files and an index.json that lists each one's name, task, target, exposure and weight.
"""

import argparse
import contextlib
import json
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.stats import gmean

from shrinkboost import BoostClassifier, BoostRegressor, rate_path
from shrinkboost.data.examples import Given
from shrinkboost.selection.comparison import DEFAULT_RATES

WITHOUT = {  # settings, and a constant to replace
    "Racing depths (always 6)": ({"max_depth": 6}, None),
    "Random and symmetric cuts (always the best)": ({"splitter": "best"}, None),
    "Choosing the rate (always 0.3)": ({"learning_rate": 0.3}, None),
    "Averaging folds (`refit=True`)": ({"refit": True}, None),
    "Blending tied shapes": ({}, ("shrinkboost.selection.race._BLENDED", 1)),
    "Pairs of categories": ({}, ("shrinkboost.training.rows._PAIRED_COLUMNS", 0)),
    "One tree for all classes": ({"class_trees": "separate"}, None),
}


def data_sets(arguments):
    """Each one's entry, with its training rows and its test rows."""
    for entry in json.loads((arguments.folder / "index.json").read_text()):
        if not arguments.only or entry["name"] in arguments.only:
            frame = pd.read_parquet(arguments.folder / f"{entry['name']}.parquet").sample(frac=1, random_state=1)
            count = min(arguments.rows, len(frame) * 7 // 10)
            test = frame[count : count + 50_000]
            if entry["task"] == "multiclass":
                test = test[test[entry["target"]].isin(frame[entry["target"]][:count])]
            yield entry, frame[:count], test


def estimator(entry, **settings):
    if entry["task"] in ("binary", "multiclass"):
        return BoostClassifier(**settings)
    return BoostRegressor(
        loss=entry["task"].replace("regression", "squared_error"), exposure=entry["exposure"], **settings
    )


def loss_and_seconds(entry, train, test, settings, constant):
    with mock.patch(*constant) if constant else contextlib.nullcontext():
        start = time.process_time()
        model = estimator(entry, n_jobs=1, **settings).fit(train, entry["target"], entry["weight"]).model_
    seconds = time.process_time() - start
    return np.array(
        [model.task.loss.mean_loss(*model.scored(Given.gather(test, entry["target"], entry["weight"]))), seconds]
    )


def ablate(arguments):
    ratios = {name: [] for name in WITHOUT}
    for entry, train, test in data_sets(arguments):
        loss_and_seconds(entry, train[:500], train[:500], {"n_estimators": 2}, None)  # compiles
        whole = loss_and_seconds(entry, train, test, {}, None)
        many = sum(train[name].nunique() >= 50 for name in entry["categorical"])
        idle = {"Pairs of categories": many < 2, "One tree for all classes": entry["task"] != "multiclass"}
        for name, change in WITHOUT.items():
            if not idle.get(name):
                ratios[name].append(loss_and_seconds(entry, train, test, *change) / whole)
    print("| Without | Sets | Worse on | Better on | Test loss, median | Mean | Time |\n|---|---|---|---|---|---|---|")
    for name, found in ratios.items():
        loss, seconds = np.array(found).T
        changes = f"{np.median(loss) - 1:+.2%} | {gmean(loss) - 1:+.2%} | {gmean(seconds):.2f}x"
        print(f"| {name} | {len(loss)} | {(loss > 1).sum()} | {(loss < 1).sum()} | {changes} |")


def path(arguments):
    """Both grow trees of depth 6 on five folds, and wait 50 rounds past the best."""
    import lightgbm

    ratios = []
    for entry, train, _ in data_sets(arguments):
        X, y = train.drop(columns=entry["target"]), train[entry["target"]]
        X, classifies = X.astype(dict.fromkeys(entry["categorical"], "category")), entry["task"] == "binary"
        y = y.astype("category").cat.codes if classifies else y
        model = estimator(entry | {"exposure": None}, n_iter_no_change=50, n_jobs=2)
        rate_path(model, X[:500], y[:500], [0.5])  # compiles
        start = time.perf_counter()
        ours = rate_path(model, X, y).best.loss
        middle, rows, theirs = time.perf_counter(), lightgbm.Dataset(X, y, free_raw_data=False), []
        for rate in DEFAULT_RATES:
            job = {"objective": entry["task"], "learning_rate": rate, "max_depth": 6, "num_leaves": 64, "lambda_l2": 1}
            stop = [lightgbm.early_stopping(50, verbose=False)]
            found = lightgbm.cv(
                job | {"num_threads": 2, "verbose": -1}, rows, 10_000, stratified=classifies, callbacks=stop
            )
            theirs.append(min(next(iter(found.values()))))
        seconds = middle - start, time.perf_counter() - middle
        ratios.append(seconds[1] / seconds[0])
        times = f"{seconds[0]:.2f} | {seconds[1]:.2f} | {ratios[-1]:.1f}x"
        print(f"| {entry['name']} | {len(X):,} | {times} | {ours / min(theirs) - 1:+.1%} |", flush=True)
    print(f"Geometric mean {gmean(ratios):.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["ablate", "path"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*")
    parser.add_argument("--rows", type=int, default=40_000, help="training rows, at most")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    {"ablate": ablate, "path": path}[arguments.job](arguments)
