import datetime
import re
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from streaming import labels, linear_rows, noisy, saved_bytes

from shrinkboost import ModelFileError, StreamRegressor, load
from shrinkboost.cli.main import main
from shrinkboost.data import svmlight
from shrinkboost.data.files import source
from shrinkboost.sgd import spool
from shrinkboost.training.stream_checkpoint import Checkpoint


def table(rows):
    X, scores = linear_rows(rows)
    return pl.DataFrame(X.round(3)).with_columns(k=pl.Series(X[:, 0].round()).cast(str) + "k", y=noisy(scores))


def run(*arguments):
    return CliRunner().invoke(main, ["stream", *map(str, arguments)])


def test_a_killed_run_resumes_to_the_same_model(tmp_path):
    table(30_000).write_csv(data := tmp_path / "a.csv")
    flags, checkpoint = [data, "--target", "y", "--max-iter", "40"], tmp_path / "a.ckpt"
    resumable = [*flags, "-o", tmp_path / "b.sb", "--checkpoint", checkpoint, "--checkpoint-every", "0"]
    assert run(*flags, "-o", tmp_path / "a.sb").exit_code == 0
    with subprocess.Popen(
        [sys.executable, "-m", "shrinkboost", "stream", *resumable], stdout=subprocess.DEVNULL
    ) as child:
        while not checkpoint.exists() and child.poll() is None:
            time.sleep(0.001)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    assert "Resuming" in run(*resumable).output
    unbroken, resumed = load(tmp_path / "a.sb"), load(tmp_path / "b.sb")
    assert saved_bytes(resumed.set_params(**unbroken.get_params()), tmp_path) == saved_bytes(unbroken, tmp_path)
    assert not checkpoint.exists()


class Stop(Exception):
    pass


@pytest.fixture
def stopping(monkeypatch):
    """Each fit ends abruptly, just after its first checkpoint."""
    write = Checkpoint.write

    def write_and_stop(self, *arguments, **keywords):
        write(self, *arguments, **keywords)
        if self.path:
            raise Stop

    monkeypatch.setattr(Checkpoint, "write", write_and_stop)


