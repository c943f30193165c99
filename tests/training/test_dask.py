import gc
import os
import signal
import time

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from click.testing import CliRunner
from clusters import local_client, uneven
from samples import classifier, mixed, numbers, regressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from shrinkboost import StreamClassifier, StreamRegressor, load
from shrinkboost.cli.main import main
from shrinkboost.data import edges
from shrinkboost.errors import DataError, SettingError
from shrinkboost.shards import cluster
from shrinkboost.shards.places import shared_out
from shrinkboost.training import source

FEW = {"n_estimators": 4, "max_depth": 3}


def test_a_collection_without_a_client_is_refused():
    with pytest.raises(SettingError, match=r"needs a distributed\.Client"):
        regressor().fit(da.ones((9, 2)), da.ones(9))


def test_partitions_stay_put_up_to_a_fair_share():
    rows, threads = dict.fromkeys(range(6), 10), {"a": 1, "b": 2}
    assert shared_out(rows, {n: ["a" if n in (1, 4) else "b"] for n in rows}, threads) == {
        "a": [1, 4],
        "b": [0, 2, 3, 5],
    }
    assert shared_out(rows, {n: ["a", "gone"] for n in rows}, threads) == {"a": [0, 1], "b": [2, 3, 4, 5]}


@pytest.fixture(scope="module")
def client():
    with local_client(2, threads=2) as client:
        yield client


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that these few rows stay on the workers."""
    monkeypatch.setattr(edges, "sample_size", lambda columns: 200)
    monkeypatch.setattr(source, "_CELLS_FOR_THE_DRIVER", 0)


@pytest.mark.parametrize(("sample", "cells"), [(600, 0), (200, 3000)])
def test_few_rows_are_boosted_on_the_driver(client, monkeypatch, sample, cells):
    monkeypatch.setattr(edges, "sample_size", lambda columns: sample)
    monkeypatch.setattr(source, "_CELLS_FOR_THE_DRIVER", cells)
    monkeypatch.delattr(cluster.ClusterPool, "as_shard")
    frame, y = mixed()
    found, expected = (regressor(n_estimators="auto", max_depth=2).fit(X, y) for X in (uneven(frame), frame))
    assert np.array_equal(found.predict(frame), expected.predict(frame))


def test_arrays_of_any_chunks(client):
    X, y = numbers(900)
    w = np.arange(900) % 3
    expected = regressor(**FEW).fit(X, y, w).predict(X)
    lazy = da.from_array(X, ((500, 0, 400), (3, 1)))
    model = regressor(**FEW).fit(lazy, da.from_array(y, 333), da.from_array(w, ((500, 0, 400),)))
    predicted = model.predict(lazy)
    model.fit(X, -y)
    assert isinstance(predicted, da.Array)
    assert np.array_equal(predicted.compute(), expected)


def test_workers_within_reach_are_called_directly(client, monkeypatch):
    monkeypatch.delattr(distributed.Actor, "__getattr__")
    X, y = numbers(900)
    assert regressor(**FEW).fit(da.from_array(X, (300, 4)), y).n_estimators_ == 4


def test_sparse_chunks_through_the_scheduler(client, monkeypatch):
    monkeypatch.setattr(client, "direct_to_workers", False)
    X, y = numbers(900)
    X, y = np.maximum(X, 0), np.digitize(y, [0.8, 1.3])
    lazy = da.from_array(X, (300, 4))
    model = classifier(**FEW).fit(lazy.map_blocks(scipy.sparse.csr_matrix), da.from_array(y, 300))
    assert np.array_equal(model.predict_proba(lazy).compute(), classifier(**FEW).fit(X, y).predict_proba(X))


def test_a_lazy_prediction_keeps_the_stream_as_it_was(client):
    X, y = numbers(900)
    model = StreamRegressor().partial_fit(X, y)
    expected, predicted = model.predict(X), model.predict(da.from_array(X, (300, 4)))
    model.partial_fit(X, -y)
    np.testing.assert_allclose(predicted.compute(), expected)


@pytest.mark.parametrize("files_of_y", [10, 7])
def test_columns_picked_from_parquet_files(client, tmp_path, files_of_y):
    frame, y = mixed()
    for name, files in {"X": 10, "y": files_of_y}.items():
        dd.from_pandas(frame.assign(y=y), npartitions=files).to_parquet(tmp_path / name)
    X, lazy_y = dd.read_parquet(tmp_path / "X")[["age", "power"]], dd.read_parquet(tmp_path / "y").y
    expected = regressor(**FEW).fit(frame[["age", "power"]], y).predict(frame)
    assert np.array_equal(regressor(**FEW).fit(X, lazy_y).predict(frame), expected)


def test_frames_give_lazy_frames_with_their_index(client):
    frame, y = mixed()
    frame = frame.assign(y=np.where(y > 1.5, "high", "low")).set_index(frame.index * 2)
    lazy = uneven(frame)
    model = classifier(**FEW).fit(lazy.drop(columns="y"), lazy.y)
    labels, shares, scores = dask.compute(model.predict(lazy), model.predict_proba(lazy), model.decision_function(lazy))
    expected = classifier(**FEW).fit(frame, "y")
    pd.testing.assert_frame_equal(shares, pd.DataFrame(expected.predict_proba(frame), frame.index, ["high", "low"]))
    assert labels.tolist() == expected.predict(frame).tolist()
    assert np.array_equal(scores, expected.decision_function(frame))
    with pytest.raises(DataError, match="'age', a feature at the fit, is missing"):
        model.predict(lazy.drop(columns="age"))


def test_a_column_that_is_blank_or_all_numbers_in_one_partition(client):
    note = pd.Series([None] * 100 + [7, 8] * 50 + ["7", "x"] * 50, dtype=object)
    frame = pd.DataFrame({"note": note, "y": np.arange(300) % 2 + np.arange(300) // 100})
    with dask.config.set({"dataframe.convert-string": False}):
        model = regressor(**FEW).fit(dd.from_pandas(frame, npartitions=3), "y")
    assert np.array_equal(model.predict(frame), regressor(**FEW).fit(frame, "y").predict(frame))


def test_a_target_that_does_not_line_up_is_refused(client):
    frame, y = mixed()
    lazy = dd.from_pandas(frame.assign(y=y), npartitions=2)
    with pytest.raises(DataError, match="different orders"):
        regressor().fit(lazy.drop(columns="y"), lazy.y.map_partitions(lambda part: part[::-1]))
    with pytest.raises(DataError, match="divided differently"):
        regressor().fit(lazy.drop(columns="y"), lazy.y[lazy.y > 1])
    with pytest.raises(DataError, match="600 rows but y has 599"):
        regressor().fit(lazy.drop(columns="y"), da.ones(599))


def test_workers_are_left_empty(client):
    def still_held():
        gc.collect()
        return sum(type(each).__name__ == "MemoryShard" for each in gc.get_objects())

    frame, y = mixed()
    regressor(**FEW).fit(uneven(frame), y)
    with pytest.raises(SettingError) as kept:
        regressor(learning_rate=lambda number: 0.1 if number < 9 else 7).fit(uneven(frame), y)
    deadline = time.monotonic() + 20
    while any(client.run(still_held).values()):
        assert time.monotonic() < deadline, kept
        time.sleep(0.1)


def test_the_command_line(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, y = mixed()
    frame = frame.assign(y=(y > 1.5) * 1)
    for number, (start, stop) in enumerate([(0, 50), (50, 50), (50, 600)]):
        frame[start:stop].to_parquet(f"{number}.parquet")
    frame.to_csv("rows.csv")
    command = "fit *.parquet --target y --learning-rate 0.3 --n-estimators 4 --validation 2.parquet --drop noise -o"
    fit = command.split()
    scheduler = ["--scheduler", client.scheduler.address]
    result = CliRunner().invoke(main, [*fit, "dask.sb", *scheduler], catch_exceptions=False)
    assert "Read 600 rows on the workers.\nClassifying" in result.output
    CliRunner().invoke(main, [*fit, "memory.sb"], catch_exceptions=False)
    assert np.array_equal(load("dask.sb").predict_proba(frame), load("memory.sb").predict_proba(frame))
    refused = CliRunner().invoke(main, ["fit", "rows.csv", "--target", "y", "-o", "m.sb", *scheduler])
    assert "Parquet only" in refused.output


def sorted_rows(rows=6000):
    """In order of class, with a level and a class that only the last rows have, and a column that is mostly blank."""
    X, _ = numbers(rows)
    frame = pd.DataFrame(X * [1, 1e4, 1, 1] + 50, columns=list("abcd")).assign(kind=np.where(X[:, 3] > 0, "p", "q"))
    frame["y"] = np.digitize(X[:, 0] - X[:, 1] + (X[:, 3] > 0) + np.random.default_rng(1).logistic(size=rows), [0, 5])
    frame = frame.sort_values("y", ignore_index=True)
    frame.loc[rows - 30 :, "kind"] = "r"
    return frame.assign(c=frame.c.where(frame.index % 2000 == 1))


def test_averaged_streams_reach_the_batch_solution_on_sorted_rows(client):
    frame = sorted_rows()
    model, design = StreamClassifier().fit(uneven(frame), "y"), pd.get_dummies(frame[["a", "b", "d", "kind"]]) * 1.0
    design = (design - design.mean()) / design.std()
    best = log_loss(frame.y, LogisticRegression(alpha=0.01).fit(design, frame.y).predict_proba(design))
    assert log_loss(frame.y, model.predict_proba(uneven(frame)).compute()) < 1.01 * best
    assert model.predict(uneven(frame)).compute().tolist() == model.predict(frame).tolist()
    assert model.rows_seen_ == model.n_iter_ * len(frame)
    model.partial_fit(frame[::7].sample(frac=1, random_state=0), "y")
    assert log_loss(frame.y, model.predict_proba(frame)) < 1.02 * best


def test_weights_are_averaged_after_each_epoch(client):
    X, y = numbers(400)
    plain = {"learning_rate": 0.01, "schedule": "constant", "scale": False, "average": False, "shuffle": False}
    model = StreamRegressor(max_iter=3, **plain).fit(da.from_array(X, (200, 4)), y)
    design, weights = np.c_[X, np.ones(400)], np.zeros((2, 5))
    for _ in range(3):
        for row in range(400):
            weights[row // 200] -= 0.01 * (design[row] @ weights[row // 200] - y[row]) * design[row]
        weights[:] = weights.mean(axis=0)
    np.testing.assert_allclose(np.r_[model.coef_, model.intercept_], weights[0], rtol=1e-9)


def test_the_stream_command(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (frame := sorted_rows()).to_parquet("rows.parquet")
    command = ["stream", "rows.parquet", "--target", "a", "--max-iter", "1", "-o"]
    CliRunner().invoke(main, [*command, "dask.sb", "--scheduler", client.scheduler.address], catch_exceptions=False)
    CliRunner().invoke(main, [*command, "local.sb"], catch_exceptions=False)
    assert load("dask.sb").score(frame, "a") == pytest.approx(load("local.sb").score(frame, "a"), abs=0.01)


def kill_a_holder(client, monkeypatch, exchanges):
    """Before each of these exchanges, counted from 1, a worker that holds rows is killed."""
    exchange, killed = cluster.Cluster._exchange, []

    def killing(self, places, calls):
        if self.traffic.exchanges + 1 in exchanges:
            (pid,) = client.run(os.getpid, workers=[places[0].address]).values()
            os.kill(pid, signal.SIGKILL)
            killed.append(pid)
        return exchange(self, places, calls)

    monkeypatch.setattr(cluster.Cluster, "_exchange", killing)
    return killed


def test_killed_workers_leave_the_model_as_it_would_be(client, monkeypatch):
    """The first dies in the middle of a tree, and the second while the first one's rows are being made again."""
    frame, y = mixed()
    frame, settings = frame.assign(y=np.digitize(y, [1, 2])), FEW | {"class_trees": "separate", "subsample": 0.8}
    killed = kill_a_holder(client, monkeypatch, {58, 59})
    found = classifier(**settings).fit(uneven(frame), "y", X_val=frame[::2])
    expected = classifier(**settings).fit(frame, "y", X_val=frame[::2])
    assert len(killed) == 2
    assert np.array_equal(found.training_loss_, expected.training_loss_)
    assert np.array_equal(found.predict_proba(frame), expected.predict_proba(frame))


def test_a_stream_outlives_a_worker(client, monkeypatch):
    client.wait_for_workers(2)
    lazy, model = uneven(sorted_rows()), StreamRegressor(max_iter=4, loss="huber")
    expected = model.fit(lazy, "a").coef_
    killed = kill_a_holder(client, monkeypatch, {4})
    assert np.array_equal(model.fit(lazy, "a").coef_, expected)
    assert killed


def test_rows_that_come_out_differently_after_a_loss_are_refused(client, monkeypatch):
    X = da.zeros((600, 2), chunks=300).map_blocks(lambda block: np.random.default_rng().random(block.shape))
    kill_a_holder(client, monkeypatch, {20})
    with pytest.raises(DataError, match="came out differently"):
        regressor().fit(X, np.arange(600))
