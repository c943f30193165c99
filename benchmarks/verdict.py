"""How often the verdict of `rate_path` cries wolf, and how often it misses a real gap.

python benchmarks/verdict.py [--repeats N]
"""

import argparse

import numpy as np

from shrinkboost import BoostRegressor, rate_path


def draw(rng, rows, groups=None):
    """With groups, all of a group's rows are near copies of one, noise included."""
    owner = np.arange(rows) if groups is None else rng.integers(groups, size=rows)
    X, noise = rng.normal(size=(rows, 6))[owner], rng.normal(size=rows)[owner]
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.5 * X[:, 3] + noise
    return (X if groups is None else np.c_[X + 0.01 * rng.normal(size=X.shape), owner]), y


def false_alarms(repeats, rows, rate, groups=None):
    """One rate under six seeds, with enough sampling for the seed to matter."""
    alarms = 0
    for seed in range(repeats):
        X, y = draw(np.random.default_rng(5000 + seed), rows, groups)
        model = BoostRegressor(max_depth=4, subsample=0.7, max_features=0.5, groups=groups and 6, random_state=seed)
        alarms += len(rate_path(model.set_params(n_jobs=1), X, y, [rate] * 6).ties) < 6
    return alarms


def true_loss(rate, rng, fresh):
    """Of a model fitted as a fold's is, on 16,000 rows and stopped on 4,000, measured on fresh rows."""
    X_val, y_val = draw(rng, 4000)
    model = BoostRegressor(learning_rate=rate, n_estimators=2000, n_jobs=1).fit(
        *draw(rng, 16_000), X_val=X_val, y_val=y_val
    )
    return np.mean((model.predict(fresh[0]) - fresh[1]) ** 2)


def power(repeats):
    """Find the rate whose true loss is 2% above that of 0.1, and compare the two among six."""
    rng = np.random.default_rng(0)
    fresh, rates = draw(rng, 100_000), [0.1, 0.2, 0.3]
    losses = np.array([np.mean([true_loss(rate, rng, fresh) for _ in range(20)]) for rate in rates])
    rival = round(float(np.polyval(np.polyfit(losses / losses[0], rates, 1), 1.02)), 2)
    told = 0
    for seed in range(repeats):
        X, y = draw(np.random.default_rng(9000 + seed), 20_000)
        path = rate_path(BoostRegressor(n_jobs=1, random_state=seed), X, y, [1, 0.8, 0.6, 0.5, rival, 0.1])
        told += rival not in [curve.rate for curve in path.ties]
    return rival, told


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    repeats = parser.parse_args().repeats
    for rows, rate, groups in ((2000, 0.15, None), (2000, 0.5, None), (10_000, 0.4, None), (2000, 0.15, 200)):
        alarms = false_alarms(repeats, rows, rate, groups)
        print(f"{rows} rows, rate {rate}, groups {groups}: {alarms} alarms in {repeats}", flush=True)
    rival, told = power(repeats // 2)
    print(f"rate {rival}, 2% worse than 0.1: told apart {told} times in {repeats // 2}")
