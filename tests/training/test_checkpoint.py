import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from click.testing import CliRunner
from samples import EVERY_LOSS, log_cosh, mixed, outputs, problem, regressor
from sklearn.base import clone
from sklearn.model_selection import KFold

from shrinkboost import BoostRegressor, load
from shrinkboost.boosting.booster import Booster
from shrinkboost.cli.main import main
from shrinkboost.errors import ModelFileError, SettingError

X, Y = mixed(400)
pytestmark = pytest.mark.filterwarnings("ignore:The held-out loss was still improving")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def grown(model, *data, stop=None, **more):
    """How many rounds a fit grows. With `stop`, it is interrupted within that round, after the scores have moved."""
    add_round, count = Booster.add_round, 0

    def counting(self, rate):
        nonlocal count
        add_round(self, rate)
        if (count := count + 1) == stop:
            self.rounds.pop()
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Booster, "add_round", counting)
        if stop:
            with pytest.raises(KeyboardInterrupt):
                model.fit(*data, **more)
        else:
            model.fit(*data, **more)
    return count


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_a_plain_fit_resumes_to_the_same_model(loss):
    model, y = problem(loss, Y, n_estimators=30, subsample=0.7, checkpoint="state")
    expected = clone(model).fit(X, y)
    grown(model, X, y, stop=20)
    assert grown(model, X, y) <= 1 + 30 - 16  # rounds are noted eight at a time, and the first is grown again
    assert np.array_equal(outputs(model, X), outputs(expected, X))
    assert np.array_equal(model.training_loss_, expected.training_loss_)
    assert not os.listdir()


@pytest.mark.parametrize("validated", [False, True])
def test_an_automatic_fit_resumes_after_any_number_of_stops(validated):
    model = BoostRegressor(max_estimators=40, cv=3, n_jobs=1, checkpoint="state")
    expected, more = clone(model), dict(zip(("X_val", "y_val"), mixed(400, 5), strict=True)) if validated else {}
    rounds = grown(expected, X, Y, **more)
    for _ in range(3):
        grown(model, X, Y, stop=rounds // 4, **more)
    assert grown(model, X, Y, **more) < 0.7 * rounds
    assert np.array_equal(model.predict_interval(X), expected.predict_interval(X))
    assert np.array_equal(model.held_out_loss_, expected.held_out_loss_)
    assert (model.predict(X).tolist(), model.reasons_) == (expected.predict(X).tolist(), expected.reasons_)


def test_a_fit_may_resume_elsewhere_and_keeps_a_drawn_seed():
    X.assign(y=Y).to_parquet("rows.parquet")
    model = regressor(subsample=0.5, random_state=None, checkpoint="state")
    grown(model, X, Y, stop=18)
    assert grown(model.set_params(memory_limit=1000, n_jobs=2), "rows.parquet", "y") < 10


def changed(column, row, value):
    frame = X.copy()
    frame.loc[row, column] = value
    return frame


@pytest.mark.parametrize(
    ("data", "settings", "cause"),
    [
        ((changed("age", 7, X.age[7] + 1e-9), Y), {}, "data"),
        ((changed("region", 7, "south"), Y), {}, "data"),
        ((X.rename(columns={"age": "years"}), Y), {}, "data"),
        ((X, Y[::-1]), {}, "data"),
        ((X[::-1], Y[::-1]), {}, "data"),
        ((X, Y, np.arange(400) + 1), {}, "data"),
        ((X, Y), {"max_depth": 2}, "settings"),
        ((X, Y), {"random_state": 1}, "settings"),
        ((X, Y), {"learning_rate": lambda number: 0.3 if number < 5 else 0.1}, "settings"),
        ((X, Y), {"loss": lambda y, score: ((y - score) ** 2, 2 * (score - y), 2.0)}, "settings"),
    ],
)
def test_other_data_or_settings_are_refused(data, settings, cause):
    model = regressor(loss=log_cosh, learning_rate=lambda _: 0.3, checkpoint="state")
    grown(model, X, Y, stop=18)
    kept = Path("state").read_bytes()
    with pytest.raises(ModelFileError, match=f"made with other {cause}"):
        model.set_params(**settings).fit(*data)
    assert Path("state").read_bytes() == kept


def test_a_sparse_matrix_counts_as_the_same_rows_dense():
    dense = np.random.default_rng(0).integers(-1, 3, (400, 6)).clip(0) * np.arange(6.0)
    model = regressor(categorical_features=[2], checkpoint="state")
    grown(model, dense, Y, stop=18)
    with pytest.raises(ModelFileError, match="made with other data"):
        model.fit(scipy.sparse.csr_array(dense * [1, 1, 1, 1, 1, 2]), Y)
    assert grown(model, scipy.sparse.csr_array(dense), Y) < 10


def test_another_splitter_is_refused():
    model = regressor(n_estimators="auto", cv=KFold(2, shuffle=True, random_state=0), checkpoint="state")
    grown(model, X, Y, stop=30)
    with pytest.raises(ModelFileError, match="made with other settings"):
        model.set_params(cv=KFold(2, shuffle=True, random_state=1)).fit(X, Y)


def test_a_file_of_another_kind_is_left_alone():
    regressor().fit(X, Y).save("model.sb")
    with pytest.raises(ModelFileError, match="not a boosted fit's checkpoint"):
        regressor(checkpoint="model.sb").fit(X, Y)
    assert load("model.sb").n_estimators_ == 20
    with pytest.raises(SettingError, match="does not exist"):
        regressor(checkpoint="nowhere/state").fit(X, Y)


def test_a_killed_command_resumes():
    X.assign(y=Y).to_csv("rows.csv", index=False)
    command = "fit rows.csv --target y --learning-rate 0.01 --n-estimators 3000 --max-depth 3 --n-jobs 1 -o"
    resumable = [*command.split(), "resumed.sb", "--checkpoint", "state"]
    with subprocess.Popen([sys.executable, "-m", "shrinkboost", *resumable], stdout=subprocess.DEVNULL) as process:
        while not Path("state").exists() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "Resuming from state." in CliRunner().invoke(main, resumable, catch_exceptions=False).output
    CliRunner().invoke(main, [*command.split(), "whole.sb"], catch_exceptions=False)
    assert Path("resumed.sb").read_bytes() == Path("whole.sb").read_bytes()
    assert not Path("state").exists()
    assert "cannot be an output" in CliRunner().invoke(main, [*command.split(), "m", "--checkpoint", "m"]).output
