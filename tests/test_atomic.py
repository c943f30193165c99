import os
import stat

import pytest

from shrinkboost.atomic import replacing


def write(path, text, error=None):
    with replacing(path) as draft:
        draft.write_text(text)
        if error:
            raise error


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, error):
    (path := tmp_path / "model").write_text("old")
    with pytest.raises(type(error)):
        write(path, "new", error)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_link_and_a_mode_are_kept(tmp_path, mode):
    (path := tmp_path / "model").touch()
    path.chmod(mode)
    (link := tmp_path / "latest").symlink_to(path)
    write(link, "new")
    assert (link.is_symlink(), path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (True, "new", mode)


def test_an_error_names_the_file_and_not_its_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write(tmp_path / "absent" / "model", "new")
    assert caught.value.filename == str(tmp_path / "absent" / "model")


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(path, "new")
        assert (reader.read(), path.is_fifo()) == ("new", True)


def test_a_shell_can_hand_over_a_pipe_by_its_number():
    reading, writing = os.pipe()
    with open(reading) as reader:
        write(f"/dev/fd/{writing}", "new")
        os.close(writing)
        assert reader.read() == "new"


def test_an_error_about_another_file_keeps_its_name(tmp_path):
    with pytest.raises(PermissionError, match=r"input\.csv"):
        write(tmp_path / "out.csv", "new", PermissionError(13, "Permission denied", "input.csv"))