@pytest.mark.usefixtures("stopping")
@pytest.mark.parametrize(
    "settings", [{"tol": 0.1, "loss": "huber"}, {"max_iter": 1, "shuffle": False}, {"max_iter": 2}]
)
def test_a_fit_resumes_from_every_checkpoint(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(spool, "CHUNK_BYTES", 800_000)
    frame, stops = table(20_000), 0
    batches = [frame[:100], frame[100:300], *frame[300:].iter_slices(5000)]
    model = StreamRegressor(checkpoint=tmp_path / "a.ckpt", **settings)
    while not hasattr(model, "model_"):
        try:
            model.fit(batches, "y")
        except Stop:
            stops += 1
    assert stops >= 6
    unbroken = StreamRegressor(**settings).fit(batches, "y")
    assert saved_bytes(model.set_params(checkpoint=None), tmp_path) == saved_bytes(unbroken, tmp_path)


@pytest.mark.usefixtures("stopping")
@pytest.mark.parametrize("settings", [{}, {"max_iter": 1, "shuffle": False}])
def test_a_foreign_checkpoint_is_refused(tmp_path, settings):
    frame, model = table(1000), StreamRegressor(checkpoint=tmp_path / "a.ckpt", **settings)
    with pytest.raises(Stop):
        model.fit(frame, "y")
    for other in (frame[:900], frame.reverse(), pl.concat([frame, frame])):
        with pytest.raises(ModelFileError, match="other data"):
            model.fit(other, "y")
    with pytest.raises(ModelFileError, match="other settings"):
        model.set_params(alpha=0.1).fit(frame, "y")
    StreamRegressor().partial_fit(frame, "y").save(tmp_path / "a.ckpt")
    with pytest.raises(ModelFileError, match="not a stream's checkpoint"):
        model.fit(frame, "y")


@pytest.mark.parametrize(("most", "verb"), [(1, "Classifying"), (2, "Regressing")])
def test_a_sorted_target_is_searched_before_the_task_is_chosen(tmp_path, monkeypatch, most, verb):
    monkeypatch.setattr(source, "_BATCH_CELLS", 16 * 1000)
    frame = table(3000)
    y = labels(frame["y"].to_numpy()) + (most - 1) * (frame["y"].to_numpy() > 3)
    frame.with_columns(y=y).sort("y").write_csv(data := tmp_path / "a.csv")
    result = run(data, "--target", "y", "-o", tmp_path / "a.sb", "--test", data)
    assert verb in result.output
    assert "paired s.e." in result.output
    assert "On the test file" in result.output


def test_svmlight_from_file_to_predictions(tmp_path):
    (data := tmp_path / "a.svm").write_text("+1 1:2 3:1\n-1 2:1\n" * 200)
    (tmp_path / "b.svm").write_text("0 1:2 9:5\n0 2:1\n")
    assert "Classifying" in run(data, "-o", tmp_path / "a.sb", "--test", data).output
    np.testing.assert_array_equal(load(tmp_path / "a.sb").predict(tmp_path / "b.svm"), [1, -1])


def test_a_late_svmlight_row_is_the_one_explained(tmp_path, monkeypatch):
    (data := tmp_path / "a.svm").write_text("".join(f"{row % 7} 0:{row}\n" for row in range(300)))
    run(data, "-o", model := tmp_path / "a.sb", "--max-iter", 1)
    monkeypatch.setattr(svmlight, "_BLOCK", 500)
    said = CliRunner().invoke(main, ["explain", str(model), str(data), "--row", "250"]).output
    assert re.search(r"x0 +250 ", said)


def test_text_features_keep_their_spelling(tmp_path):
    frame = pl.DataFrame({"code": ["1.10", "1.1", "1.1"] * 100, "y": [5.0, 0.0, 1.0] * 100})
    frame.write_csv(data := tmp_path / "a.csv")
    run(data, "--target", "y", "-o", tmp_path / "a.sb", "--text-features", "code", "--max-iter", 3)
    expected = StreamRegressor(text_features=["code"], max_iter=3).fit(data, "y").predict(frame)
    np.testing.assert_array_equal(load(tmp_path / "a.sb").predict(frame), expected)


def test_inputs_are_not_overwritten(tmp_path):
    table(10).write_csv(data := tmp_path / "a.csv")
    for flags in (
        ["-o", data],
        ["-o", tmp_path / "m", "--checkpoint", data],
        ["-o", tmp_path / "m", "--checkpoint", tmp_path / "m"],
    ):
        assert run(data, "--target", "y", *flags).exit_code == 2


def test_held_out_files_are_read_as_the_training_file_is(tmp_path):
    """Only the training file shows that the month comes first."""
    days = pl.date_range(datetime.date(2024, 1, 1), datetime.date(2024, 12, 31), eager=True)
    frame = pl.DataFrame({"day": days.dt.strftime("%m/%d/%Y"), "y": np.arange(366.0)})
    frame.write_csv(data := tmp_path / "a.csv")
    frame.filter(days.dt.day() <= 12).write_csv(held := tmp_path / "b.csv")
    assert StreamRegressor().fit(data, "y", X_val=held).path_.best.loss < 1
    result = run(data, "--target", "y", "-o", tmp_path / "a.sb", "--validation", held)
    assert "judged by the validation rows" in result.output
    assert load(tmp_path / "a.sb").path_.best.loss < 1


@pytest.mark.parametrize("flag", ["--test", "--validation"])
def test_a_held_out_file_that_lacks_a_column_is_refused_before_the_fit(tmp_path, flag):
    table(100).write_csv(data := tmp_path / "a.csv")
    table(100).drop("k").write_csv(held := tmp_path / "b.csv")
    assert "'k'" in run(data, "--target", "y", "-o", tmp_path / "a.sb", flag, held).stderr
    assert not (tmp_path / "a.sb").exists()


@pytest.mark.parametrize("tested", [False, True])
def test_a_report_is_written(tmp_path, tested):
    table(900)[:600].write_csv(data := tmp_path / "a.csv")
    table(900)[600:].write_csv(held := tmp_path / "b.csv")
    run(data, "--target", "y", "-o", tmp_path / "a.sb", "--report", tmp_path / "a.html", *["--test", held] * tested)
    assert "Streaming linear model" in (page := (tmp_path / "a.html").read_text())
    assert ("300 test rows" in page) == tested
