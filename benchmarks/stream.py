"""Streaming models beside their peers.

python benchmarks/stream.py speed             partial_fit against scikit-learn's
python benchmarks/stream.py files FOLDER      file to model against Vowpal Wabbit; writes about 1.3 GB in FOLDER
python benchmarks/stream.py memory FOLDER     peak memory for 2M and 20M rows; writes about 1.5 GB in FOLDER
python benchmarks/stream.py accuracy FOLDER   test loss against a batch model, on the sets in FOLDER/index.json
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from shrinkboost import StreamClassifier, StreamRegressor
from shrinkboost.data import svmlight
from shrinkboost.data.values import level_name

ROWS = 500_000
SHAPES = {"dense 50": 50, "40 of 2^18": 2**18, "40 of 2^20": 2**20}
PLAIN = {"learning_rate": 0.03, "schedule": "constant", "scale": False, "average": False}
STREAM = [sys.executable, "-m", "shrinkboost", "stream"]
POWERS = {"regression": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}


def synthetic(columns, rows=ROWS, even=False):
    """Sparse columns occur as words do, by Zipf's law, or all equally often if `even`."""
    random = np.random.default_rng(0)
    if columns == 50:
        X = random.standard_normal((rows, columns)) / columns**0.5
    else:
        draws = random.random(rows * 40)
        places = (draws * columns if even else columns**draws).astype(np.int64) * 2654435761 % columns
        parts = random.standard_normal(rows * 40) / 40**0.5, places.astype(np.int32), np.arange(rows + 1) * 40
        X = sparse.csr_matrix(parts, shape=(rows, columns))
        X.sum_duplicates()
    return X, (random.logistic(size=rows) < 3 * (X @ random.standard_normal(columns))).astype(int)


def seconds(call, repeats):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def speed():
    """Each time includes reading the weights. scikit-learn's eight rates are taken as eight times its one."""
    print("input | batch | scikit-learn, one rate | default, eight rates | ratio to eight | plain, one rate | ratio")
    peer = {"loss": "log_loss", "penalty": None, "shuffle": False, "learning_rate": "constant", "eta0": 0.03}
    makers = (lambda: linear_model.SGDClassifier(**peer), StreamClassifier, lambda: StreamClassifier(**PLAIN))
    for name, columns, even in [*((*shape, False) for shape in SHAPES.items()), ("40 of 2^20, even", 2**20, True)]:
        X, y = synthetic(columns, even=even)
        for size in (100, 100_000):
            batches = [(X[i : i + size], y[i : i + size]) for i in range(0, ROWS, size)]

            def run(make, batches=batches):
                model = make().partial_fit(*batches[0], classes=[0, 1])
                for batch in batches[1:]:
                    model.partial_fit(*batch)
                return model.coef_

            for make in makers:
                run(make, batches[:1])
            theirs, default, plain = (seconds(lambda make=make: run(make), 1 if size == 100 else 5) for make in makers)
            ratios = f"{default:.3f} | {8 * theirs / default:.1f}x | {plain:.3f} | {theirs / plain:.1f}x"
            print(f"{name} | {size:,} | {theirs:.3f} | {ratios}", flush=True)


def write_rows(X, y, ours, theirs):
    """The same rows, to six decimals: as CSV or svmlight, and in Vowpal Wabbit's format."""
    matrix = sparse.csr_matrix(X)
    cells = pl.DataFrame(
        {"row": np.repeat(np.arange(len(y)), np.diff(matrix.indptr)), "at": matrix.indices, "x": matrix.data.round(6)}
    )
    pairs = cells.group_by("row", maintain_order=True).agg(pl.format("{}:{}", "at", "x").str.join(" ").alias("x"))
    lines = pairs.with_columns(y=2 * y - 1)
    lines.select(pl.format("{} | {}", "y", "x")).write_csv(theirs, include_header=False)
    if sparse.issparse(X):
        lines.select(pl.format("{} {}", "y", "x")).write_csv(ours, include_header=False)
    else:
        pl.DataFrame(X.round(6)).with_columns(y=y).write_csv(ours)


def files(folder):
    """From file to saved model: first as calls within this process, then as whole commands."""
    from vowpalwabbit import Workspace

    print("input | calls: Vowpal Wabbit | shrinkboost | ratio | commands: Vowpal Wabbit | shrinkboost | ratio")
    for name, columns in SHAPES.items():
        ours, theirs = Path(folder, f"{columns}.{'csv' if columns == 50 else 'svm'}"), Path(folder, f"{columns}.vw")
        if not ours.exists():
            write_rows(*synthetic(columns), ours, theirs)
        target, model, bits = (
            None if svmlight.is_svmlight(ours) else "y",
            Path(folder, "model"),
            columns.bit_length() - 1,
        )
        flags = [
            "-d",
            str(theirs),
            "-f",
            str(model),
            "--loss_function",
            "logistic",
            "--quiet",
            "-b",
            str(max(18, bits)),
        ]
        one_pass = [ours, *(["--target", target] if target else []), "-o", model, "--max-iter", "1", "--no-shuffle"]
        calls = (
            lambda: Workspace(arg_list=flags).finish(),  # noqa: B023
            lambda: StreamClassifier(max_iter=1, shuffle=False).fit(ours, target).save(model),  # noqa: B023
            partial(subprocess.check_output, [sys.executable, "-m", "vowpalwabbit", *flags]),
            partial(subprocess.check_output, [*STREAM, *one_pass]),
        )
        times = np.reshape([seconds(call, 3) for call in calls], (2, 2))
        print(name, *(f"{slow:.2f} | {fast:.2f} | {slow / fast:.1f}x" for slow, fast in times), sep=" | ", flush=True)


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
    {"speed": speed, "files": files, "memory": memory, "accuracy": accuracy}[sys.argv[1]](*sys.argv[2:])
