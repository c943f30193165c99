"""The contract of all shards: memory, disk, and Dask with 3, 2 and 1 workers give the same model, bit for bit."""

import functools

import numpy as np
import pandas as pd
import pytest
from clusters import local_client, uneven
from samples import EVERY_LOSS, classifier, log_cosh, mixed, outputs, problem, regressor, weights

from shrinkboost import BoostClassifier, BoostRegressor, rate_path
from shrinkboost.data import edges
from shrinkboost.errors import DataError, SettingError, ShrinkboostWarning
from shrinkboost.losses.custom import CustomLoss
from shrinkboost.training import source, spill
from shrinkboost.training.page import Page

ROWS = 3000
FEW = {"n_estimators": 3, "max_depth": 3}
CAPPED = {"learning_rate": 0.5, "n_estimators": "auto", "max_estimators": 2, "max_depth": 2, "splitter": "best"}
pytestmark = pytest.mark.filterwarnings("ignore:The held-out loss was still improving")


@pytest.fixture(scope="module")
def client():
    with local_client(3) as client:
        yield client


@pytest.fixture(scope="module", params=["disk", 3, 2, 1])
def place(request):
    if request.param != "disk":
        client = request.getfixturevalue("client")
        client.cluster.scale(request.param)
        client.cluster.sync(client.cluster._correct_state)
        assert len(client.nthreads()) == request.param
    return request.param


