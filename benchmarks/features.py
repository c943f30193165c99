"""Explaining, exporting, and fitting from disk, on Dask and with a checkpoint. Trees are equal in count and depth."""

import contextlib
import itertools
import os
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost

from benchmarks import scale
from benchmarks.racing import OURS, Result, race
from shrinkboost import BoostClassifier, BoostRegressor

LEAF = 20  # rows at least


def made_rows(rows, columns, classes=0, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns), np.float32)
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3:15] @ np.linspace(-0.5, 0.5, 12) + random.normal(size=rows)
    return X, y.argsort().argsort() * classes // rows if classes else y


@cache
def fitted(rounds=500, depth=6, columns=28, classes=0, rows=20_000):
    """By library. A classifier has a tree for each class, since the peers' do."""
    shape = {"n_estimators": rounds, "learning_rate": 0.05, "max_depth": depth}
    ours, light, extreme = (
        (partial(BoostClassifier, class_trees="separate"), lightgbm.LGBMClassifier, xgboost.XGBClassifier)
        if classes
        else (BoostRegressor, lightgbm.LGBMRegressor, xgboost.XGBRegressor)
    )
    models = {
        OURS: ours(**shape, min_samples_leaf=LEAF),
        "LightGBM": light(**shape, num_leaves=2**depth, min_child_samples=LEAF, verbose=-1),
        "XGBoost": extreme(**shape, min_child_weight=LEAF / (classes or 1)),
    }
    return {library: model.fit(*made_rows(rows, columns, classes)) for library, model in models.items()}


def contributions(name, count, frame=False, **shape):
    ours, light, extreme = fitted(**shape).values()
    X = made_rows(count, ours.n_features_in_, seed=1)[0]
    X = pd.DataFrame(X) if frame else X
    ours.shap_values(X[:1])
    jobs = {
        OURS: lambda: ours.shap_values(X),
        "LightGBM": lambda: light.booster_.predict(X, pred_contrib=True),
        "XGBoost": lambda: extreme.get_booster().predict(xgboost.DMatrix(X), pred_contribs=True),
    }
    yield Result("contributions", name, race(jobs)[0])


def dependence(name):
    """Every library averages its predictions over the same rows."""
    from sklearn.inspection import partial_dependence

    models, X = fitted(), made_rows(2000, 28, seed=1)[0]
    grid = {0: models[OURS].partial_dependence(X, 0).grids[0].values}
    jobs = {
        library: partial(partial_dependence, model, X, [0], custom_values=grid, method="brute")
        for library, model in models.items()
    }
    yield Result("partial dependence", name, race(jobs | {OURS: lambda: models[OURS].partial_dependence(X, 0)})[0])


def importance(name):
    ours, light, extreme = fitted().values()
    jobs = {
        OURS: lambda: ours.feature_importances_,
        "LightGBM": lambda: light.booster_.feature_importance("gain"),
        "XGBoost": lambda: extreme.feature_importances_,
    }
    yield Result("importance by gain", name, race(jobs)[0])


def onnx(name):
    """The peers' graphs take one matrix. Ours by default takes an input for each column, so both forms are timed."""
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType
    from onnxruntime import InferenceSession

    ours, light, extreme = fitted().values()
    cat = catboost.CatBoostRegressor(500, 0.05, 6, verbose=0, allow_writing_files=False).fit(*made_rows(20_000, 28))
    inputs = {"initial_types": [("X", FloatTensorType([None, 28]))]}
    with tempfile.TemporaryDirectory() as folder:
        writers = {
            OURS: ours.export,
            "LightGBM": lambda path: onnxmltools.save_model(onnxmltools.convert_lightgbm(light, **inputs), path),
            "XGBoost": lambda path: onnxmltools.save_model(onnxmltools.convert_xgboost(extreme, **inputs), path),
            "CatBoost": partial(cat.save_model, format="onnx"),
        }
        yield Result(
            "export", name, race({each: partial(writers[each], f"{folder}/{each}.onnx") for each in writers})[0]
        )
        ours.export(f"{folder}/matrix.onnx", matrix=True)
        runs = {each: InferenceSession(f"{folder}/{each}.onnx").run for each in (OURS, "matrix", "LightGBM", "XGBoost")}

    def job(form, batches):
        """Each call takes the next batch, lest the processor learn one row's branches."""
        batches = batches.astype(np.float64 if form in (OURS, "matrix") else np.float32)
        named = [{f"x{i}": column.copy() for i, column in enumerate(X.T)} for X in batches]
        feeds = itertools.cycle(named if form == OURS else [{"X": X} for X in batches])
        return lambda: runs[form](None, next(feeds))

    X = made_rows(10_000, 28, seed=1)[0]
    for case, form, batches in (
        ("1 row, an input a column", OURS, X[:1000, None]),
        ("1 row as a matrix", "matrix", X[:1000, None]),
        ("10,000 rows", OURS, X[None]),
    ):
        jobs = {OURS: job(form, batches)} | {peer: job(peer, batches) for peer in ("LightGBM", "XGBoost")}
        yield Result("run the export", f"{name}, {case}", race(jobs)[0])


