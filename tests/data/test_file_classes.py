"""A file's reader gives floats, yet labels come back as they were written."""

import pytest

from shrinkboost import StreamClassifier


@pytest.mark.parametrize("labels", [[0, 7], [0.5, 2.0], [False, True]])
def test_labels_from_a_file_keep_their_type(labels, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{i % 5},{labels[i % 2]}\n" for i in range(40)))
    assert repr(StreamClassifier(max_iter=1).fit(tmp_path / "a.csv", "y").classes_.tolist()) == repr(labels)
