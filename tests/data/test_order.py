import pytest
from samples import mixed, regressor

from shrinkboost import ShrinkboostWarning, StreamRegressor


@pytest.mark.parametrize("model", [regressor(), StreamRegressor(max_iter=1)])
def test_sorting_x_without_y_is_noticed(model):
    X, y = mixed(300)
    y = X.assign(y=y).y
    ordered = X.sort_values("age")
    with pytest.warns(ShrinkboostWarning, match=r"pass y\.loc\[X\.index\]"):
        model.fit(ordered, y)
    model.fit(ordered, y.loc[ordered.index])
    model.fit(ordered[:200], y.loc[ordered.index[:200]].reset_index(drop=True))


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: StreamRegressor().partial_fit(X, y),
        lambda X, y: StreamRegressor(max_iter=1).fit([(X, y)]),
        lambda X, y: StreamRegressor(max_iter=1).fit(*mixed(300), X_val=X, y_val=y),
        lambda X, y: regressor().fit(*mixed(300), X_val=X, y_val=y),
        lambda X, y: regressor().fit(*mixed(300)).score(X, y),
        lambda X, y: regressor().fit(*mixed(300)).checks(X, y),
    ],
)
def test_it_is_noticed_wherever_targets_are_given(call):
    X, y = mixed(300, seed=1)
    with pytest.warns(ShrinkboostWarning, match="different orders"):
        call(X.sort_values("age"), X.assign(y=y).y)
