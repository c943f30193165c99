import warnings

import numpy as np
import pytest
import runtimes

from shrinkboost.errors import ShrinkboostWarning


@pytest.fixture(scope="session", name="duckdb")
def duckdb_runtime():
    return runtimes.DuckDB()


@pytest.fixture(scope="session")
def sqlite():
    return runtimes.SQLite()


@pytest.fixture(scope="session")
def postgresql():
    if not runtimes.postgresql_programs():
        pytest.skip("PostgreSQL is not installed, so its exports go untested (on Debian: apt-get install postgresql)")
    with runtimes.private_postgresql() as server:
        yield server


@pytest.fixture(scope="session")
def onnx():
    return runtimes.Onnx()


@pytest.fixture(scope="session", params=["duckdb", "sqlite", "postgresql"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["onnx", "duckdb", "sqlite", "postgresql"])
def runtime(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def agrees():
    """Asserts that an export gives what `predict` does, far more closely than a wrong leaf would allow."""

    def check(runtime, estimator, table):
        found = runtime.predict(estimator, table)
        with warnings.catch_warnings(), np.errstate(over="ignore"):
            warnings.simplefilter("ignore", ShrinkboostWarning)  # of unseen levels and new blanks
            expected, numbers = runtimes.expected_and_found(estimator, table, found)
            np.testing.assert_allclose(numbers, expected, rtol=1e-9, atol=1e-300)
            if hasattr(estimator, "classes_"):
                assert list(found["prediction"]) == estimator.predict(table).tolist()

    return check
