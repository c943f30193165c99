import gzip

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from streaming import PLAIN

from shrinkboost import DataError, StreamClassifier, StreamRegressor
from shrinkboost.data import svmlight


def read(path):
    matrices, ys = zip(*svmlight.batches(path, threads=2), strict=True)
    for matrix in matrices:
        matrix.resize(matrix.shape[0], matrices[-1].shape[1])
    return sparse.vstack(matrices).toarray(), np.concatenate(ys)


@pytest.fixture
def widening(tmp_path, monkeypatch):
    """A file of many blocks, whose later rows have more columns."""
    monkeypatch.setattr(svmlight, "_BLOCK", 3000)
    random = np.random.default_rng(0)
    X = np.tril(random.normal(size=(900, 60)) * (random.random((900, 60)) < 0.2))
    y = X @ random.normal(size=60)
    dump_svmlight_file(X, y, str(tmp_path / "a.svm"), query_id=np.arange(900), comment="a: b")
    return tmp_path / "a.svm"


def test_reads_what_scikit_learn_reads(widening, tmp_path):
    X, y = load_svmlight_file(widening)
    (tmp_path / "a.svm.gz").write_bytes(gzip.compress(widening.read_bytes()))
    for path in (widening, tmp_path / "a.svm.gz"):
        np.testing.assert_array_equal(read(path)[0], X.toarray())
        np.testing.assert_array_equal(read(path)[1], y)


@pytest.mark.parametrize("settings", [PLAIN, {}])
def test_a_file_gives_the_model_of_its_matrix(widening, settings, monkeypatch):
    monkeypatch.setattr(svmlight, "_BLOCK", 300)
    for epochs in ({"max_iter": 1, "shuffle": False}, {"max_iter": 2}):
        from_file = StreamRegressor(**settings, **epochs).fit(widening)
        from_matrix = StreamRegressor(**settings, **epochs).fit(*load_svmlight_file(widening))
        np.testing.assert_allclose(from_file.coef_, from_matrix.coef_, rtol=1e-6)


def test_whole_labels_are_integers(tmp_path):
    (tmp_path / "a.svm").write_text("+1 0:1\n-1 1:1\n" * 20)
    assert repr(StreamClassifier(max_iter=1).fit(tmp_path / "a.svm").classes_.tolist()) == "[-1, 1]"


def test_unusual_spellings(tmp_path):
    (tmp_path / "a.svm").write_bytes(b"\n+1\t2:007 0:1e-99 # 5:5\r\n-1\n.5 1:0.12345678901234567890123")
    X, y = read(tmp_path / "a.svm")
    assert X.tolist() == [[1e-99, 0, 7], [0, 0, 0], [0, 0.12345678901234567890123, 0]]
    assert y.tolist() == [1, -1, 0.5]


@pytest.mark.parametrize(
    "line", ["a 1:2", "1 2", "1 -2:1", "1 1:x", "1 1:", "1 1:nan", "1,2 1:1", "1 99999999999:1", "2:1"]
)
def test_a_malformed_line_is_refused_with_its_row(tmp_path, line):
    (tmp_path / "a.svm").write_text(f"1 1:1\n0 2:1\n{line}\n1 1:1\n")
    with pytest.raises(DataError, match="in row 2"):
        read(tmp_path / "a.svm")
