"""Threads change no result, and survive what a host program does."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import EVERY_LOSS, log_cosh, mixed, problem, regressor, weights

from shrinkboost.machine.team import thread_count

FRAME, Y = mixed(3001)


def predictions(_=None):
    return regressor(n_jobs=2).fit(FRAME, Y).predict(FRAME)


@pytest.mark.parametrize(
    ("loss", "settings"),
    [*((loss, {}) for loss in [*EVERY_LOSS, log_cosh]), ("multiclass", {"class_trees": "shared", "splitter": "mixed"})],
)
def test_any_count_of_threads_writes_the_same_bytes(loss, settings, tmp_path):
    files = set()
    for threads in (1, 2, 3):
        model, y = problem(loss, Y, n_jobs=threads, n_estimators=5, subsample=0.6, max_features=0.7, **settings)
        model.fit(FRAME, y, weights(3001)).save(tmp_path / "model.sb")
        files.add((tmp_path / "model.sb").read_bytes())
    assert len(files) == 1


def test_more_threads_than_rows():
    fits = [regressor(n_jobs=threads, n_estimators=2, min_samples_leaf=1).fit(FRAME[:5], Y[:5]) for threads in (1, 8)]
    assert np.array_equal(*(model.predict(FRAME[:5]) for model in fits))


def test_fits_from_four_python_threads():
    with ThreadPoolExecutor(4) as pool:
        assert (np.array(list(pool.map(predictions, range(4)))) == predictions()).all()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_fit_fork_and_fit_again():
    expected = predictions()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(predictions).get(60), expected)


def test_an_interrupted_fit_leaves_no_thread_behind():
    def rate(number):
        if number == 3:
            raise KeyboardInterrupt
        return 0.1

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        regressor(n_jobs=3, learning_rate=rate).fit(FRAME, Y)
    assert set(threading.enumerate()) <= before


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_one_permitted_core_of_many_gives_one_thread(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -5, 3)] == [1, 1, 1, 3]
