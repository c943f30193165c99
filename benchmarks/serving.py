"""A model in use: predicting few rows and many, saving and loading; and default against default."""

import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import lightgbm
import xgboost

import shrinkboost
from benchmarks.problems import Problem, draw, equal_model, estimator, in_form, loss_of, predictor, required_settings
from benchmarks.racing import OURS, Result, process, race

PEERS = ("lightgbm", "xgboost")  # CatBoost's symmetric trees are a smaller model, which it reads and walks sooner
PROBLEMS = {
    "array": Problem(20_000),
    "pandas": Problem(20_000, cells="mixed"),
    "Polars": Problem(20_000, form="polars"),
}
DEFAULTS = {
    "500 rows": Problem(500),
    "20,000 rows, pandas with categories": Problem(20_000, cells="mixed", loss="poisson"),
    "300,000 rows": Problem(300_000, loss="squared_error"),
    "fashion-mnist, 3,000 rows": Problem(3000, 784, cells="fashion", classes=10),
}
START = """
import numpy as np
X = np.random.default_rng(0).random((1000, 28))
from {library} import {name}
{name}(n_estimators=100, learning_rate=0.1, max_depth=6, n_jobs=2, {more}).fit(X, X[:, 0] * X[:, 1]).predict(X)
"""


@cache
def equals_of_default(form):
    """Our default model, the peers' models of as many trees of its depth, and rows to predict."""
    problem = PROBLEMS[form]
    (X, y), (new, _) = draw(problem, 1_000_000)
    ours = shrinkboost.BoostClassifier(n_jobs=problem.threads).fit(X, y)
    trees = ours.model_.forest.trees
    equal = replace(problem, trees=len(trees), depth=int(trees["depth"].max()))
    models = {OURS: ours} | {library: equal_model(library, equal, X).fit(X, y) for library in PEERS}
    return models, new, f"default model of {equal.trees:,} trees"


def predict(name):
    form = name.split()[-1]
    models, new, words = equals_of_default(form)
    for rows in (1, 100, 1_000_000)[: 3 if form != "Polars" else 2]:
        batch = in_form(new[:rows], "array")
        calls = {library: partial(predictor(model), batch) for library, model in models.items()}
        if rows > 100:  # LightGBM takes minutes over these, several times as long as XGBoost
            del calls["lightgbm"]
        yield Result("predict", f"{rows:,} of {form}'s rows, {words}", race(calls)[0])


def save_and_load(_):
    models, new, words = equals_of_default("array")
    with tempfile.TemporaryDirectory() as folder:
        files = {library: str(Path(folder, f"{library}.ubj")) for library in models}
        saves = {OURS: models[OURS].save, "lightgbm": models["lightgbm"].booster_.save_model}
        saves["xgboost"] = models["xgboost"].get_booster().save_model
        yield Result("save", words, race({each: partial(save, files[each]) for each, save in saves.items()})[0])
        loads = {
            OURS: lambda: shrinkboost.load(files[OURS]).predict_proba(new[:1]),
            "lightgbm": lambda: lightgbm.Booster(model_file=files["lightgbm"]).predict(new[:1]),
            "xgboost": lambda: xgboost.Booster(model_file=files["xgboost"]).inplace_predict(new[:1]),
        }
        yield Result("load and predict a row", words, race(loads)[0])


def start_up(name):
    scripts = {
        library: START.format(library=library, name=estimator(library, Problem(loss="poisson")).__name__, more=more)
        for library, more in ((OURS, ""), ("lightgbm", "num_leaves=64, verbose=-1"), ("xgboost", ""))
    }
    jobs = {library: process("-c", script) for library, script in scripts.items()}
    jobs[OURS]()  # compiles
    yield Result("start-up", name, min((race(jobs)[0] for _ in range(2)), key=lambda seconds: sum(seconds.values())))


def defaults(name):
    problem = DEFAULTS[name.removeprefix("defaults, ")]
    (X, y), (new, truth) = draw(problem, 10_000)
    libraries = (OURS, *PEERS, "catboost")[: 3 if problem.cells == "fashion" else 4]  # CatBoost takes 20 minutes
    models = {each: estimator(each, problem)(**required_settings(each, problem, X)) for each in libraries}
    fit_seconds, _ = race({library: partial(model.fit, X, y) for library, model in models.items()})
    seconds, predicted = race({library: partial(predictor(model), new) for library, model in models.items()})
    losses = {library: loss_of(problem, truth, each) for library, each in predicted.items()}
    yield Result("fit", name.removeprefix("defaults, "), fit_seconds, losses, equal=False)
    yield Result("predict 10,000 rows", "", seconds, equal=False)


CASES = {
    **{f"predict from {form}": predict for form in PROBLEMS},
    "save and load": save_and_load,
    "a new process imports, fits and predicts 1,000 rows": start_up,
    **{f"defaults, {name}": defaults for name in DEFAULTS},
}