@pytest.fixture
def placed(place, tmp_path, monkeypatch):
    """Turns a frame into an X whose rows are not in memory."""
    monkeypatch.setattr(spill, "_PAGE_CELLS", (32 * 700, 32 * 700))
    monkeypatch.setattr(spill, "default_limit", lambda: 1000)
    monkeypatch.setattr(edges, "sample_size", lambda columns: 2000)
    monkeypatch.setattr(source, "_CELLS_FOR_THE_DRIVER", 0)

    def as_file(frame):
        frame.to_parquet(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet")
        return path

    return as_file if place == "disk" else uneven


def rows(seed=0):
    """Only the last rows have the region "south", and a long run of them has no weight."""
    frame, y = mixed(ROWS, seed)
    frame.loc[ROWS - 40 :, "region"] = "south"
    number = np.arange(ROWS)
    w = np.where((number % 7 == 0) | ((number >= 1200) & (number < 2150)), 0, weights(ROWS))
    return frame.assign(y=y, w=w, years=0.5 + number % 3, base=np.sin(number) / 4, day=number // 30, id=number % 311)


def with_loss(loss):
    model, y = problem(loss, rows().y.to_numpy(), **FEW)
    return model, rows().assign(y=y), {}


def late_class():
    frame = rows()
    labels = np.where(frame.index > ROWS - 60, "rare", np.where(frame.y > 1.5, "high", "low"))
    return frame.assign(y=labels)


CASES = {loss: functools.partial(with_loss, loss) for loss in EVERY_LOSS} | {
    "weights": lambda: (regressor(subsample=0.6, max_features=0.5, **FEW), rows(), {"sample_weight": "w"}),
    "exposure": lambda: (regressor(loss="poisson", exposure="years", offset="base", **FEW), rows(), {}),
    "quantiles": lambda: (regressor(loss="quantile", quantile=[0.1, 0.9], **FEW), rows(), {}),
    "custom loss": lambda: (regressor(loss=CustomLoss(lambda y, f, own=log_cosh: own(y, f)), **FEW), rows(), {}),
    "monotone": lambda: (regressor(monotone_constraints={"age": 1}, splitter="mixed", **FEW), rows(), {}),
    "late class": lambda: (classifier(class_weight="balanced", **FEW), late_class(), {"sample_weight": "w"}),
    "class of no weight": lambda: (classifier(class_weight={"low": 0}, **FEW), late_class(), {}),
    "folds": lambda: (classifier(cv=2, **CAPPED), late_class(), {"sample_weight": "w"}),
    "groups": lambda: (regressor(groups="id", cv=2, **CAPPED), rows(), {}),
    "time": lambda: (regressor(time="day", cv=2, refit=True, **CAPPED), rows(), {}),
    "pairs": lambda: (regressor(categorical_features=["id"], cv=2, **CAPPED), rows(), {}),
}


def assert_same(found, expected, frame):
    assert found.n_estimators_ == expected.n_estimators_ > 0
    assert found.model_.task.schema == expected.model_.task.schema
    assert np.array_equal(found.training_loss_, expected.training_loss_)
    assert np.array_equal(found.held_out_loss_, expected.held_out_loss_)
    assert np.array_equal(outputs(found, frame), outputs(expected, frame))


@functools.cache
def in_memory(case):
    model, frame, more = CASES[case]()
    return model.fit(frame, "y", **more)


@pytest.mark.parametrize("case", CASES)
def test_same_model(placed, case):
    model, frame, more = CASES[case]()
    assert_same(model.fit(placed(frame), "y", **more), in_memory(case), frame[frame.w > 0])


def test_the_automatic_fit(placed):
    frame, make = rows(), functools.partial(BoostRegressor, max_estimators=2, cv=2, max_depth=2, n_jobs=2)
    found, expected = make().fit(placed(frame), "y"), make().fit(frame, "y")
    assert_same(found, expected, frame)
    assert found.reasons_ == expected.reasons_
    lower, upper = found.predict_interval(frame, coverage=0.8).T  # from a sample of the held-out rows
    assert frame.y.between(lower, upper).mean() == pytest.approx(0.8, abs=0.05)


def test_validation_rows_values_at_hand_and_a_warm_start(placed):
    frame, held_out = rows().drop(columns="y"), rows(1)
    models = []
    for place in (placed, pd.DataFrame):
        model = regressor(warm_start=True, **FEW).fit(place(frame), rows().y, frame.years)
        models.append(model.set_params(n_estimators=5).fit(place(frame), rows().y, X_val=place(held_out), y_val="y"))
    assert_same(*models, frame)


def test_rate_path(placed):
    model = regressor(cv=2, **FEW)
    found, expected = (rate_path(model, X, "y", [0.5, 0.2]) for X in (placed(rows()), rows()))
    assert all(np.array_equal(a.losses, b.losses) for a, b in zip(found.curves, expected.curves, strict=True))
    with pytest.raises(SettingError, match="needs all rows in memory"):
        rate_path(model, placed(rows()), "y", metric="mae")


def test_errors_and_warnings_count_rows_as_in_memory(placed):
    frame = rows()
    frame.loc[[1500, 1501, 2900], "y"] = -1.0
    with pytest.raises(DataError, match=r"negative in 3 rows; the first is row 1500 \(-1.0\)"):
        regressor(loss="poisson").fit(placed(frame), "y")
    frame.loc[2901, "y"] = 1e6
    with pytest.warns(ShrinkboostWarning, match="row 2901 is extreme"):
        regressor(**FEW).fit(placed(frame), "y", "w")
    with pytest.warns(ShrinkboostWarning, match="Column 'id' looks like an id") as said:
        regressor(**FEW).fit(placed(rows().assign(id=range(ROWS))), "y")
    assert len(said) == 1
    with pytest.warns(ShrinkboostWarning, match="Row 2500 holds 100% of all the weight"):
        regressor(loss="huber", **FEW).fit(placed(rows()), "y", np.where(frame.index == 2500, 1e9, 1))
    with pytest.raises(DataError, match="Every sample_weight is zero"):
        regressor().fit(placed(frame.assign(w=0.0)), "y", "w")
    with pytest.raises(DataError, match="3,000 rows but y has 5"):
        regressor().fit(placed(frame), np.arange(5))
    with pytest.raises(DataError, match="There is no column 'z'"):
        regressor().fit(placed(frame), "z")
    with pytest.raises(DataError, match="continuous"):
        BoostClassifier().fit(placed(frame.assign(y=frame.index // 1400 + 0.5)), "y")
    with pytest.raises(SettingError, match="needs all rows in memory"):
        BoostRegressor(cv=[([0, 1], [2])]).fit(placed(rows()), "y")


def test_level_sums_may_travel_in_c_order(monkeypatch):
    """As an older NumPy pickles them between a worker and the driver."""
    frame, y = mixed()
    y, level_sums = np.digitize(y, [1, 2]), Page.level_sums
    expected = classifier().fit(frame, y).predict_proba(frame)
    in_c_order = np.frompyfunc(np.ascontiguousarray, 1, 1)
    monkeypatch.setattr(Page, "level_sums", lambda *arguments: in_c_order(level_sums(*arguments)))
    assert np.array_equal(classifier().fit(frame, y).predict_proba(frame), expected)
