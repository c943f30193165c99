import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from streaming import in_batches, labels, linear_rows, noisy

from shrinkboost import SettingError, StreamClassifier, StreamRegressor, rate_path
from shrinkboost.sgd.ladder import Ladder


def checked(losses):
    ladder, losses = Ladder.from_top(2), np.array(losses, float)
    ladder.note(100, losses, losses[:, None] + np.linspace(0, 1e-3, 32))
    return ladder


@pytest.mark.parametrize(
    ("losses", "restarted", "span"),
    [
        ([1, 2, 3, 4, 5, 6, 7, 8], [6, 7], (0.03, 100)),
        ([8, 7, 6, 5, 4, 3, 2, 1], [0, 1], (0.0003, 1)),
        ([4, 3, 2, 1, 2, 3, 4, 5], [], (0.003, 10)),
        ([1, 1.00001, 2, 2, 2, 2, 2, 2], [], (0.003, 10)),
        ([np.nan, 1e9, 5, 4, 1, 2, 3, 4], [0, 1], (0.0003, 1)),
        ([np.inf, 2, 1, 2, 3, 4, 5, 6], [0], (0.003, 10)),
    ],
)
def test_moves_past_a_winning_edge_and_away_from_divergence(losses, restarted, span):
    ladder = checked(losses)
    assert ladder.move() == restarted
    assert (ladder.rates.min(), ladder.rates.max()) == span


def test_finds_a_rate_far_from_where_it_starts():
    X, scores = linear_rows(30_000)
    model = in_batches(StreamRegressor(scale=False, schedule="constant", average=False), X * 300, noisy(scores), 1000)
    assert model.learning_rate_ < 1e-6
    assert np.mean((model.predict(X * 300) - scores) ** 2) < 0.01


def test_each_lane_is_the_model_at_that_rate_and_the_path_is_its_loss():
    X, scores = linear_rows()
    y, rates = noisy(scores), np.geomspace(1e-3, 3, 11).tolist()
    given, held = (X[:3000], y[:3000]), {"X_val": X[3000:], "y_val": y[3000:]}
    path = rate_path(StreamRegressor(max_iter=2, schedule="constant"), *given, rates, **held)
    assert path.rates.tolist() == rates[::-1]
    for curve in path.curves[::5]:
        alone = StreamRegressor(max_iter=2, schedule="constant", learning_rate=curve.rate).fit(*given)
        assert curve.positions.tolist() == [3000, 6000]
        assert curve.loss == pytest.approx(np.mean((alone.predict(X[3000:]) - y[3000:]) ** 2), rel=1e-4)


def test_rows_are_scored_before_they_are_learnt_from():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 400)), random.normal(size=600)
    assert StreamRegressor().partial_fit(X, y).path_.best.loss > 0.9


@pytest.mark.parametrize("metric", ["auc", roc_auc_score])
def test_a_metric_can_judge(metric):
    X, scores = linear_rows(1000)
    estimator = StreamClassifier(max_iter=2)
    path = rate_path(estimator, X, labels(scores), metric=metric)
    assert path.higher_is_better
    assert 0.75 < path.best.loss < 0.9
    assert not hasattr(estimator, "model_")
    with pytest.raises(SettingError, match="rates"):
        rate_path(estimator, X, labels(scores), [0.1, -1])


def test_the_fit_keeps_its_evidence():
    X, scores = linear_rows()
    model = StreamRegressor().fit(X, noisy(scores))
    assert model.path_.best_rate == model.learning_rate_
    assert model.path_.unit == "row"
    assert model.path_.judged_on == "a random draw of the rows"
    assert model.rows_seen_ == model.n_iter_ * len(X)
    assert len(model.path_.plot().axes) == 3
    low, high = model.predict_interval(X, coverage=0.9).T
    assert np.mean((low < noisy(scores, 5)) & (noisy(scores, 5) < high)) == pytest.approx(0.9, abs=0.03)


def test_validation_rows_keep_the_best_epoch():
    X, scores = linear_rows(700, 200)
    y = scores + 10 * noisy(0 * scores)
    model = StreamRegressor().fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
    assert model.rows_seen_ == model.path_.best.best_round < model.path_.best.positions[-1]
    assert np.mean((model.predict(X[300:]) - y[300:]) ** 2) == pytest.approx(model.path_.best.loss, rel=1e-4)
