"""Problems for boosted trees, and the same model of one in each library."""

import gzip
import importlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
from sklearn import metrics

from benchmarks.racing import OURS

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
LOSSES = {  # ours: LightGBM's, XGBoost's and CatBoost's, where they have it
    "squared_error": ({"objective": "l2"}, {"objective": "reg:squarederror"}, "RMSE"),
    "absolute_error": ({"objective": "l1"}, {"objective": "reg:absoluteerror"}, "MAE"),
    "huber": ({"objective": "huber", "alpha": 1.0}, {"objective": "reg:pseudohubererror"}, "Huber:delta=1"),
    "quantile": (
        {"objective": "quantile", "alpha": 0.9},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.9},
        "Quantile:alpha=0.9",
    ),
    "poisson": ({"objective": "poisson"}, {"objective": "count:poisson"}, "Poisson"),
    "gamma": ({"objective": "gamma"}, {"objective": "reg:gamma"}, "Tweedie:variance_power=1.99"),
    "tweedie": ({"objective": "tweedie"}, {"objective": "reg:tweedie"}, "Tweedie:variance_power=1.5"),
}
_OWN_LOSS_SETTINGS = {"huber": {"delta": 1.0}, "quantile": {"quantile": 0.9}}
_MOST_TEST_ROWS = 200_000


@dataclass(frozen=True)
class Problem:
    rows: int = 50_000
    columns: int = 20
    cells: str = "normal"  # or blank, zero, binary, sparse, levels, mixed, fashion
    form: str = "array"  # or fortran, pandas, polars
    loss: str = "log_loss"
    classes: int = 2
    trees: int = 100
    depth: int = 6
    share: float = 1.0  # of rows for a tree, and of columns for a node
    weights: bool = False
    constraint: str = ""  # or monotone, interaction
    threads: int = 2


def _cells(problem, rng, rows):
    """X, and the numbers that the target depends on."""
    if problem.cells == "sparse":
        popular = (problem.columns ** rng.random(rows * 30)).astype(int)
        X = scipy.sparse.csr_matrix((rng.random(rows * 30, np.float32), (np.arange(rows).repeat(30), popular)))
        X.resize(rows, problem.columns)
        return X, X[:, 1:41].toarray()
    X = rng.standard_normal((rows, problem.columns), np.float32)
    if problem.cells in ("blank", "zero"):
        X[rng.random(X.shape) < 0.9] = np.nan if problem.cells == "blank" else 0
    if problem.cells == "binary":
        X = np.float32(rng.normal(1, 0.7, problem.columns) < X)
    return X, np.nan_to_num(X[:, :40])


def _with_categories(X, score, rng, sizes):
    frame = pd.DataFrame(X).rename(columns=str)
    for size in sizes:
        level = (size ** rng.random(len(X))).astype(int)
        score[:, 0] += rng.normal(size=size)[level] / len(sizes) ** 0.5
        frame[f"of{size}"] = pd.Categorical.from_codes(level, [f"level {i}" for i in range(size)])
    return frame


def _target(problem, score, rng):
    first = score[:, 0]
    return {
        "log_loss": lambda: (score + rng.gumbel(size=score.shape)).argmax(axis=1),
        "poisson": lambda: rng.poisson(np.exp(first / 2)),
        "gamma": lambda: rng.gamma(2, np.exp(first / 2)),
        "tweedie": lambda: rng.gamma(rng.poisson(np.exp(first / 2 - 1)) + 1e-12).round(6),
    }.get(problem.loss, lambda: first + rng.standard_t(4, len(first)))()


