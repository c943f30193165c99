"""Streaming linear models beside scikit-learn's SGD, Vowpal Wabbit and River.

Unless a job says otherwise, shrinkboost has its defaults and so races eight rates, while a peer scales the columns and
runs its one default rate. Each loss is the log loss on rows that no library learnt from.
"""

import pickle
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from river import linear_model as river_linear
from river import preprocessing as river_preprocessing
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from vowpalwabbit import Workspace

from benchmarks.racing import OURS, Result, process, race
from shrinkboost import StreamClassifier, load

SKLEARN, RIVER, WABBIT = "scikit-learn", "River", "Vowpal Wabbit"
TESTED = 5000  # the last rows of each table
EIGHT_RATES = (1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0003)
WABBIT_FLAGS = ["--loss_function", "logistic", "--quiet"]


def dense(rows, columns, classes=2):
    random = np.random.default_rng(1)
    X = random.standard_normal((rows + TESTED, columns))
    scores = X @ random.standard_normal((columns, classes)) * (2 / columns) ** 0.5
    return X * random.uniform(0.5, 2, columns), (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def words(rows, columns=1 << 19, each=25):
    """Columns occur by Zipf's law."""
    random, rows = np.random.default_rng(1), rows + TESTED
    places = (columns ** random.random(rows * each)).astype(np.int64) * 40503 % columns
    parts = random.uniform(0.1, 0.5, rows * each).round(4), places.astype(np.int32), np.arange(rows + 1) * each
    X = sparse.csr_matrix(parts, shape=(rows, columns))
    X.sum_duplicates()
    return X, (random.logistic(size=rows) < X @ random.standard_normal(columns)).astype(int)


def cut(size, *parts):
    """Batches of all but the tested rows."""
    return [[part[i : i + size] for part in parts] for i in range(0, len(parts[-1]) - TESTED, size)]


def taught(model, batches, classes=(0, 1)):
    """Reading the weights at the end leaves no work undone."""
    for number, (X, y, *weight) in enumerate(batches):
        model.partial_fit(X, y, None if number else classes, *weight)
    assert model.coef_.size
    return model


def sgd(**settings):
    return SGDClassifier("log_loss", **settings)


def plain_sgd(rate):
    return sgd(penalty=None, shuffle=False, learning_rate="constant", eta0=rate)


def scaled_sgd(batches, classes=(0, 1)):
    scaler = StandardScaler()
    scaled = ((scaler.partial_fit(X).transform(X), *rest) for X, *rest in batches)
    return make_pipeline(scaler, taught(sgd(), scaled, classes))


def raced(job, case, jobs, X, y):
    """Each job returns a model, or a list of models of which the best counts."""
    jobs[OURS]()
    seconds, models = race(jobs)
    losses = {
        library: min(
            log_loss(y[-TESTED:], each.predict_proba(X[-TESTED:]))
            for each in (found if type(found) is list else [found])
        )
        for library, found in models.items()
    }
    return Result(job, case, seconds, losses)


def records(X):
    return [{f"x{i}": value for i, value in enumerate(row)} for row in X.tolist()]


def new_river():
    return river_preprocessing.StandardScaler() | river_linear.LogisticRegression()


def row_by_row(name, predicting):
    """Each library gets rows in the form that it is fastest with."""
    X, y = dense(5000 if predicting else 30_000, 5)
    batches, pairs = cut(1, X, y), list(zip(records(X[:-TESTED]), map(bool, y), strict=False))

    def ours():
        model = StreamClassifier().partial_fit(*batches[0], [0, 1])
        for row, label in batches[1:]:
            if predicting:
                model.predict_proba(row)
            model.partial_fit(row, label)
        return model.predict_proba(X[-1:]), model

    def river():
        model = new_river()
        for row, label in pairs:
            if predicting:
                model.predict_proba_one(row)
            model.learn_one(row, label)
        return model

    taught(StreamClassifier(), batches[:600]).predict_proba(X[:1])
    seconds, models = race({OURS: ours, RIVER: river})
    found = {
        OURS: models[OURS][1].predict_proba(X[-TESTED:]),
        RIVER: [models[RIVER].predict_proba_one(row)[True] for row in records(X[-TESTED:])],
    }
    yield Result("partial_fit", name, seconds, {each: log_loss(y[-TESTED:], found[each]) for each in found})


def small_frames(name):
    X, y = dense(30_000, 20)
    frame, weight = pd.DataFrame(X).add_prefix("x"), np.random.default_rng(2).uniform(0.5, 1.5, len(y))
    batches = cut(100, frame, pd.Series(y), pd.Series(weight))

    def river():
        scaler, model = new_river().steps.values()
        for rows, labels, weights in batches:
            scaler.learn_many(rows)
            model.learn_many(scaler.transform_many(rows), labels, weights)
        return SimpleNamespace(predict_proba=lambda rows: model.predict_proba_many(scaler.transform_many(rows)))

    jobs = {OURS: lambda: taught(StreamClassifier(), batches), SKLEARN: lambda: scaled_sgd(batches), RIVER: river}
    yield raced("partial_fit", name, jobs, frame, y)


def dense_batches(name, rows, columns, size, classes=2):
    X, y = dense(rows, columns, classes)
    batches, labels = cut(size, X, y), range(classes)
    jobs = {OURS: lambda: taught(StreamClassifier(), batches, labels), SKLEARN: lambda: scaled_sgd(batches, labels)}
    yield raced("partial_fit", name, jobs, X, y)


def sparse_batches(name):
    """Here both sides run the same count of rates."""
    X, y = words(400_000)
    batches, plain = cut(100_000, X, y), {"schedule": "constant", "scale": False, "average": False}
    jobs = {
        OURS: lambda: taught(StreamClassifier(), batches),
        SKLEARN: lambda: [taught(plain_sgd(rate), batches) for rate in EIGHT_RATES],
    }
    yield raced("partial_fit", f"{name}, eight rates each", jobs, X, y)
    jobs = {
        OURS: lambda: taught(StreamClassifier(learning_rate=0.1, **plain), batches),
        SKLEARN: lambda: taught(plain_sgd(0.1), batches),
    }
    yield raced("partial_fit", f"{name}, one plain rate each", jobs, X, y)


def many_levels(name):
    random, rows = np.random.default_rng(1), 400_000 + TESTED
    shop, area = random.integers(0, 100_000, rows), random.integers(0, 50, rows)
    y = (random.logistic(size=rows) < random.standard_normal(100_000)[shop] + np.sin(area)).astype(int)
    frame = pl.DataFrame({"shop": "s" + pl.Series(shop).cast(str), "area": "a" + pl.Series(area).cast(str)})
    batches, hasher = cut(100_000, frame, y), FeatureHasher(1 << 18, input_type="string")

    def peer():
        model = taught(sgd(), ((hasher.transform(rows.iter_rows()), labels) for rows, labels in batches))
        return SimpleNamespace(predict_proba=lambda rows: model.predict_proba(hasher.transform(rows.iter_rows())))

    yield raced("partial_fit", name, {OURS: lambda: taught(StreamClassifier(), batches), SKLEARN: peer}, frame, y)


def whole_fit(name):
    X, y = dense(300_000, 30)
    rows, labels = np.asfortranarray(X[:-TESTED], np.float32), y[:-TESTED]
    jobs = {
        OURS: lambda: StreamClassifier().fit(rows, labels),
        SKLEARN: lambda: make_pipeline(StandardScaler(), sgd()).fit(rows, labels),
    }
    yield raced("stream fit", name, jobs, X.astype(np.float32), y)


def predictions(name):
    """scikit-learn is spared its scaler."""
    X, y = dense(1_000_000, 20)
    batches, river = cut(10_000, X[:15_000], y[:15_000]), new_river()
    ours, peer = taught(StreamClassifier(), batches), taught(sgd(), batches)
    for row, label in zip(rows := records(X[:100]), map(bool, y), strict=False):
        river.learn_one(row, label)
    for case, new in {"1 row": X[:1], "100 rows, Polars": pl.DataFrame(X[:100]), "1M rows": X[:-TESTED]}.items():
        jobs = {OURS: partial(ours.predict_proba, new), SKLEARN: partial(peer.predict_proba, new)}
        jobs |= {RIVER: partial(river.predict_proba_one, rows[0])} if len(new) == 1 else {}
        jobs[OURS]()
        yield Result("linear predict", f"{case}, {name}", race(jobs)[0])


def saving(name):
    """A pickle is neither flushed to the disk nor checked."""
    X, y = words(20_000)
    ours, peer = StreamClassifier(max_iter=1).fit(X, y), sgd().partial_fit(X, y, [0, 1])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        jobs = {
            OURS: lambda: (ours.save(path), load(path)),
            SKLEARN: lambda: (path.write_bytes(pickle.dumps(peer)), pickle.loads(path.read_bytes())),
        }
        yield Result("linear save, load", name, race(jobs)[0])


def write_files(X, y, folder):
    """The same rows as CSV or svmlight, and in Vowpal Wabbit's format."""
    paths = Path(folder, "rows.svm" if sparse.issparse(X) else "rows.csv"), Path(folder, "rows.vw")
    with paths[0].open("wb") as ours, paths[1].open("wb") as theirs:
        for first in range(0, len(y), 20_000):
            rows, labels = X[first : first + 20_000], y[first : first + 20_000]
            matrix = sparse.csr_matrix(rows)
            pairs = pl.select(pl.format("{}:{}", pl.Series(matrix.indices), pl.Series(matrix.data))).to_series()
            lists = pl.Series(pa.LargeListArray.from_arrays(matrix.indptr, pairs.to_arrow()))
            lines = pl.DataFrame({"y": 2 * labels - 1, "x": lists.list.join(" ")})
            lines.select(pl.format("{} | {}", "y", "x")).write_csv(theirs, include_header=False)
            if sparse.issparse(X):
                lines.select(pl.format("{} {}", "y", "x")).write_csv(ours, include_header=False)
            else:
                pl.DataFrame(rows).with_columns(y=labels).write_csv(ours, include_header=not first)
    return paths


def command(name, make):
    """From a file to a saved model, in one unshuffled pass. Each library reads its own format."""
    X, y = make()
    X, target = (X, []) if sparse.issparse(X) else (X.round(4), ["--target", "y"])
    with tempfile.TemporaryDirectory() as folder:
        (ours, theirs), model, weights = write_files(X[:-TESTED], y[:-TESTED], folder), f"{folder}/sb", f"{folder}/vw"
        bits = max(18, (X.shape[1] - 1).bit_length())
        jobs = {
            OURS: process("-m", "shrinkboost", "stream", ours, *target, "-o", model, "--max-iter=1", "--no-shuffle"),
            WABBIT: process("-m", "vowpalwabbit", "-d", theirs, "-f", weights, "-b", bits, *WABBIT_FLAGS),
        }
        jobs[OURS]()
        seconds, _ = race(jobs)
        fitted, peer = load(model), Workspace(arg_list=["-i", weights, "-t", "--quiet"])
        lines = write_files(X[-TESTED:], y[-TESTED:], folder)[1].read_text().splitlines()
        found = {OURS: fitted.predict_proba(ours), WABBIT: expit([peer.predict(line) for line in lines])}
    yield Result("stream command", name, seconds, {each: log_loss(y[-TESTED:], found[each]) for each in found})


CASES = {
    "1 row a call, 5 columns": partial(row_by_row, predicting=False),
    "1 row a call, predicted first": partial(row_by_row, predicting=True),
    "100 rows a call, pandas, 20 columns, weights": small_frames,
    "100,000 rows a call, 5 columns": partial(dense_batches, rows=1_000_000, columns=5, size=100_000),
    "5,000 rows a call, 2,000 columns": partial(dense_batches, rows=20_000, columns=2000, size=5000),
    "10,000 rows a call, 100 classes": partial(dense_batches, rows=50_000, columns=30, size=10_000, classes=100),
    "100,000 rows a call, 25 of 2^19 columns": sparse_batches,
    "100,000 rows a call, Polars, 100,000 levels": many_levels,
    "300,000 x 30, float32, Fortran order, all defaults": whole_fit,
    "20 columns": predictions,
    "2^19 columns": saving,
    "CSV, 5,000 x 30": partial(command, make=partial(dense, 5000, 30)),
    "CSV, 2M x 30": partial(command, make=partial(dense, 2_000_000, 30)),
    "svmlight, 2M rows, 25 of 2^19 columns": partial(command, make=partial(words, 2_000_000)),
}