def fits(job, name, fitters):
    """Each returns a function that gives probabilities."""
    scale.ours(1).fit(scale.made_rows(2000, 0), "y")
    seconds, predictors = race(fitters)
    return Result(job, name, seconds, {library: scale.log_loss(each) for library, each in predictors.items()})


def from_disk(name):
    with tempfile.TemporaryDirectory() as scratch:
        folder = scale.files(Path(scratch), 3_000_000)
        fitters = {OURS: partial(scale.from_file, limit="500MB"), "XGBoost": scale.xgboost_external}
        yield fits("fit from disk", name, {library: partial(fit, folder, 100) for library, fit in fitters.items()})


@contextlib.contextmanager
def printing_aside():
    """The peers print from their workers, and standard output is for the table."""
    sys.stdout.flush()
    table = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(table, 1)
        os.close(table)


def on_dask(name, rows):
    fitters = {OURS: scale.ours_on_dask, "LightGBM": scale.lightgbm_on_dask, "XGBoost": scale.xgboost_on_dask}
    with (
        printing_aside(),
        tempfile.TemporaryDirectory() as scratch,
        scale.cluster_with(scale.files(Path(scratch), rows), 2) as (client, X, y),
    ):
        for fit in fitters.values():  # imports each library on the workers
            fit(client, X[:: rows // 5000], y[:: rows // 5000], 2)
        result = fits("fit on Dask", name, {each: partial(fit, client, X, y, 100) for each, fit in fitters.items()})
    yield result


def with_checkpoint(name):
    """Each library writes about once a second."""
    X = pd.DataFrame(scale.made_rows(200_000, 1))
    y = X.pop("y")

    def extreme(folder):
        saving = xgboost.callback.TrainingCheckPoint(folder, interval=100)
        return xgboost.XGBClassifier(**scale.XGBOOST, n_estimators=300, callbacks=[saving])

    def cat(folder):
        saving = {"save_snapshot": True, "snapshot_interval": 1, "train_dir": folder}
        return catboost.CatBoostClassifier(300, scale.RATE, scale.DEPTH, verbose=0, **saving)

    def fit(make):
        with tempfile.TemporaryDirectory() as folder:
            model = make(folder).fit(X, y)
        return lambda new: model.predict_proba(new)[:, 1]

    makers = {OURS: lambda folder: scale.ours(300, checkpoint=f"{folder}/state"), "XGBoost": extreme, "CatBoost": cat}
    yield fits("fit with a checkpoint", name, {library: partial(fit, make) for library, make in makers.items()})


CASES = {
    "1 row, 500 trees of depth 6": partial(contributions, count=1),
    "100 rows, 500 trees of depth 6": partial(contributions, count=100),
    "20,000 rows of pandas, 500 trees of depth 2": partial(contributions, count=20_000, frame=True, depth=2),
    "200 rows, 100 trees of depth 12": partial(contributions, count=200, rounds=100, depth=12),
    "1,000 rows x 2,000 columns, 20 trees": partial(contributions, count=1000, rounds=20, columns=2000, rows=2000),
    "500 rows, 100 classes, 10 rounds": partial(contributions, count=500, rounds=10, classes=100, rows=10_000),
    "2,000 rows at 30 values, 500 trees": dependence,
    "500 trees of depth 6, read again": importance,
    "ONNX, 500 trees of depth 6": onnx,
    "3M x 28 of Parquet, 100 trees": from_disk,
    "50,000 x 28 on two workers, 100 trees": partial(on_dask, rows=50_000),
    "400,000 x 28 on two workers, 100 trees": partial(on_dask, rows=400_000),
    "1M x 28 on two workers, 100 trees": partial(on_dask, rows=1_000_000),
    "200,000 x 28, 300 trees": with_checkpoint,
}
