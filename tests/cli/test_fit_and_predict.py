import csv
import gzip
import io
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from shrinkboost import BoostRegressor, load
from shrinkboost.cli.main import main
from shrinkboost.data.files import source

PLAIN = "--learning-rate 0.3 --n-estimators 10"
pytestmark = pytest.mark.filterwarnings("default::shrinkboost.errors.ShrinkboostWarning")


def run(command, status=0, **options):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"id": [f"{i:04}" for i in range(300)], "x": random.normal(size=300)})
    frame = frame.assign(code=random.integers(1, 4, 300), w=random.uniform(0.5, 2, 300))
    frame = frame.assign(y=frame.x + (frame.code == 2))
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def model(frame):
    run(f"fit data.csv --target y --drop id,w -o m.sb {PLAIN}")
    return load("m.sb")


def test_flags_give_the_model_that_python_does(frame):
    result = run(f"fit data.csv --target Y --weight w --drop id --categorical-features code -o m.sb {PLAIN}")
    assert "separated by commas" in result.stdout
    assert "1 column of text: code" in result.stdout
    assert "Read 300 rows" in result.stdout
    model = BoostRegressor(learning_rate=0.3, n_estimators=10, categorical_features=["code"])
    expected = model.fit(frame[["x", "code"]], frame.y, frame.w).predict(frame)
    assert table(run("predict m.sb data.csv").stdout).to_dict("list") == {"prediction": expected.tolist()}


@pytest.mark.parametrize(
    ("target", "flags", "said", "columns"),
    [
        (["no", "yes"], "", "Classifying.*is text", "prediction probability_no probability_yes"),
        ([False, True], "", "Classifying.*true or false", "prediction probability_false probability_true"),
        ([0, 1], "", "Classifying.*two values", "prediction probability_0 probability_1"),
        ([0, 1], "--loss poisson", "Regressing.*--loss says", "prediction"),
        ([1, 2, 3], "", "Regressing.*is a number", "prediction"),
        ([1, 2, 3], "--loss log_loss", "Classifying", "prediction probability_1 probability_2 probability_3"),
        ([1, 2, 3], "--loss quantile --quantile 0.1,0.9", "Regressing", "prediction_0.1 prediction_0.9"),
    ],
)
def test_the_target_chooses_the_task(frame, target, flags, said, columns):
    frame[["x", "code"]].assign(y=np.take(target, frame.code % len(target))).to_csv("data.csv", index=False)
    assert pd.Series(run(f"fit data.csv --target y -o m.sb {PLAIN} {flags}").stdout).str.contains(said).all()
    run("predict m.sb data.csv -o out.parquet")
    for out in (table(run("predict m.sb data.csv").stdout), pd.read_parquet("out.parquet")):
        assert list(out) == columns.split()
        assert np.array_equal(out.filter(like="prediction").squeeze(), load("m.sb").predict(frame))
        if "probability" in columns:
            assert np.array_equal(out.filter(like="probability"), load("m.sb").predict_proba(frame))


def test_the_test_score_is_that_of_predict_beside_a_constants(frame):
    test = frame[200:].rename(columns=str.upper)
    frame[:200].to_csv("train.csv", index=False), test.to_csv("test.csv", index=False, sep=";", decimal=",")
    said = run(f"fit train.csv --target y --drop id --test test.csv -o m.sb {PLAIN}").stdout
    loss, constant = (np.mean((test.Y - guess) ** 2) for guess in (load("m.sb").predict("test.csv"), test.Y.mean()))
    assert f"{loss:.6g}, against {constant:.6g} for a constant" in said


def test_training_rows_give_no_test_score():
    said = run(f"fit data.csv --target y --drop id --test data.csv -o m.sb {PLAIN}").stdout
    assert "the fit's own rows" in said
    assert "explained" not in said


@pytest.mark.parametrize(("label", "message"), [(None, "is missing"), ("maybe", "not a class of the fit")])
def test_a_bad_test_target_is_refused_before_the_fit(frame, monkeypatch, label, message):
    frame.assign(y=["no", "yes"] * 150).to_csv("train.csv", index=False)
    frame.assign(y=["no", "yes", label] * 100).to_csv("test.csv", index=False)
    monkeypatch.delattr("shrinkboost.cli.fit.fit_boosted")
    assert message in run(f"fit train.csv --target y --drop id --test test.csv -o m.sb {PLAIN}", 1).stderr


