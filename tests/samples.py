"""Small seeded problems, and estimators that make a plain fit on one thread."""

from functools import partial

import numpy as np
import pandas as pd

from shrinkboost import BoostClassifier, BoostRegressor, load

regressor = partial(BoostRegressor, learning_rate=0.3, n_estimators=20, n_jobs=1)
classifier = partial(BoostClassifier, learning_rate=0.3, n_estimators=20, n_jobs=1)

LOG_LINK_LOSSES = ["poisson", "gamma", "tweedie"]
REGRESSION_LOSSES = ["squared_error", "absolute_error", "huber", "quantile", *LOG_LINK_LOSSES]
EVERY_LOSS = [*REGRESSION_LOSSES, "binary", "multiclass"]


def numbers(rows=600, columns=4, seed=0):
    """X, and a positive target that depends on its first two columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, np.exp(0.5 * X[:, 0] + 0.5 * np.sin(2 * X[:, 1]) + 0.2 * rng.normal(size=rows))


def mixed(rows=600, seed=0):
    """A frame with blanks, a category of few levels and one of many, and a positive target."""
    X, y = numbers(rows, 3, seed)
    rng = np.random.default_rng(seed + 1)
    region, shop = rng.integers(3, size=rows), rng.integers(rows // 10, size=rows)
    frame = pd.DataFrame(X, columns=["age", "power", "noise"]).assign(
        region=np.array(["east", "north", "west"])[region], shop=[f"s{number}" for number in shop]
    )
    frame.loc[rng.random(rows) < 0.1, "power"] = np.nan
    return frame, y * np.exp(0.3 * region + 0.3 * (shop % 2))


def weights(rows=600, seed=0):
    return np.random.default_rng(seed + 2).uniform(0.1, 3, rows)


def problem(loss, y, **settings):
    """An estimator for one of `EVERY_LOSS`, and a target that suits it."""
    if loss in ("binary", "multiclass"):
        return classifier(**settings), np.digitize(y, np.quantile(y, [0.6] if loss == "binary" else [0.3, 0.8]))
    own = {"loss": loss} | ({"quantile": 0.8} if loss == "quantile" else {})
    return regressor(**(own | settings)), y


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def reloaded(model, folder):
    model.save(folder / "model.sb")
    return load(folder / "model.sb")


def log_cosh(y, score):
    error = score - y
    return np.logaddexp(error, -error) - np.log(2), np.tanh(error), 1.0


def paths(tree, node=0, above=()):
    """The features on the way to each leaf."""
    left = int(tree.nodes["left"][node])
    if left == node:
        return [above]
    above = (*above, int(tree.nodes["feature"][node]))
    return paths(tree, left, above) + paths(tree, left + 1, above)


def trees(model):
    forest = model.model_.forest
    return [forest.tree(number) for number in range(len(forest.trees))]


def visits(tree, codes):
    """Which rows reach each node, (nodes, rows), from codes that are (features, rows)."""
    reached = np.ones((len(tree.nodes), codes.shape[1]), bool)
    for number, node in enumerate(tree.nodes):
        if node["left"] != number:
            line = codes[node["feature"]]
            right = np.where(line == 0, node["blank_right"] > 0, line > node["cut"])
            reached[node["left"] : node["left"] + 2] = reached[number] & [~right, right]
    return reached


def leaves_of(tree, codes):
    is_leaf = tree.nodes["left"] == np.arange(len(tree.nodes))
    return tree.nodes["leaf"][is_leaf][visits(tree, codes)[is_leaf].argmax(axis=0)]


def codes_of(model, X):
    """For a model of a matrix of numbers."""
    columns = [(X[:, feature.column], feature.edges) for feature in model.model_.features]
    return np.array([np.where(np.isnan(column), 0, 1 + edges.searchsorted(column)) for column, edges in columns])
