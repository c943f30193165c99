"""With the extras off, the steps are the textbook's: scikit-learn's, or a few lines of NumPy."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import ElasticNet, SGDClassifier, SGDRegressor
from streaming import PLAIN, in_batches, labels, linear_rows, noisy, saved_bytes

from shrinkboost import SettingError, StreamClassifier, StreamRegressor

PEER = {"eta0": 0.01, "shuffle": False, "tol": None, "power_t": 0.25}


@pytest.mark.parametrize("alpha", [0.0, 0.01, 5.0])
@pytest.mark.parametrize("schedule", ["constant", "invscaling"])
@pytest.mark.parametrize("loss", ["squared_error", "huber", "log_loss", "hinge"])
def test_matches_scikit_learn(loss, schedule, alpha):
    X, scores = linear_rows(600, 19)
    weight, own = np.random.default_rng(2).uniform(0.5, 2, len(X)), PLAIN | {"schedule": schedule, "alpha": alpha}
    theirs = PEER | {"loss": loss, "learning_rate": schedule, "alpha": alpha, "max_iter": 3}
    if loss in ("log_loss", "hinge"):
        y, ours, peer = labels(scores), StreamClassifier(loss=loss, **own), SGDClassifier(**theirs)
    else:
        y, ours, peer = noisy(scores), StreamRegressor(loss=loss, **own), SGDRegressor(**theirs)
        ours.set_params(delta=0.1 if loss == "huber" else "auto")
    ours.set_params(max_iter=3, shuffle=False).fit(X, y, weight)
    peer.fit(X, y, sample_weight=weight)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-11)
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, atol=1e-11)


def test_sparse_batches_and_one_against_the_rest_match_scikit_learn():
    X = sparse.random_array((500, 3000), density=0.01, format="csr", rng=0)
    y = np.random.default_rng(0).integers(0, 3, 500)
    ours = in_batches(StreamClassifier(loss="hinge", fit_intercept=False, **PLAIN), X, y, 50)
    peer = SGDClassifier(penalty=None, learning_rate="constant", fit_intercept=False, max_iter=1, **PEER).fit(X, y)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-12)
    assert not hasattr(ours, "predict_proba")
    np.testing.assert_array_equal(ours.predict(X), peer.predict(X))


@pytest.mark.parametrize("schedule", ["constant", "invscaling", "adaptive"])
@pytest.mark.parametrize("size", [1, 8])
def test_lanes_take_the_documented_steps(size, schedule):
    X, scores = linear_rows(1600, 20)
    X[np.random.default_rng(3).random(X.shape) < 0.3] = 0
    y, rows = noisy(scores), np.c_[X, np.ones(len(X))]
    weights, iterates, counts = np.zeros(21), [], (rows != 0).cumsum(axis=0)
    for update, first in enumerate(range(0, len(y), size), 1):
        batch = slice(first, first + size)
        pace = {"constant": 1, "invscaling": update**-0.25, "adaptive": np.maximum(counts[batch], 1) ** -0.5}[schedule]
        weights = weights - 0.01 * (rows[batch] @ weights - y[batch]) @ (rows[batch] * pace) / size
        iterates.append(weights)
    average = np.average(iterates, axis=0, weights=np.diff(np.arange(len(iterates) + 1) ** 3))
    for given in (X, sparse.csr_array(X)):
        model = StreamRegressor(learning_rate=0.01, scale=False, schedule=schedule, batch_size=size)
        in_batches(model, given, y, 400)
        np.testing.assert_allclose(np.r_[model.coef_, model.intercept_], average, atol=1e-5)


@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
def test_penalties_reach_the_batch_solution(l1_ratio):
    X = linear_rows(5000, 12)[0]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y, penalty = noisy(X[:, :3] @ [2, -1, 0.5]), {"alpha": 0.2, "l1_ratio": l1_ratio}
    exact = ElasticNet(**penalty | {"l1_ratio": l1_ratio or 1e-9}).fit(X, y).coef_
    model = StreamRegressor(learning_rate=0.1, max_iter=20, **penalty).fit(X * 1000, y)
    np.testing.assert_allclose(model.coef_ * 1000, exact, atol=0.02)
    np.testing.assert_array_equal(model.coef_ == 0, exact == 0)


def test_a_rare_columns_penalty_is_that_of_all_rows():
    X = sparse.random_array((20_000, 30), density=0.05, format="csr", rng=0, data_sampler=lambda size: np.ones(size))
    y = noisy(X @ np.linspace(-2, 2, 30))
    exact = ElasticNet(alpha=0.02, l1_ratio=0.3).fit(X.toarray(), y).coef_
    model = StreamRegressor(learning_rate=0.1, max_iter=20, alpha=0.02, l1_ratio=0.3).fit(X, y)
    np.testing.assert_allclose(model.coef_, exact, atol=0.03)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("columns", [5, 50_000])
def test_divergence_is_refused_and_undone(average, columns, tmp_path):
    X, scores = linear_rows(200)
    X = X if columns == 5 else sparse.hstack([sparse.csr_array(X), sparse.csr_array((200, columns - 5))], "csr")
    model = StreamRegressor(**PLAIN | {"average": average}).partial_fit(X, scores)
    before = saved_bytes(model, tmp_path)
    with pytest.raises(SettingError, match="diverged"):
        model.partial_fit(X * 1e4, scores)
    assert saved_bytes(model, tmp_path) == before


def test_blanks_and_new_classes_work_without_the_extras():
    X, scores = linear_rows()
    y, blank = np.digitize(scores, [-0.7, 0.7]), np.arange(len(X)) % 10 == 9
    X[blank, 2] = np.nan
    model = StreamClassifier(**PLAIN).partial_fit(X[:5], np.full(5, 2)).partial_fit(X[:50], y[:50].clip(1))
    assert in_batches(model, X, y, 100).score(X, y) > 0.9
    assert model.coef_names_[-1] == "x2 is blank"
