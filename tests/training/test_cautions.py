import numpy as np
import pytest
from samples import regressor
from scipy.sparse import csr_array

from shrinkboost import DataError
from shrinkboost.training import spill


def test_a_sparse_matrix_whose_codes_cannot_fit_is_refused(monkeypatch, rng):
    def one_entry_a_row(columns):
        return csr_array((np.ones(1000), np.arange(1000) % columns, np.arange(1001)), shape=(1000, 100_000))

    monkeypatch.setattr(spill, "default_limit", lambda: 500_000)
    y = rng.normal(size=1000)
    with pytest.raises(DataError, match=r"1,000 rows of 501 non-empty columns.*StreamRegressor"):
        regressor().fit(one_entry_a_row(501), y)
    regressor(n_estimators=1).fit(one_entry_a_row(500), y)
    regressor(n_estimators=1, memory_limit="2MB").fit(one_entry_a_row(501), y)
