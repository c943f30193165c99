"""The same boosting job in shrinkboost and its peers, side by side, on many kinds of input.

python benchmarks/booster.py [--threads N] [--trees N] [--repeats N] [--peers A,B] [CASE ...]

Each case fits trees of one depth at rate 0.1 from raw input, and predicts as many new rows. Ratios are the
fastest peer's time over ours. CatBoost counts for fitting only, as its symmetric trees are a smaller model.
"""

import argparse
import time
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.stats import gmean
from sklearn import metrics

import shrinkboost

LOSSES = {  # ours: LightGBM's, XGBoost's, CatBoost's
    "squared_error": ("l2", "reg:squarederror", "RMSE"),
    "absolute_error": ("l1", "reg:absoluteerror", "MAE"),
    "poisson": ("poisson", "count:poisson", "Poisson"),
    "tweedie": ("tweedie", "reg:tweedie", "Tweedie:variance_power=1.5"),
}


@dataclass
class Case:
    rows: int = 50_000
    columns: int = 20
    form: str = "float32"
    loss: str = "log_loss"
    classes: int = 2
    depth: int = 6
    options: dict[str, Any] = field(default_factory=dict)


CASES = {
    "500 rows": Case(500),
    "5 columns": Case(200_000, 5),
    "2,000 columns": Case(5000, 2000),
    "float64, Fortran order": Case(form="fortran"),
    "pandas": Case(form="pandas"),
    "Polars": Case(form="polars"),
    "90% blank": Case(columns=100, form="blank"),
    "95% zero": Case(columns=200, form="zero"),
    "binary columns": Case(columns=200, form="binary"),
    "sparse, 5,000 columns": Case(columns=5000, form="sparse"),
    "100,000 levels": Case(200_000, 10, form="levels"),
    "100 classes": Case(10_000, classes=100),
    "depth 2": Case(depth=2),
    "depth 12": Case(depth=12),
    **{loss: Case(loss=loss) for loss in LOSSES},
    "weights": Case(options={"weights": True}),
    "monotone": Case(options={"monotone": True}),
    "sampling": Case(columns=60, options={"share": 0.5}),
    "2M rows": Case(2_000_000),
}


def features(case, rng, rows):
    if case.form == "sparse":
        popular = (case.columns ** rng.random(rows * 30)).astype(int)
        X = scipy.sparse.csr_matrix((rng.random(rows * 30, np.float32), (np.arange(rows).repeat(30), popular)))
        X.resize(rows, case.columns)
        return X, X[:, 1:41].toarray()
    X = rng.standard_normal((rows, case.columns), np.float32)
    if case.form in ("blank", "zero"):
        X[rng.random(X.shape) < (0.9 if case.form == "blank" else 0.95)] = np.nan if case.form == "blank" else 0
    X = np.float32(rng.normal(1, 0.7, case.columns) < X) if case.form == "binary" else X
    return X, np.nan_to_num(X[:, :40])


def draw(case):
    """X and y for the fit, and then for the test."""
    rng, rows = np.random.default_rng(0), 2 * case.rows
    X, known = features(case, rng, rows)
    score = np.tanh(known @ rng.normal(size=(known.shape[1], 8)) / 2) @ rng.normal(size=(8, case.classes)) * 0.7
    if case.form == "levels":
        level = (100_000 ** rng.random(rows)).astype(int)
        score += rng.normal(size=(100_000, 1))[level] * [1, 0]
        X = pd.DataFrame(X).rename(columns=str).assign(level=pd.Categorical(level))
    elif case.form == "pandas":
        X = pd.DataFrame(X.astype(np.float64)).rename(columns=str).astype({"0": np.int64})
    elif case.form == "polars":
        X = __import__("polars").DataFrame(X)
    y = {
        "log_loss": lambda: (score + rng.gumbel(size=score.shape)).argmax(axis=1),
        "poisson": lambda: rng.poisson(np.exp(score[:, 0] / 2)),
        "tweedie": lambda: rng.gamma(rng.poisson(np.exp(score[:, 0] / 2 - 1)) + 1e-12).round(6),
    }.get(case.loss, lambda: score[:, 0] + rng.standard_t(4, rows))()
    if case.form == "fortran":
        return [(np.asfortranarray(X[part], np.float64), y[part]) for part in np.split(np.arange(rows), 2)]
    return (X[: case.rows], y[: case.rows]), (X[case.rows :], y[case.rows :])


