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


@pytest.mark.parametrize("settings", [{}, PLAIN, {"alpha": 0.01, "l1_ratio": 1}])
def test_a_row_predicted_before_it_is_learnt_gets_what_the_whole_model_gives(settings):
    random = np.random.default_rng(0)
    X = random.normal([0, 5, -1], [1, 2, 0.1], (900, 3))
    y = X[:, 0] + random.normal(size=900) > 0
    X[[100, 650], 1] = np.nan
    model = StreamClassifier(**settings).partial_fit(X[:101], y[:101])
    for i in range(101, 900):
        between = model.decision_function(X[i : i + 1])
        if i % 13 == 0:
            whole = model.model_
            terms = np.where(np.isnan(X[i]), whole.blank_terms[:, 0], X[i] * whole.slopes[:, 0])
            np.testing.assert_allclose(between, terms.sum() + whole.intercept, atol=1e-12)
        model.partial_fit(X[i : i + 1], y[i : i + 1])
