"""Each folder in tests/earlier holds models and checkpoints that one version wrote. Every later one must open them.

Never rewrite the folder of a released version. Run this file to add one for the present version.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import mixed, outputs

import shrinkboost
from shrinkboost import BoostClassifier, BoostRegressor, StreamClassifier, StreamRegressor, load
from shrinkboost.boosting.booster import Booster
from shrinkboost.sgd.lanes import LaneLearner

EARLIER = Path(__file__).parent / "earlier"
COUNTS = {"loss": "poisson", "exposure": "years"}
SHAPE = {"max_depth": 2, "cv": 2, "n_estimators": 8}
MODELS = {
    "boosted_regressor": (BoostRegressor(**COUNTS, **SHAPE, monotone_constraints={"age": 1}), "claims"),
    "boosted_multiclass": (BoostClassifier(**SHAPE), "grade"),
    "stream_regressor": (StreamRegressor(**COUNTS, max_iter=3), "claims"),
    "stream_multiclass": (StreamClassifier(max_iter=3, max_levels=4, hash_size=16), "grade"),
}
# A boosted fit resumes only if it can grow the first round again, bit for bit. These sums are exact on any processor.
BITS = (np.arange(128)[:, None] >> np.arange(3) & 1).astype(float)
EXACT = {"learning_rate": 0.5, "n_estimators": 12, "max_depth": 3, "min_samples_leaf": 1, "l2_regularization": 0}
# What resumes, the method that does its work, and the call in which it was stopped.
CHECKPOINTS = {
    "boosted": (lambda path: BoostRegressor(**EXACT, checkpoint=path), (Booster, "add_round"), 10),
    "stream": (
        lambda path: StreamRegressor(**COUNTS, max_iter=3, checkpoint=path, checkpoint_every=0),
        (LaneLearner, "learn"),
        6,
    ),
}


def rows_for(target, folder):
    rows = pd.read_csv(folder / "rows.csv", parse_dates=["start"])
    return rows.drop(columns=["claims", "grade"]), rows[target]


def data_for(name, folder):
    return (BITS, BITS @ [4, 2, 1]) if name == "boosted" else rows_for("claims", folder)


def facts(model, X):
    """All that a user can read from a model, as numbers and as text."""
    checks, some = model.checks(), X[:6]
    numbers = {
        "predictions": outputs(model, X[:40]),
        "contributions": model.shap_values(some),
        "rates": [model.learning_rate_, *model.path_.rates],
        "checks": [checks.explained, checks.losses.margin, *checks.by_level("region").actual],
    }
    if isinstance(model, BoostRegressor | BoostClassifier):
        numbers |= {"losses": [*model.training_loss_, *model.held_out_loss_], "gains": model.feature_importances_}
    if not hasattr(model, "classes_"):
        numbers["intervals"] = model.predict_interval(some, 0.8)
    text = [type(model).__name__, *model.feature_names_in_, *getattr(model, "classes_", ())]
    return {name: np.ravel(values).tolist() for name, values in numbers.items()}, text


def calls_of(method, model, data, stop=None):
    """Fit, and count the calls. With `stop`, the fit is interrupted in that one."""
    original, calls = getattr(*method), []

    def counting(*arguments):
        calls.append(None)
        if len(calls) == stop:
            raise KeyboardInterrupt
        return original(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*method, counting)
        model.fit(*data)
    return len(calls)


@pytest.fixture(params=sorted(EARLIER.glob("*/")), ids=lambda folder: folder.name)
def folder(request):
    return request.param


def expected(name, folder):
    return json.loads((folder / "expected.json").read_text())[name]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_whole(name, folder):
    (unfitted, target), model = MODELS[name], load(folder / f"{name}.sb")
    (numbers, text), (saved_numbers, saved_text) = facts(model, rows_for(target, folder)[0]), expected(name, folder)
    assert text == saved_text
    assert model.get_params() == unfitted.get_params()
    for fact, values in saved_numbers.items():
        np.testing.assert_allclose(numbers[fact], values, rtol=1e-7, atol=1e-9, err_msg=fact)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_can_learn_more(name, folder):
    model, (X, y) = load(folder / f"{name}.sb"), rows_for(MODELS[name][1], folder)
    before = outputs(model, X)
    if name.startswith("stream"):
        seen = model.rows_seen_
        assert model.partial_fit(X[:5], y[:5]).rows_seen_ == seen + 5
    else:
        assert model.set_params(warm_start=True, learning_rate=0.01, n_estimators=9).fit(X, y).n_estimators_ == 9
    assert 0 < np.abs(outputs(model, X) - before).mean() < 0.05 * before.mean()


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_resumes(name, folder, tmp_path):
    (estimator, method, _), data = CHECKPOINTS[name], data_for(name, folder)
    model = estimator(shutil.copy(folder / f"{name}.ckpt", tmp_path))
    assert calls_of(method, model, data) < calls_of(method, estimator(None), data) / 2
    np.testing.assert_allclose(model.predict(data[0][:40]), expected(name, folder), rtol=1e-3)  # lanes are float32


def write(folder):
    folder.mkdir(parents=True)
    (rows, mean), random, found = mixed(200), np.random.default_rng(0), {}
    rows = rows.assign(years=random.uniform(0.2, 1, 200)).round(2).assign(start=pd.date_range("2024", periods=200))
    grades = np.array(["low", "middle", "high"])[np.digitize(mean, [1, 2])]
    rows.assign(claims=random.poisson(3 * mean * rows.years), grade=grades).to_csv(folder / "rows.csv", index=False)
    for name, (model, target) in MODELS.items():
        X, y = rows_for(target, folder)
        model.fit(X, y).save(folder / f"{name}.sb")
        found[name] = facts(model, X)
    for name, (estimator, method, stop) in CHECKPOINTS.items():
        data = data_for(name, folder)
        found[name] = estimator(None).fit(*data).predict(data[0][:40]).tolist()
        with pytest.raises(KeyboardInterrupt):
            calls_of(method, estimator(folder / f"{name}.ckpt"), data, stop)
    (folder / "expected.json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    write(EARLIER / shrinkboost.__version__)
