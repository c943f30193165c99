import pytest

from shrinkboost import ShrinkboostWarning
from shrinkboost.settings.boost import BoostRegressorSettings
from shrinkboost.settings.stream import StreamRegressorSettings


@pytest.mark.parametrize("settings", [BoostRegressorSettings, StreamRegressorSettings])
@pytest.mark.parametrize(
    ("loss", "own"),
    [
        ("quantile", {"quantile": 0.9}),
        ("quantile", {"quantile": [0.1, 0.9]}),
        ("tweedie", {"power": 1.2}),
        ("huber", {"delta": 2}),
    ],
)
def test_a_parameter_of_another_loss_is_warned_of(settings, loss, own):
    with pytest.warns(ShrinkboostWarning, match=f"serves only loss='{loss}'"):
        settings(**own).chosen_loss()
    assert settings(loss=loss, **own).chosen_loss().name == loss
