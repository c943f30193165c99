import numpy as np
import pandas as pd
import pytest

from shrinkboost import BoostClassifier, BoostRegressor, DataError, SettingError, staged_sum


@pytest.mark.parametrize(
    ("start", "outputs", "rate", "last"),
    [(12, [4, -2, 3], 1, 17), (12, [4, -2, 3], 0.25, 13.25), (12, [4, -2, 3], 0, 12), (7, [3, -1], 0.2, 7.4),
     (5, [2, -1], 0.25, 5.25), (5, [], 0.5, 5)],
)  # fmt: skip
def test_rate_scales_the_trees_and_not_the_start(start, outputs, rate, last):
    scores = staged_sum(start, outputs, learning_rate=rate)
    assert (scores[0], len(scores), scores[-1]) == (start, len(outputs) + 1, pytest.approx(last))


@pytest.mark.parametrize(("rate", "errors", "best"), [(1, [2, 1, 0, 1, 2, 0], 2), (0.5, [2, 1.5, 1, 0.5, 0, 1], 4)])
def test_best_round_moves_with_the_rate(rate, errors, best):
    found = np.abs(10 - staged_sum(8, [1, 1, 1, 1, -2], learning_rate=rate))
    assert (found.tolist(), found.argmin()) == (errors, best)


def test_staged_sum_refuses_bad_input():
    for rate in (-0.1, 1.5):
        with pytest.raises(SettingError, match="learning_rate"):
            staged_sum(0, [1], learning_rate=rate)
    for outputs in ([np.inf], [[1, 2]], ["a"]):
        with pytest.raises(DataError):
            staged_sum(0, outputs)


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(18, 80, 800), "zone": rng.choice(list("abc"), 800)})
    X = X.assign(years=rng.uniform(0.2, 2, 800), tariff=rng.normal(0, 0.2, 800))
    return X, rng.poisson(X.years * np.exp(X.tariff + (X.age < 30) + 0.5 * (X.zone == "a")))


@pytest.mark.parametrize("count", [12, "auto"])
def test_ledger_adds_up_to_the_prediction(policies, count):
    X, y = policies
    model = BoostRegressor(loss="poisson", exposure="years", offset="tariff", learning_rate=0.3, n_estimators=count)
    ledger = model.fit(X, y).ledger(X.iloc[3])
    _, outputs, steps, rates, scores = zip(*ledger, strict=True)
    assert len(ledger) == model.n_estimators_ > 0
    assert staged_sum(ledger.start + X.tariff[3], outputs, rates, steps)[1:] == pytest.approx(scores)
    assert ledger.score == pytest.approx(scores[-1] + ledger.balance)
    assert ledger.prediction == model.predict(X)[3] == pytest.approx(X.years[3] * np.exp(ledger.score))
    assert all(word in repr(ledger) for word in ("start", "offset", "balance", "exposure", "prediction"))


def test_ledger_step_is_the_least_squares_one():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(120, 2))
    y = X[:, 0] + rng.normal(size=120)
    model = BoostRegressor(learning_rate=0.5, n_estimators=1, l2_regularization=10).fit(X, y)
    entries = [model.ledger(row).rounds[0] for row in X]
    h, r = np.array([entry.output for entry in entries]), y - y.mean()
    assert entries[0].step == pytest.approx(r @ h / (h @ h), rel=1e-6)
    assert entries[0].step > 1.1


def test_ledger_of_several_classes(policies):
    X, y = policies
    model = BoostClassifier(learning_rate=0.3, n_estimators=4).fit(X, np.minimum(y, 2))
    ledger = model.ledger(X.iloc[0].to_dict())
    assert ledger.start + sum(e.rate * e.step * e.output for e in ledger) == pytest.approx(
        model.decision_function(X)[0]
    )
    with pytest.raises(DataError, match="one row"):
        model.ledger(X)
