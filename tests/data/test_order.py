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
