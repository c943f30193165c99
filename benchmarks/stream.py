"""The accuracy and the memory of streaming fits. Their speed is in streaming.py.

python benchmarks/stream.py accuracy FOLDER   test loss against a batch model, on the sets in FOLDER/index.json
python benchmarks/stream.py memory FOLDER     peak memory for 2M and 20M rows; writes about 1.5 GB in FOLDER
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import linear_model, metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from shrinkboost import StreamClassifier, StreamRegressor
from shrinkboost.data.values import level_name

STREAM = [sys.executable, "-m", "shrinkboost", "stream"]
POWERS = {"regression": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}


def memory(folder):
    """The default fit, which shuffles through disk, on ten numbers and a category."""
    for rows in (2_000_000, 20_000_000):
        if not (path := Path(folder, f"{rows}.csv")).exists():
            with path.open("w") as file:
                for part in range(rows // 500_000):
                    random = np.random.default_rng(part)
                    X, level = random.standard_normal((500_000, 10)).round(3), random.integers(0, 50, 500_000)
                    y = (X.sum(axis=1) + level / 10 + random.standard_normal(500_000)).round(3)
                    frame = pl.DataFrame(X).with_columns(level="v" + pl.Series(level).cast(str), y=y)
                    frame.write_csv(file, include_header=not part)
        began = time.perf_counter()
        command = [*STREAM, path, "--target", "y", "-o", Path(folder, "model.sb")]
        # A child's peak starts from its parent's, so a small process stands between.
        peak = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
        peak += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss >> 10)"
        megabytes = subprocess.check_output([sys.executable, "-c", peak, *command], text=True).strip()
        print(f"{rows:,} rows | {megabytes} MB | {time.perf_counter() - began:.1f} s", flush=True)


def split(folder, entry, seed=0):
    frame = pl.read_parquet(Path(folder, f"{entry['name']}.parquet")).sample(fraction=1, shuffle=True, seed=seed)
    frame = frame.with_columns(pl.col(entry["categorical"]).cast(str))
    return frame[len(frame) // 4 :], frame[: len(frame) // 4]


def rates_and_weights(frame, entry):
    exposure, weight = (frame[entry[role]].to_numpy() if entry[role] else 1.0 for role in ("exposure", "weight"))
    y = frame[entry["target"]].to_numpy()
    return y / exposure if entry["task"] in POWERS else y, np.ones(len(y)) * exposure * weight


def loss_on_test(model, X, test, entry, totals=False):
    y, weight = rates_and_weights(test, entry)
    if entry["task"] not in POWERS:
        places = {level_name(label): place for place, label in enumerate(model.classes_)}
        truth = [places[level_name(label)] for label in y]
        return metrics.log_loss(truth, model.predict_proba(X), labels=range(len(places)))
    predicted = model.predict(X) / (test[entry["exposure"]].to_numpy() if totals and entry["exposure"] else 1)
    return metrics.mean_tweedie_deviance(y, predicted, sample_weight=weight, power=POWERS[entry["task"]])


def batch_loss(train, test, entry):
    """A converged model on standardised and one-hot columns, with scikit-learn's usual L2 penalty of 1 on the sum."""
    (y, weight), levels = rates_and_weights(train, entry), entry["categorical"]
    numbers = [c for c in train.columns if c not in (*levels, entry["target"], entry["exposure"], entry["weight"])]
    scaler = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = make_column_transformer((scaler, numbers), (OneHotEncoder(handle_unknown="ignore"), levels))
    X, X_test = columns.fit_transform(train.to_pandas()), columns.transform(test.to_pandas())
    exact = {"solver": "newton-cholesky" if X.shape[1] < 2000 else "lbfgs", "tol": 1e-7, "max_iter": 5000}
    if entry["task"] in POWERS:
        model = linear_model.TweedieRegressor(power=POWERS[entry["task"]], alpha=1 / weight.sum(), **exact)
    else:
        model = linear_model.LogisticRegression(**exact)
    return loss_on_test(model.fit(X, y, sample_weight=weight), X_test, test, entry)


def stream_loss(path, test, entry, **settings):
    settings["categorical_features"] = entry["categorical"]
    if entry["task"] in POWERS:
        loss = "squared_error" if entry["task"] == "regression" else entry["task"]
        model = StreamRegressor(loss=loss, exposure=entry["exposure"], **settings)
    else:
        model = StreamClassifier(**settings)
    return loss_on_test(model.fit(path, entry["target"], entry["weight"]), test, test, entry, totals=True), model


def accuracy(folder, seed=0):
    """A quarter of each set is the test. The rest goes to a CSV file, once shuffled and once sorted by its target."""
    warnings.simplefilter("ignore")
    print("set | batch loss | shuffled | sorted | rate | epochs")
    gaps = []
    for entry in json.loads(Path(folder, "index.json").read_text()):
        train, test = split(folder, entry, int(seed))
        reference, own = batch_loss(train, test, entry), []
        with tempfile.TemporaryDirectory() as scratch:
            for rows in (train, train.sort(entry["target"], maintain_order=True)):
                rows.write_csv(path := os.path.join(scratch, "train.csv"))
                loss, model = stream_loss(path, test, entry)
                own.append(loss / reference - 1)
        gaps.append(max(own))
        chosen = f"{model.learning_rate_:g} | {model.n_iter_}"
        print(f"{entry['name']} | {reference:.5g} | {own[0]:+.1%} | {own[1]:+.1%} | {chosen}", flush=True)
    print(f"Within 2% both ways on {sum(gap <= 0.02 for gap in gaps)} of {len(gaps)}; the worst is {max(gaps):+.1%}.")


if __name__ == "__main__":
    {"memory": memory, "accuracy": accuracy}[sys.argv[1]](*sys.argv[2:])
