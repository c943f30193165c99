import matplotlib as mpl
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn import metrics

from shrinkboost import BoostClassifier, BoostRegressor, SettingError, ShrinkboostWarning, rate_path
from shrinkboost.cli.main import main
from shrinkboost.data.examples import Given
from shrinkboost.model.path import Curve, RatePath, leaving_each_out, paired_errors
from shrinkboost.training.boost import boosted_path
from shrinkboost.watch import Watch


def draw(seed, rows=1200):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=rows)


@pytest.fixture(scope="module")
def path():
    return rate_path(BoostRegressor(max_depth=4), *draw(0))


def test_a_rate_that_time_cut_short_is_left_out(path):
    watch = Watch()
    watch.progress = lambda stage, *_: setattr(watch, "interrupted", stage == "Rate 0.2")
    with pytest.warns(ShrinkboostWarning, match="left out: 0.2, 0.1, 0.05, 0.025"):
        short = boosted_path(BoostRegressor(max_depth=4), Given.gather(*draw(0)), None, None, None, watch=watch)
    assert [curve.loss for curve in short.curves] == [curve.loss for curve in path.curves[:2]]


def test_boosting_time_hardly_moves_with_the_rate(path):
    times = [curve.rate * curve.best_round for curve in path.curves[2:]]
    assert path.rates.tolist() == [0.8, 0.4, 0.2, 0.1, 0.05, 0.025]
    assert max(times) < 2.5 * min(times)
    assert path.table()[0]["verdict"] == "worse"
    assert path.verdict in repr(path)
    assert "<th>paired s.e.</th>" in path._repr_html_()


def test_curves_errors_and_what_if_against_plain_fits():
    (X, y), (X_val, y_val) = draw(0), draw(1, 6000)
    found = rate_path(BoostRegressor(), X, y, [0.6, 0.1], X_val=X_val, y_val=y_val)
    squares = []
    for curve in found.curves:
        model = BoostRegressor(learning_rate=curve.rate, n_estimators=curve.best_round).fit(X, y)
        staged = [np.mean((each - y_val) ** 2) for each in model.staged_predict(X_val)]
        assert curve.losses[1 : curve.best + 1] == pytest.approx(staged)
        squares.append((model.predict(X_val) - y_val) ** 2)
    assert found.curves[0].error == pytest.approx(np.std(squares[0] - squares[1]) / 6000**0.5, rel=0.3)
    fixed = [
        np.mean((y.mean() + rate / 0.1 * (model.predict(X_val) - y.mean()) - y_val) ** 2) for rate in found.what_if[0]
    ]
    assert found.what_if[1] == pytest.approx(fixed)


@pytest.mark.parametrize(
    ("name", "reference"),
    [("auc", metrics.roc_auc_score), ("accuracy", lambda y, p, **w: metrics.accuracy_score(y, p > 0.5, **w)),
     ("rmse", metrics.root_mean_squared_error), ("mae", metrics.mean_absolute_error)],
)  # fmt: skip
def test_metrics_against_scikit_learn(name, reference):
    (X, y), classifies = draw(0, 400), name in ("auc", "accuracy")
    model, weight = (BoostClassifier if classifies else BoostRegressor)(n_estimators=15), np.linspace(1, 3, 400)
    ours, theirs = (
        rate_path(
            model,
            X,
            y > 0 if classifies else y,
            [0.5, 0.2],
            sample_weight=weight,
            metric=m,
            higher_is_better=classifies,
        )
        for m in (name, reference)
    )
    for own, other in zip(ours.curves, theirs.curves, strict=True):
        assert (*own.losses, own.error) == pytest.approx((*other.losses, other.error))
        assert own.loss == (max if classifies else min)(own.losses)
    assert not hasattr(model, "model_")


def test_errors_widen_when_rows_come_in_groups():
    X, y = draw(0, 150)
    X, y = np.c_[X, np.arange(150)].repeat(16, axis=0), y.repeat(16)
    model, rates = BoostRegressor(groups=4, max_depth=2, n_estimators=10), [1.0, 0.2]
    grouped = rate_path(model, X, y, rates)
    single = rate_path(model.set_params(min_samples_leaf=2), X[::16], y[::16], rates)
    assert max(curve.error for curve in grouped.curves) > 0.45 * max(curve.error for curve in single.curves)