def _fashion(part, rows):
    images, labels = (
        np.frombuffer(gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=offset)
        for name, offset in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return images.reshape(-1, 784)[:rows], labels[:rows]


def in_form(X, form):
    if form == "fortran":
        return np.asfortranarray(X, np.float64)
    if form == "pandas" and isinstance(X, np.ndarray):
        return pd.DataFrame(X.astype(np.float64)).rename(columns=str).astype({"0": np.int64})
    return pl.DataFrame(X) if form == "polars" else X


def draw(problem, test_rows=None):
    """X and y for the fit, and then for the test."""
    if problem.cells == "fashion":
        return _fashion("train", problem.rows), _fashion("t10k", test_rows)
    rng, rows = np.random.default_rng(0), problem.rows
    X, known = _cells(problem, rng, rows + (test_rows or min(max(rows, 5000), _MOST_TEST_ROWS)))
    hidden = np.tanh(known @ rng.normal(size=(known.shape[1], 8)) / 2)
    score = hidden @ rng.normal(size=(8, problem.classes)) * (0.7 if problem.classes == 2 else 0.35)
    if problem.cells in ("levels", "mixed"):
        X = _with_categories(X, score, rng, [100_000] if problem.cells == "levels" else [4, 12, 40, 200])
    y = _target(problem, score, rng)
    return [(in_form(X[part], problem.form), y[part]) for part in (slice(rows), slice(rows, None))]


def estimator(library, problem):
    """The library's class for the problem's loss."""
    prefix = {OURS: "Boost", "lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}[library]
    kind = "Classifier" if problem.loss == "log_loss" else "Regressor"
    return getattr(importlib.import_module(library), prefix + kind)


def required_settings(library, problem, X):
    """What a library must be told to run the problem quietly; the rest are its defaults."""
    lightgbm, xgboost, catboost = LOSSES.get(problem.loss, ({}, {}, None))
    if library == "catboost":
        categories = [name for name in getattr(X, "columns", ()) if name.startswith("of")]
        quiet = {"verbose": 0, "allow_writing_files": False}
        return quiet | {"loss_function": catboost, "thread_count": problem.threads, "cat_features": categories}
    return {"n_jobs": problem.threads} | {
        OURS: {"loss": problem.loss} | _OWN_LOSS_SETTINGS.get(problem.loss, {}),
        "lightgbm": lightgbm | {"verbose": -1},
        "xgboost": xgboost | {"enable_categorical": True},
    }[library]


def equal_model(name, problem, X):
    """A model of the problem's tree count and shape. `name` is a library's, or "lightgbm quantised"."""
    library, share = name.split()[0], problem.share
    settings = {"n_estimators": problem.trees, "learning_rate": 0.1, "max_depth": problem.depth}
    by_node = {"subsample": share, "colsample_bynode": share, "reg_lambda": 1}
    settings |= {
        OURS: {"subsample": share, "max_features": share},
        "lightgbm": by_node | {"num_leaves": 2**problem.depth, "subsample_freq": int(share < 1)},
        "xgboost": by_node,
        "catboost": {"rsm": share},
    }[library]
    if name == "lightgbm quantised":
        settings["use_quantized_grad"] = True
    if problem.constraint == "monotone":
        signs = [1, -1] + [0] * (problem.columns - 2)
        settings["monotone_constraints"] = tuple(signs) if library == "xgboost" else signs
    if problem.constraint == "interaction":
        groups = np.arange(problem.columns).reshape(2, -1).tolist()
        settings["interaction_constraints"] = str(groups) if library == "xgboost" else groups
    return estimator(library, problem)(**settings, **required_settings(library, problem, X))


def predictor(model):
    """The library's quickest call for probabilities or values, which for a peer skips its scikit-learn wrapper."""
    if hasattr(model, "booster_"):
        return model.booster_.predict
    if hasattr(model, "get_booster"):
        return model.get_booster().inplace_predict
    return model.predict_proba if hasattr(model, "classes_") and len(model.classes_) else model.predict


def loss_of(problem, y, predicted):
    if problem.loss == "log_loss":
        return metrics.log_loss(y, predicted)
    if problem.loss == "huber":
        error = np.abs(y - predicted)
        return np.where(error < 1, error**2 / 2, error - 0.5).mean()
    if problem.loss in ("absolute_error", "quantile"):
        return metrics.mean_pinball_loss(y, predicted, alpha=0.9 if problem.loss == "quantile" else 0.5)
    power = {"poisson": 1, "tweedie": 1.5, "gamma": 2}.get(problem.loss, 0)
    return metrics.mean_tweedie_deviance(y, predicted, power=power)
