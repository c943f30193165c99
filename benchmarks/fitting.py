"""Fitting boosted trees of one count and shape from raw input, and predicting with them."""

import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.problems import LOSSES, Problem, draw, equal_model, loss_of, predictor
from benchmarks.racing import OURS, Result, race

PROBLEMS = {
    "500 rows": Problem(500),
    "500 rows, pandas with categories": Problem(500, cells="mixed"),
    "500 rows, Polars": Problem(500, form="polars"),
    "5M rows x 10, 50 rounds": Problem(5_000_000, 10, trees=50),
    "5 columns, 200,000 rows": Problem(200_000, 5),
    "2,000 columns, 5,000 rows, 30 rounds": Problem(5000, 2000, trees=30),
    "float64, Fortran order": Problem(form="fortran"),
    "pandas": Problem(form="pandas"),
    "pandas with categories": Problem(cells="mixed"),
    "Polars, 500,000 rows": Problem(500_000, form="polars"),
    "100 columns, 90% blank": Problem(columns=100, cells="blank"),
    "200 columns, 90% zero": Problem(columns=200, cells="zero"),
    "200 binary columns": Problem(columns=200, cells="binary"),
    "sparse, 5,000 columns": Problem(columns=5000, cells="sparse"),
    "100,000 levels, 200,000 rows": Problem(200_000, 10, cells="levels"),
    "100 classes, 20,000 rows, 20 rounds": Problem(20_000, classes=100, trees=20),
    "fashion-mnist, 10 rounds": Problem(60_000, 784, cells="fashion", classes=10, trees=10),
    "depth 2": Problem(depth=2),
    "depth 12": Problem(depth=12),
    **{loss: Problem(loss=loss) for loss in LOSSES},
    "weights": Problem(weights=True),
    "monotone constraints": Problem(constraint="monotone"),
    "interaction constraints": Problem(constraint="interaction"),
    "half of rows and of 60 columns": Problem(columns=60, share=0.5),
    "one thread": Problem(threads=1),
}
ALIKE = (OURS, "lightgbm", "xgboost")  # CatBoost's trees are symmetric, and quantised LightGBM can be far less accurate
PREDICTED = ("columns", "Fortran", "Polars, ", "with categories", "levels", "classes", "fashion", "depth", "one thread")


def peers_for(problem):
    peers = ["lightgbm", "lightgbm quantised", "xgboost", "catboost"]
    if problem.constraint:  # CatBoost has no interaction constraints, and quantised LightGBM stops on monotone ones
        peers.remove("catboost" if problem.constraint == "interaction" else "lightgbm quantised")
    return peers


def fit(name, problem=None, predict=True):
    problem = problem or PROBLEMS[name]
    (X, y), (new, truth) = draw(problem)
    weight = np.random.default_rng(1).random(len(y)) if problem.weights else None
    predictor(equal_model(OURS, replace(problem, trees=1), X).fit(X[:3000], y[:3000]))(new[:10])  # compiles
    models = {library: equal_model(library, problem, X) for library in (OURS, *peers_for(problem))}
    seconds, _ = race({library: partial(model.fit, X, y, sample_weight=weight) for library, model in models.items()})
    calls = {library: partial(predictor(model), new) for library, model in models.items()}
    losses = {library: loss_of(problem, truth, calls[library]()) for library in ALIKE}
    yield Result("fit", name, seconds, losses)
    if predict and any(word in name for word in PREDICTED) and problem.rows > 500 and problem.share == 1:
        yield Result("predict", name, race({each: calls[each] for each in ALIKE})[0])


def beside_a_busy_process(name):
    with subprocess.Popen([sys.executable, "-c", "import time\nwhile time.process_time() < 60: pass"]) as busy:
        results = list(fit(name, Problem(), predict=False))
        busy.kill()
    return results


CASES = dict.fromkeys(PROBLEMS, fit) | {"beside a busy process": beside_a_busy_process}