def test_jackknife_of_a_mean_is_the_usual_standard_error():
    lines = np.random.default_rng(0).normal(size=(2, 30))
    errors = paired_errors(leaving_each_out(lines, np.ones(30)), 0)
    assert errors == pytest.approx([0, np.std(lines[1] - lines[0], ddof=1) / 30**0.5])


def made(*lines, **options):
    curves = (
        Curve(rate, np.array([0, rounds]), np.array([2.0, loss]), 1, error, *rest)
        for rate, rounds, loss, error, *rest in lines
    )
    return RatePath(tuple(curves), "loss", "rows", 64, **options)


def test_verdict_names_ties_edges_and_falling_curves():
    verdict = made((0.4, 10, 1.5, 0.01), (0.2, 20, 1.01, 0.01), (0.1, 40, 1.0, 0.0, True)).verdict
    for words in (
        "ties with 0.2",
        "cheapest of the tie is 0.2",
        "better than 0.4",
        "a lower rate",
        "still falling at the end for 0.1",
    ):
        assert words in verdict
    verdict = made((0.4, 10, 1.0, 0.0), (0.1, 40, 1.2, 0.01)).verdict
    assert "Rate 0.4 has the best" in verdict
    assert "a higher rate" in verdict
    assert "edge" not in made((0.4, 10, 1.001, 0.01), (0.2, 20, 1.0, 0.0)).verdict
    assert "edge" not in made((0.4, 10, 1.5, 0.01), (0.2, 20, 1.0, 0.0), (0.1, 40, 1.2, 0.01)).verdict
    assert made((0.4, 10, 0.9, 0.0), (0.1, 40, 0.8, 0.01), higher_is_better=True).best_rate == 0.4


def test_one_rate_under_several_seeds_is_seldom_called_different():
    model = BoostRegressor(subsample=0.6, max_depth=3, n_jobs=1)
    paths = [rate_path(model, *draw(seed, 600), [0.3] * 4) for seed in range(30)]
    assert all(len({curve.loss for curve in each.curves}) == 4 for each in paths)
    assert sum(len(each.ties) < 4 for each in paths) <= 2


def test_errors_grow_when_folds_scatter_more_than_the_rows_explain():
    replicates = leaving_each_out(np.random.default_rng(0).normal(size=(2, 30)), np.ones(30))
    by_fold = np.array([[0.0] * 4, [-3, -1, 1, 3]])
    assert paired_errors(replicates, 0, by_fold)[1] == pytest.approx(by_fold[1].std(ddof=1) / 2)
    assert paired_errors(replicates, 0, by_fold / 100)[1] == paired_errors(replicates, 0)[1]


@pytest.mark.parametrize("options", [{"rates": []}, {"rates": [0.1, 2]}, {"rates": [0]}, {"metric": "auc"}])
def test_bad_requests(options):
    with pytest.raises(SettingError):
        rate_path(BoostRegressor(), *draw(0, 50), **options)


def test_plot_draws_each_curve_against_rounds_and_against_time(path):
    mpl.use("agg")
    by_round, by_time, _ = path.plot().axes
    for ax, scale in ((by_round, 1), (by_time, 0.8)):
        drawn = next(line for line in ax.lines if line.get_label() == "0.8")
        assert drawn.get_xydata() == pytest.approx(np.c_[path.curves[0].positions * scale, path.curves[0].losses][1:])


def test_command(tmp_path):
    X, y = draw(0, 300)
    np.savetxt(data := tmp_path / "d.csv", np.c_[X, y], delimiter=",", header="a,b,c,d,y", comments="", fmt="%.17g")
    flags = ["--target", "y", "--rates", "0.5,0.2", "--metric", "mae", "--plot", str(tmp_path / "p.png")]
    result = CliRunner().invoke(main, ["rates", str(data), *flags])
    assert rate_path(BoostRegressor(), X, y, [0.5, 0.2], metric="mae").verdict in result.output
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
