import numpy as np
import pytest
from hypothesis import settings

# No deadline, since a first call may compile; the same examples on every run.
settings.register_profile("quick", deadline=None, derandomize=True, database=None, max_examples=60)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