def test_an_automatic_fit_gives_its_reasons_and_a_held_out_score():
    said = run("fit data.csv --target y --drop id -o m.sb --learning-rate 0.5 --max-depth 2").stdout
    assert "held out" in said
    assert "for a constant" in said
    assert all(reason in said for reason in load("m.sb").model_.history.reasons)


def test_an_automatic_fit_says_whether_the_rate_mattered():
    said = run("fit data.csv --target y --drop id -o m.sb --max-depth 2").stdout
    assert (path := load("m.sb").path_).verdict in said
    assert f"matter? {'Yes' if 'measurably better' in path.verdict else 'No'}" in said


@pytest.mark.parametrize("flags", ["", "--weight w", "--memory-limit 1"])
@pytest.mark.parametrize(("data", "classes"), [("gaps.csv", False), ("gaps.parquet", True)])
def test_rows_with_a_blank_target_can_be_left_out(frame, flags, data, classes):
    frame = frame.drop(columns="id").assign(y=np.where(frame.y > 0, "up", "down") if classes else frame.y)
    gaps = frame.assign(y=frame.y.where(frame.index % 7 != 3))
    gaps.to_csv("gaps.csv", index=False), gaps.to_parquet("gaps.parquet"), gaps.dropna().to_csv("full.csv", index=False)
    command = f"--target y {PLAIN} {flags}"
    assert "--skip-blank-targets" in run(f"fit {data} {command} -o m.sb", status=1).stderr
    assert "Leaving out 43 rows" in run(f"fit {data} {command} -o m.sb --skip-blank-targets").stdout
    run(f"fit full.csv {command} -o full.sb")
    assert run("predict m.sb data.csv").stdout == run("predict full.sb data.csv").stdout


@pytest.mark.parametrize("command", ["rates --rates 0.5 --n-estimators 3", "stream -o m.sb --max-iter 2"])
def test_the_other_commands_leave_them_out_too(frame, command):
    frame.assign(y=frame.y.where(frame.index % 7 != 3)).to_csv("gaps.csv", index=False)
    command += " gaps.csv --target y --drop id"
    assert "row 3" in run(command, status=1).stderr
    run(f"{command} --skip-blank-targets")


def test_a_stream_counts_the_rows_that_it_left_out(frame):
    frame.assign(y=frame.y.where(frame.index % 7 != 3)).to_csv("gaps.csv", index=False)
    assert "Left out 43 rows" in run("stream gaps.csv --target y --drop id -o m.sb --skip-blank-targets").stdout


def test_an_onnx_export_can_take_one_matrix(model):
    onnx = pytest.importorskip("onnx")
    run("export m.sb m.onnx --matrix")
    assert [each.name for each in onnx.load("m.onnx").graph.input] == ["X"]


def test_help_sorts_the_flags_and_names_their_values():
    own, model, reading = re.split(r"\nThe model:|\nReading files.*", run("fit --help").stdout)
    assert "--target COLUMN" in own
    assert all(each in model for each in ("--exposure COLUMN", "--max-depth N", "--memory-limit SIZE", "'symmetric'"))
    assert "--skip-blank-targets" in reading
    assert "--skip-blank-targets" not in run("predict --help").stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit data.csv --target cod -o n.sb", "Did you mean 'code'?"),
        ("fit data.csv --target y --drop idd -o n.sb", "Did you mean 'id'?"),
        ("fit absent.csv --target y -o n.sb", "absent.csv: No such file"),
        ("fit data.csv --target y -o data.csv", "would destroy an input"),
        ("fit dat*.csv --target y -o data.csv", "would destroy an input"),
        ("fit data.csv --target y -o absent/n.sb", "does not exist"),
        ("fit data.csv --target y --learning-rate 2 -o n.sb", "--learning-rate"),
        ("fit data.csv --target y --loss poisson -o n.sb", "Row 0 is the first row below the header"),
        ("fit ids.csv --target id -o n.sb", "classes, and the limit is 1,000"),
        ("fit data.csv --target y --test ids.csv -o n.sb", "is missing"),
        ("predict data.csv data.csv", "not in shrinkboost's format"),
        ("predict m.sb ids.csv", "Column 'x', a feature at the fit, is missing"),
        ("predict m.sb data.csv --keep idd", "Did you mean 'id'?"),
        ("predict m.sb data.csv --threshold 0.3", "two classes"),
        ("predict m.sb data.csv -o out.xlsx", ".parquet"),
    ],
)
def test_errors_are_one_line(model, command, message):
    pd.DataFrame({"id": [f"P{i}" for i in range(2000)], "y": 1}).to_csv("ids.csv", index=False)
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert sorted(os.listdir()) == ["data.csv", "ids.csv", "m.sb"]