def model_of(library, case, trees, threads):
    kind, share = "Classifier" if case.loss == "log_loss" else "Regressor", case.options.get("share", 1.0)
    job = {"n_estimators": trees, "learning_rate": 0.1, "max_depth": case.depth}
    signs = (tuple if library == "xgboost" else list)([1, -1] + [0] * (case.columns - 2))
    job |= {"monotone_constraints": signs} if "monotone" in case.options else {}
    names = dict(zip(("lightgbm", "xgboost", "catboost"), LOSSES.get(case.loss, [None] * 3), strict=True))
    if library == "shrinkboost":
        return getattr(shrinkboost, "Boost" + kind)(
            **job, loss=case.loss, subsample=share, max_features=share, n_jobs=threads
        )
    module = __import__(library)
    if library == "catboost":
        job |= {"rsm": share, "cat_features": ["level"] * (case.form == "levels"), "allow_writing_files": False}
        return getattr(module, "CatBoost" + kind)(**job, loss_function=names[library], thread_count=threads, verbose=0)
    job |= {"subsample": share, "colsample_bynode": share, "reg_lambda": 1, "n_jobs": threads}
    job |= {"objective": names[library]} if names[library] else {}
    if library == "xgboost":
        return getattr(module, "XGB" + kind)(**job, enable_categorical=True)
    return getattr(module, "LGBM" + kind)(**job, num_leaves=2**case.depth, subsample_freq=int(share < 1), verbose=-1)


def loss_of(case, y, predicted):
    if case.loss == "log_loss":
        return metrics.log_loss(y, predicted, labels=range(predicted.shape[1]))
    if case.loss == "absolute_error":
        return metrics.mean_absolute_error(y, predicted)
    return metrics.mean_tweedie_deviance(y, predicted, power={"poisson": 1, "tweedie": 1.5}.get(case.loss, 0))


def measure(case, arguments):
    """Each library's best fit time, best prediction time and loss."""
    (X, y), (new, truth) = draw(case)
    seen = np.isin(truth, y) | (case.loss != "log_loss")
    if case.loss == "log_loss":
        truth, y = np.unique(y).searchsorted(truth), np.unique(y, return_inverse=True)[1]
    weight = np.random.default_rng(1).random(len(y)) if "weights" in case.options else None
    clock, results = time.process_time if arguments.threads == 1 else time.perf_counter, {}
    model_of("shrinkboost", case, 1, arguments.threads).fit(X[:2000], y[:2000]).predict(new[:10])  # compiles
    for _ in range(arguments.repeats):
        for library in ("shrinkboost", *arguments.peers.split(",")):
            model, start = model_of(library, case, arguments.trees, arguments.threads), clock()
            model.fit(X, y, sample_weight=weight)
            fitted = clock()
            predicted = model.predict_proba(new) if case.loss == "log_loss" else model.predict(new)
            row = fitted - start, clock() - fitted, loss_of(case, truth[seen], predicted[seen])
            results[library] = np.minimum(results.get(library, row), row)
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="words from the cases' names")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--peers", default="lightgbm,xgboost,catboost")
    arguments, ratios = parser.parse_args(), []
    warnings.simplefilter("ignore")
    print("| Case | Fit, s | Against the fastest peer | Predict, ms | Against the fastest peer | Loss against it |")
    print("|---|---|---|---|---|---|")
    for name, case in CASES.items():
        if arguments.cases and not any(word in name for word in arguments.cases):
            continue
        peers = measure(case, arguments)
        fit, predict, loss = peers.pop("shrinkboost")
        fitter = min(peers, key=lambda peer: peers[peer][0])
        predictor = min(peers.keys() - {"catboost"}, key=lambda peer: peers[peer][1])
        ratios.append((peers[fitter][0] / fit, peers[predictor][1] / predict))
        fitting, predicting = (
            f"{fit:.3f} | {ratios[-1][0]:.1f}x {fitter}",
            f"{predict * 1e3:.1f} | {ratios[-1][1]:.1f}x {predictor}",
        )
        print(f"| {name} | {fitting} | {predicting} | {loss / peers[fitter][2] - 1:+.1%} |", flush=True)
    print("| Geometric mean | | {:.1f}x | | {:.1f}x | |".format(*gmean(ratios)))
