"""Rows and helpers for the tests of streaming models."""

import numpy as np

PLAIN = {"learning_rate": 0.01, "schedule": "constant", "scale": False, "average": False}


def linear_rows(rows=4000, columns=5, seed=0):
    """X, and each row's true score."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, X @ np.linspace(1, -1, columns)


def noisy(scores, seed=1):
    return scores + np.random.default_rng(seed).normal(size=len(scores))


def labels(scores, seed=1):
    return (np.random.default_rng(seed).logistic(size=len(scores)) < scores).astype(int)


def in_batches(model, X, y, size):
    for first in range(0, len(y), size):
        model.partial_fit(X[first : first + size], y[first : first + size])
    return model


def saved_bytes(model, folder):
    """Equal only if the whole state is."""
    model.save(folder / "state.sb")
    return (folder / "state.sb").read_bytes()