@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_kept_columns_stay_in_step_across_batches(frame, model, monkeypatch, output):
    monkeypatch.setattr(source, "_BATCH_CELLS", 1)
    run(f"predict m.sb - --keep ID,code -o {output}", input=gzip.compress(frame.to_csv(index=False).encode()))
    options = {
        "sep": "\t" if "tsv" in output else ",",
        "dtype": {"id": str, "code": str},
    }
    out = pd.read_parquet(output) if "parquet" in output else pd.read_csv(output, **options)
    expected = {"id": list(frame.id), "code": list(map(str, frame.code)), "prediction": model.predict(frame).tolist()}
    assert out.to_dict("list") == expected


def test_kept_parquet_columns_keep_their_types(frame, model):
    frame = frame.assign(id=2**60 + np.arange(300), day=pd.Timestamp("2024-01-02 03:04:05"), note='a "b"\nc')
    frame.to_parquet("data.parquet")
    run("predict m.sb data.parquet --keep id,day,note,x -o out.parquet")
    kept = ["id", "day", "note", "x"]
    assert pd.read_parquet("out.parquet")[kept].to_dict("list") == frame[kept].to_dict("list")


def test_no_text_becomes_a_formula(frame):
    texts = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", 'a;=1,"b"', "-5", "-", "plain"]
    data = frame[:9].assign(y=["=yes", "no", "no"] * 3, **{"=id": texts})[["=id", "x", "y"]]
    data.to_csv("data.csv", index=False)
    run(f"fit data.csv --target y --drop =id -o m.sb {PLAIN}")
    out = run("predict m.sb data.csv --keep =id --threshold 1").stdout
    rows = list(csv.reader(io.StringIO(out)))
    assert [row[0] for row in rows] == ["'=id", *("'" + text for text in texts[:5]), *texts[5:]]
    assert {row[1] for row in rows[1:]} == {"'=yes"}
    run("predict m.sb data.csv --keep =id -o out.parquet")
    assert pd.read_parquet("out.parquet")["=id"].tolist() == texts


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_failure_in_a_late_batch_leaves_the_old_output(model, monkeypatch, tmp_path, output):
    monkeypatch.setattr(source, "_BATCH_CELLS", 1)
    (tmp_path / output).write_text("old")
    (tmp_path / "new.csv").write_text("x,code\n" + "1,2\n" * 500 + "oops,2\n")
    assert "line 502" in run(f"predict m.sb new.csv -o {output}", status=1).stderr
    assert (tmp_path / output).read_text() == "old"


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_no_rows(model, output):
    run(f"predict m.sb - --keep id -o {output}", input="id,x,code\n")
    out = pd.read_csv(output) if "csv" in output else pd.read_parquet(output)
    assert (list(out), len(out)) == (["id", "prediction"], 0)


def test_a_terminal_gets_a_progress_bar_and_no_frame_library_is_needed(frame):
    frame.to_parquet("data.parquet")
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["pandas", "polars", "pyarrow", "sklearn"]))
from shrinkboost.cli.main import main
for command in ("fit data.parquet --target y -o m.sb {PLAIN}", "predict m.sb data.csv --keep id -o out.parquet"):
    main(command.split(), standalone_mode=False)
"""
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", script], stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        try:
            while more := os.read(screen, 1 << 16):
                shown += more
        except OSError:  # how Linux ends a terminal's output
            pass
    os.close(screen)
    assert process.returncode == 0, shown
    assert "━" in shown.decode()
    assert len(pd.read_parquet("out.parquet")) == 300
