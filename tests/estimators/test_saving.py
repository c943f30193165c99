import os
from functools import partial

import numpy as np
import pytest
import safetensors.numpy
from samples import EVERY_LOSS, mixed, outputs, problem, regressor, reloaded
from sklearn.exceptions import NotFittedError

from shrinkboost import ModelFileError, StreamRegressor, load
from shrinkboost.model import container

FRAME, Y = mixed()


@pytest.fixture
def path(tmp_path):
    regressor(n_estimators=3, max_depth=3).fit(FRAME, Y).save(tmp_path / "model.sb")
    return tmp_path / "model.sb"


@pytest.mark.parametrize("rounds", [0, 5])
@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_a_loaded_model_is_the_saved_one(loss, rounds, tmp_path):
    model, y = problem(loss, Y, n_estimators=rounds, interaction_constraints=[["age", "shop"]])
    loaded = reloaded(model.fit(FRAME, y), tmp_path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params() | {"n_jobs": None}
    assert np.array_equal(outputs(loaded, FRAME), outputs(model, FRAME))
    assert loaded.score(FRAME, y) == model.score(FRAME, y)
    for name in ("feature_importances_", "feature_names_in_", "training_loss_", "learning_rate_", "n_estimators_"):
        assert np.array_equal(getattr(loaded, name), getattr(model, name))


@pytest.mark.parametrize("estimator", [regressor, partial(StreamRegressor, max_iter=1)])
def test_where_a_fit_kept_its_progress_is_not_saved(estimator, tmp_path):
    assert reloaded(estimator(checkpoint=tmp_path / "state").fit(FRAME, Y), tmp_path).checkpoint is None


def test_the_file_keeps_the_rates_that_a_function_gave(tmp_path):
    model = regressor(learning_rate=lambda number: 1 / (number + 1), n_estimators=4).fit(FRAME, Y)
    loaded = reloaded(model, tmp_path)
    assert loaded.model_.forest.rates.tolist() == [1, 1 / 2, 1 / 3, 1 / 4]
    assert np.array_equal(loaded.predict(FRAME), model.predict(FRAME))


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    before, model = path.read_bytes(), regressor().fit(FRAME, Y)
    with pytest.raises(NotFittedError):
        regressor().save(path)
    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert (path.read_bytes(), os.listdir(path.parent)) == (before, [path.name])


def test_a_damaged_file_is_refused(path):
    whole = path.read_bytes()
    for place in np.linspace(0, len(whole) - 1, 40, dtype=int):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ModelFileError, match=r"model\.sb"):
                load(path)


def test_a_foreign_or_newer_file_is_refused(path, monkeypatch):
    model = load(path)
    safetensors.numpy.save_file({"weights": np.zeros(3)}, path)
    with pytest.raises(ModelFileError, match="not in shrinkboost's format"):
        load(path)
    with monkeypatch.context() as future:
        future.setattr(container, "FORMAT_VERSION", container.FORMAT_VERSION + 1)
        model.save(path)
    with pytest.raises(ModelFileError, match="Upgrade shrinkboost"):
        load(path)


@pytest.mark.parametrize(
    "name",
    [f"nodes.{field}" for field in ("feature", "left", "leaf", "blank_right")]
    + [f"trees.{field}" for field in ("round", "leaves", "depth", "first_output", "outputs")],
)
def test_trees_that_point_astray_are_refused_though_the_checksum_holds(name, path):
    with container.reading(path) as contents:
        pass
    for place in (0, -1):
        changed = contents.arrays[name].copy()
        changed[place] += 100
        container.write(path, container.Contents(contents.header, contents.arrays | {name: changed}))
        with pytest.raises(ModelFileError, match="damaged"):
            load(path)


@pytest.mark.parametrize("name", ["values", "cover", "edges", "codes", "start", "rates", "blanks"])
def test_arrays_that_fall_short_are_refused(name, path):
    with container.reading(path) as contents:
        pass
    container.write(path, container.Contents(contents.header, contents.arrays | {name: contents.arrays[name][:-1]}))
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)
