"""With like settings, held-out loss is on a par with LightGBM's.

Each stops at its best round, since a round with a line search goes further than one without.
"""

import lightgbm
import numpy as np
import pytest
from samples import EVERY_LOSS, numbers, problem

from shrinkboost.losses.target import Target

OBJECTIVES = {"squared_error": "l2", "absolute_error": "l1"}


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_loss_against_lightgbm(loss):
    X, y = numbers(16_000, 6)
    X[::7, 1] = np.nan
    model, y = problem(loss, y, learning_rate=0.1, n_estimators=150, max_depth=4)
    if loss == "huber":
        model.set_params(delta=0.8)
    settings = {"max_depth": 4, "alpha": 0.8, "num_class": 3 if loss == "multiclass" else 1, "verbose": -1, "n_jobs": 1}
    settings |= {"objective": OBJECTIVES.get(loss, loss), "early_stopping_round": 20}
    training, validation = lightgbm.Dataset(X[:4000], y[:4000]), lightgbm.Dataset(X[4000:6000], y[4000:6000])
    peer = lightgbm.train(settings, training, 150, [validation])
    fitted = model.fit(X[:4000], y[:4000], X_val=X[4000:6000], y_val=y[4000:6000]).model_
    target = Target(y[6000:].astype(float))
    ours = fitted.task.loss.mean_loss(target, fitted.cell_scores(fitted.read(X[6000:]).cells))
    assert ours < 1.02 * fitted.task.loss.mean_loss(target, peer.predict(X[6000:], raw_score=True, n_jobs=1).T)
