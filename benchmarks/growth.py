"""Time and memory at ten times the size. Memory is the most that Python and NumPy add during the job."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import polars as pl

import shrinkboost
from benchmarks.problems import Problem, draw, equal_model
from benchmarks.racing import OURS, Growth, race


def fit(**problem):
    (X, y), _ = draw(problem := Problem(**problem), 1)
    return lambda: equal_model(OURS, problem, X).fit(X, y)


def automatic_fit(rows):
    return partial(shrinkboost.BoostClassifier().fit, *draw(Problem(rows), 1)[0])


def stream_fit(rows):
    return partial(shrinkboost.StreamClassifier(max_iter=3).fit, *draw(Problem(rows), 1)[0])


def fit_from_csv(rows, folder):
    (X, y), _ = draw(problem := Problem(rows), 1)
    pl.DataFrame(X).with_columns(y=y).write_csv(path := folder / "rows.csv")
    return lambda: equal_model(OURS, problem, X).fit(path, "y")


def use(method, rows):
    return partial(getattr(fit(rows=20_000)(), method), draw(Problem(rows), 1)[0][0])


def save_and_load(trees, folder):
    model = fit(rows=20_000, trees=trees)()
    return lambda: (model.save(folder / "model.sb"), shrinkboost.load(folder / "model.sb"))


def export(name, trees, folder):
    return partial(fit(rows=20_000, trees=trees)().export, folder / name)


def tenfold(name, size, make):
    """`make` takes a size and a folder, and returns the job."""
    seconds, peaks = [], []
    for each in (size, 10 * size):
        with tempfile.TemporaryDirectory() as folder:
            job = make(each, Path(folder))
            if each == size:
                job()  # compiles
            seconds.append(race({OURS: job})[0][OURS])
            tracemalloc.start()
            job()
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    yield Growth(f"{name}, from {size:,}", seconds, peaks)


_JOBS = {
    "fit: rows": (200_000, lambda size, _: fit(rows=size)),
    "fit: columns": (200, lambda size, _: fit(rows=10_000, columns=size, trees=30)),
    "fit: rounds": (100, lambda size, _: fit(trees=size)),
    "fit: classes": (10, lambda size, _: fit(rows=20_000, classes=size, trees=20)),
    "fit: rows with 100,000 levels": (100_000, lambda size, _: fit(rows=size, cells="levels")),
    "fit: rows of a sparse matrix": (20_000, lambda size, _: fit(rows=size, columns=5000, cells="sparse", trees=30)),
    "fit: rows of a CSV file": (100_000, fit_from_csv),
    "automatic fit: rows": (20_000, lambda size, _: automatic_fit(size)),
    "stream fit, 3 epochs: rows": (200_000, lambda size, _: stream_fit(size)),
    "predict: rows": (200_000, lambda size, _: use("predict_proba", size)),
    "contributions: rows": (5000, lambda size, _: use("shap_values", size)),
    "save and load: trees": (200, save_and_load),
    "export SQL: trees": (200, partial(export, "model.sql")),
    "export ONNX: trees": (200, partial(export, "model.onnx")),
}
CASES = {name: partial(tenfold, size=size, make=make) for name, (size, make) in _JOBS.items()}
