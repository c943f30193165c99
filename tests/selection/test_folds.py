"""Folds, seen through a custom loss that notes which rows it is shown together."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, ShuffleSplit

from shrinkboost import BoostClassifier, BoostRegressor, DataError, SettingError, rate_path
from shrinkboost.selection import folds


def splits_used(X, **settings):
    """Each row's target is its number, so the targets that the loss is given name the rows of each side."""
    seen = []

    def spy(y, score):
        if (rows := frozenset(y.astype(int).tolist())) not in seen:
            seen.append(rows)
        return (score - y) ** 2 / 2, score - y, 1.0

    rows = len(next(iter(X.values())))
    rate_path(BoostRegressor(loss=spy, n_estimators=1, **settings), X, np.arange(rows), [0.5])
    return [sorted(each) for each in seen if len(each) < rows]


@pytest.mark.parametrize("pages", [1, 3])
def test_strata_are_dealt_evenly_however_the_rows_are_paged(pages):
    strata = np.random.default_rng(0).choice(4, 1003, p=[0.9, 0.07, 0.02, 0.01])
    sizes = np.bincount(strata)
    whole = folds.stratified(strata, sizes.cumsum() - sizes, 5, 0)
    before, found = sizes.cumsum() - sizes, []
    for part in np.array_split(strata, pages):
        found.append(folds.stratified(part, before, 5, 0))
        before = before + np.bincount(part, minlength=4)
    assert np.array_equal(np.concatenate(found), whole)
    assert np.ptp(np.bincount(whole)) <= 1
    assert all(np.ptp(np.bincount(whole[strata == each], minlength=5)) <= 2 for each in range(4))


def test_every_row_is_held_out_once():
    sides = splits_used({"x": np.zeros(100)}, cv=4)
    held_out = [side for side in sides if len(side) == 25]
    assert sorted(row for side in held_out for row in side) == list(range(100))
    assert sorted(map(len, sides)) == [25] * 4 + [75] * 4


def test_no_group_is_divided():
    groups = np.random.default_rng(0).integers(12, size=200)
    sides = splits_used({"x": np.zeros(200), "g": groups}, groups="g")
    assert len(sides) == 10
    assert all(len(side) == np.isin(groups, groups[side]).sum() for side in sides)


def test_held_out_rows_come_after_their_training_rows():
    time = np.random.default_rng(0).integers(40, size=300)
    sides = splits_used({"t": time}, time="t")
    training = [side for side in sides if time[side].min() == 0]
    held_out = [side for side in sides if time[side].min() > 0]
    assert len(training) == len(held_out) == 5
    assert all(time[a].max() < time[b].min() for a, b in zip(training, held_out, strict=True))


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    return X, X[:, 0] + rng.normal(size=600)


@pytest.mark.parametrize(
    ("settings", "trees"),
    [({"cv": 3}, 3), ({"cv": KFold(4)}, 4), ({"cv": ShuffleSplit(2, random_state=0)}, 1), ({"time": 1}, 1),
     ({"refit": True}, 1), ({"cv": [(range(400), range(400, 600))]}, 1)],
)  # fmt: skip
def test_folds_are_averaged_only_if_they_partition_the_rows(rows, settings, trees):
    model = BoostRegressor(learning_rate=0.2, **settings).fit(*rows)
    assert len(model.model_.forest.trees) == trees * model.n_estimators_ > 0
    assert ("fitted once on all rows" in model.reasons_) == (trees == 1)


def test_a_splitter_counts_rows_of_no_weight(rows):
    X, y = rows
    fold, keep = np.arange(600) % 3, np.arange(600) % 7 > 0
    weighted = BoostRegressor(cv=PredefinedSplit(fold), learning_rate=0.3).fit(X, y, keep * 1.0)
    dropped = BoostRegressor(cv=PredefinedSplit(fold[keep]), learning_rate=0.3).fit(X[keep], y[keep])
    assert np.array_equal(weighted.predict(X), dropped.predict(X))


def test_splits_that_leak_or_cannot_be_made_are_refused(rows):
    X, y = rows
    grouped = np.c_[X, np.arange(600) % 10]
    with pytest.raises(SettingError, match="both sides"):
        BoostRegressor(cv=[(range(400), range(300, 600))]).fit(X, y)
    with pytest.raises(SettingError, match="a group on both sides"):
        BoostRegressor(cv=KFold(3), groups=3).fit(grouped, y)
    assert BoostRegressor(cv=GroupKFold(3), groups=3, learning_rate=0.3).fit(grouped, y).n_estimators_ > 0
    with pytest.raises(DataError, match="one group"):
        BoostRegressor(groups=3).fit(np.c_[X, np.ones(600)], y)
    with pytest.raises(DataError, match="same time"):
        BoostRegressor(time=3).fit(np.c_[X, np.ones(600)], y)


def test_duplicated_rows_teach_nothing_when_their_groups_are_named():
    rng = np.random.default_rng(0)
    X, y = np.c_[rng.normal(size=(100, 4)), np.arange(100)].repeat(10, axis=0), rng.normal(size=100).repeat(10)
    assert BoostRegressor(groups=4).fit(X, y).predict(X).std() < 0.3
    assert BoostRegressor(learning_rate=0.5, max_estimators=2000).fit(X[:, :4], y).predict(X[:, :4]).std() > 0.8


def test_target_statistics_do_not_leak_across_folds():
    rng = np.random.default_rng(0)
    X = {name: rng.integers(levels, size=3000).astype(str) for name, levels in (("a", 1000), ("b", 55), ("c", 300))}
    curve = BoostClassifier(learning_rate=0.3).fit(X, rng.integers(2, size=3000)).held_out_loss_
    assert curve.min() > 0.995 * np.log(2)
