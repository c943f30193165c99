"""The method and the command: files, options and refusals."""

import sys

import numpy as np
import pytest
import scipy.sparse
from click.testing import CliRunner
from onnx import checker, load_from_string
from sklearn.exceptions import NotFittedError

from shrinkboost import BoostClassifier, BoostRegressor, DataFile, ShrinkboostWarning, StreamRegressor
from shrinkboost.cli.main import main
from shrinkboost.export import ExportError

PLAIN = {"learning_rate": 0.5, "n_estimators": 3}
ROWS = {"age": np.arange(90.0), "years": np.ones(90), "plan": ["a", "b", "c"] * 30}


@pytest.fixture
def model():
    return BoostRegressor(**PLAIN, loss="poisson", exposure="years").fit(ROWS, np.arange(90) % 3 + ROWS["age"])


def test_onnx_is_valid_and_its_inputs_are_the_columns(onnx, model):
    for estimator in (model, BoostClassifier(**PLAIN).fit(ROWS, np.arange(90) % 3)):
        exported = load_from_string(onnx.export(estimator))
        checker.check_model(exported, full_check=True)
        assert [entry.name for entry in exported.graph.input] == ["age", "years", "plan"]
        assert {opset.domain: opset.version for opset in exported.opset_import}["ai.onnx.ml"] == 5
        assert "TreeEnsemble" in {node.op_type for node in exported.graph.node}


def test_blank_words_of_the_training_file_are_warned_of(tmp_path):
    (tmp_path / "rows.csv").write_text("age,y\n" + "-200,1\n30,2\n" * 30)
    estimator = BoostRegressor(**PLAIN).fit(DataFile(tmp_path / "rows.csv", blanks=["-200"]), "y")
    with pytest.warns(ShrinkboostWarning, match="read '-200' in its file as blank"):
        estimator.export(tmp_path / "m.sql")


def test_a_model_of_an_array_takes_numbered_columns(onnx):
    X = np.random.default_rng(0).random((100, 2))
    estimator = BoostRegressor(**PLAIN).fit(X, X.sum(axis=1))
    (found,) = onnx.open(onnx.export(estimator)).run(None, {"x0": X[:, 0], "x1": X[:, 1]})
    np.testing.assert_allclose(found, estimator.predict(X))


@pytest.mark.parametrize(
    "estimator",
    [
        BoostRegressor(**PLAIN),
        BoostRegressor(**PLAIN, loss="poisson", exposure=3, offset=0, groups=1),
        BoostRegressor(learning_rate=0.5, n_estimators=0),
        BoostClassifier(**PLAIN, offset=2),
        StreamRegressor(max_iter=2, offset=1),
    ],
)
def test_numbers_may_come_as_one_matrix(onnx, estimator):
    X = np.random.default_rng(0).random((400, 5))
    estimator.fit(X, (X.sum(axis=1) > 2.5) * 1)
    exported = onnx.export(estimator, matrix=True)
    checker.check_model(load_from_string(exported), full_check=True)
    np.testing.assert_allclose(onnx.open(exported).run(["prediction"], {"X": X})[0], estimator.predict(X))


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("m.onnx", {"matrix": True}, "column 'plan' is a category"),
        ("m.sql", {"matrix": True}, "matrix applies to ONNX alone"),
        ("m.txt", {}, "End it in .onnx or .sql"),
        ("m.onnx", {"table": "t"}, "table applies to SQL alone"),
        ("m.sql", {"dialect": "sqlit"}, "Did you mean 'sqlite'"),
        ("m.sql", {"table": "a..b"}, "is not a name"),
        ("m.sql", {"table": "a\0"}, "NUL"),
        ("m.sql", {"table": "a\ud800"}, "not valid Unicode"),
        ("m.sql", {"keep": "prediction"}, "also a column of the result"),
    ],
)
def test_a_refusal_leaves_the_old_file(model, tmp_path, name, options, words):
    (tmp_path / name).write_text("old")
    with pytest.raises(ExportError, match=words):
        model.export(tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["m.onnx", "m.sql"])
def test_what_cannot_be_exported_is_named(tmp_path, name):
    with pytest.raises(NotFittedError):
        BoostRegressor().export(tmp_path / name)
    own = BoostRegressor(**PLAIN, loss=lambda y, score: ((score - y) ** 2 / 2, score - y, 1.0)).fit(ROWS, ROWS["age"])
    with pytest.raises(ExportError, match="custom loss"):
        own.export(tmp_path / name)
    with pytest.raises(ExportError, match=r"Hashed.*'plan'"):
        StreamRegressor(max_levels=2, hash_size=8).partial_fit(ROWS, ROWS["age"] % 7).export(tmp_path / name)
    with pytest.raises(ExportError, match="at most 10,000 columns"):
        StreamRegressor().partial_fit(scipy.sparse.eye(4, 10_001), [1, 2, 1, 2]).export(tmp_path / name)


def test_without_onnx_the_error_says_how_to_install_it(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ExportError, match="pip install onnx"):
        model.export(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["-o", "out.onnx"], {}),
        (["out.sql"], {}),
        (
            ["--dialect", "sqlite", "--table", "t", "--keep", "id,plan", "-o", "out.sql"],
            {"dialect": "sqlite", "table": "t", "keep": ["id", "plan"]},
        ),
    ],
)
def test_the_command_writes_what_the_method_does(model, tmp_path, monkeypatch, flags, options):
    monkeypatch.chdir(tmp_path)
    model.save("m.sb")
    model.export(own := tmp_path / f"own.{flags[-1]}", **options)
    assert CliRunner().invoke(main, ["export", "m.sb", *flags]).exit_code == 0
    assert (tmp_path / flags[-1]).read_bytes() == own.read_bytes()


@pytest.mark.parametrize(("flags", "words"), [([], "Name one file"), (["-o", "m.csv"], ".onnx or .sql")])
def test_the_command_explains_a_mistake(model, tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    model.save("m.sb")
    result = CliRunner().invoke(main, ["export", "m.sb", *flags])
    assert result.exit_code
    assert words in result.stderr
