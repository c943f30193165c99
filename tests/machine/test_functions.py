import numba
import numpy as np
from sklearn.utils import murmurhash3_32

from shrinkboost.machine.functions import exp, log, nearest_integer, scramble


@numba.njit
def apply(values, results):
    for i, value in enumerate(values):
        results[0, i], results[1, i], results[2, i] = exp(value), log(abs(value)), nearest_integer(value)


def computed(values):
    results = np.empty((3, len(values)))
    apply(np.asarray(values, np.float64), results)
    return results


def test_exp(rng):
    values = np.r_[rng.uniform(-700, 700, 20_000), rng.normal(size=1000) * 1e-8, 0]
    np.testing.assert_allclose(computed(values)[0], np.exp(values), rtol=2e-14)


def test_exp_stays_positive_and_finite():
    np.testing.assert_allclose(computed([-np.inf, -1e9, 1e9, np.inf])[0], np.exp([-700, -700, 700, 700]), rtol=2e-14)


def test_log(rng):
    values = np.r_[np.exp(rng.uniform(-700, 700, 20_000)), 1 + rng.normal(size=1000) * 1e-8, np.linspace(0.5, 2, 1501)]
    np.testing.assert_allclose(computed(values)[1], np.log(values), rtol=5e-14)


def test_nearest_integer(rng):
    values = np.r_[rng.uniform(-1, 1, 1000) * 2.0**50, np.arange(-8, 8, 0.25)]
    assert np.array_equal(computed(values)[2], np.rint(values))


def test_scramble_is_the_last_step_of_murmur3(rng):
    compiled = numba.njit(lambda key: scramble(key))
    for key in rng.integers(-(1 << 62), 1 << 62, 200).tolist():
        assert compiled(key) == murmurhash3_32(b"", seed=key % (1 << 32), positive=True)
