import numpy as np
import pytest
from scipy import sparse
from streaming import PLAIN

from shrinkboost import StreamClassifier


@pytest.mark.parametrize("settings", [{}, PLAIN, {"alpha": 0.01, "l1_ratio": 1}])
@pytest.mark.parametrize("classes", [2, 40])
def test_a_few_sparse_rows_between_batches_get_the_models_own_predictions(settings, classes):
    random = np.random.default_rng(0)
    X = sparse.hstack([random.normal(50, 3, (700, 2)) / 50, sparse.random(700, 3000, 0.003, rng=random)], "csr")
    model = StreamClassifier(**settings).partial_fit(X, random.integers(0, classes, 700))
    between = model.decision_function(X[:9])
    assert "linear" not in vars(model._predictor)
    np.testing.assert_allclose(between, np.squeeze(X[:9] @ model.coef_.T + model.intercept_), atol=1e-12)
    np.testing.assert_array_equal(between, model.decision_function(X[:9]))
