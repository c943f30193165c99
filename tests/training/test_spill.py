"""Training from scratch files. That the model is the same is shown in test_same_model.py."""

import errno
import io
import os
import resource
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from samples import mixed, numbers, regressor

from shrinkboost import load
from shrinkboost.cli.main import main
from shrinkboost.data import edges
from shrinkboost.data.files import parquet
from shrinkboost.errors import SettingError
from shrinkboost.shards import disk
from shrinkboost.training import spill

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="open files are listed through /proc")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(spill, "_PAGE_CELLS", (32 * 4000, 32 * 4000))
    monkeypatch.setattr(disk, "_LEAST_FILE", 1 << 18)
    frame, y = mixed(9000)
    frame.assign(y=y).to_csv("rows.csv", index=False)
    return folder


def open_files(folder):
    links = (os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd"))
    return [link for link in links if link.startswith(str(folder))]


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr(edges, "sample_size", lambda columns: 2000)
    monkeypatch.setattr(parquet, "PIECE_CELLS", 20_000)

    def peak(rows, limit, traced=True):
        X, y = numbers(rows, 8)
        frame = pd.DataFrame(X, columns=list("abcdefgh")).assign(y=y, w=y > 0.4, kind=np.where(y > 1, "p", "q"))
        frame.to_parquet("rows.parquet", row_group_size=2000)
        model = regressor(n_estimators="auto", max_estimators=1, max_depth=2, splitter="best", cv=2, memory_limit=limit)
        if traced:
            tracemalloc.start()
        try:
            with pytest.warns(UserWarning, match="still improving"):
                model.fit("rows.parquet", "y", "w")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(8000, "1MB", traced=False)  # loads the kernels
    assert (peak(120_000, "1MB") - peak(20_000, "1MB")) / 100_000 < 15 < peak(120_000, "1TB") / 120_000 / 10


@pytest.mark.parametrize("ending", [None, KeyboardInterrupt, ZeroDivisionError])
def test_scratch_files_go_however_the_fit_ends(scratch, ending):
    during = []

    def rate(number):
        during.append(len(open_files(scratch)))
        if ending and number == 3:
            raise ending
        return 0.1

    model = regressor(learning_rate=rate, n_estimators=5, memory_limit=1000)
    if ending:
        with pytest.raises(ending) as kept:  # as a notebook keeps the last error
            model.fit("rows.csv", "y")
    else:
        kept = model.fit("rows.csv", "y")
    assert min(during) > 0
    assert open_files(scratch) == os.listdir(scratch) == [], kept


def test_a_file_within_the_limit_makes_no_scratch_files(scratch):
    regressor(learning_rate=lambda _: 0.1 + len(open_files(scratch)), n_estimators=1).fit("rows.csv", "y")
    assert 0 < spill.default_limit() <= os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2


@pytest.mark.parametrize("room", [0, 300_000, 700_000])
def test_a_full_disk_leaves_the_earlier_model(scratch, monkeypatch, room):
    class Filling(io.BufferedRandom):
        def write(self, data):
            nonlocal room
            if (room := room - data.nbytes) < 0:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().write(data)

    model, made = regressor(n_estimators=2, memory_limit=1000), tempfile.TemporaryFile
    earlier = model.fit("rows.csv", "y").model_
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: Filling(made(buffering=0, **options)))
    with pytest.raises(OSError, match=r"No space left on device for scratch files\. .*TMPDIR.*scratch'"):
        model.fit("rows.csv", "y")
    assert model.model_ is earlier


def run(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def test_the_command_line():
    frame = pd.read_csv("rows.csv").assign(y=np.arange(9000) == 8998).astype({"y": int})
    frame.to_csv("rows.csv", index=False)
    fit = "fit rows.csv --target y --learning-rate 0.3 --n-estimators 3 --validation rows.csv --test rows.csv"
    assert "Read 9,000 rows.\n" in run(f"{fit} -o memory.sb").output
    assert (
        "scratch files, to stay within the memory limit.\nClassifying"
        in run(f"{fit} -o disk.sb --memory-limit 1KB").output
    )
    assert np.array_equal(load("disk.sb").predict_proba(frame), load("memory.sb").predict_proba(frame))
    rates = "rates rows.csv --target age --rates 0.5 --n-estimators 2 --memory-limit 1KB"
    assert "scratch files" in run(rates).output

    saved, limits = Path("disk.sb").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        refused = run(f"{fit} -o disk.sb --memory-limit 1KB")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (refused.exit_code, Path("disk.sb").read_bytes()) == (1, saved)
    assert "for scratch files. Free some space there" in refused.output


@pytest.mark.parametrize("limit", ["lots", "1 XB", 0, -5, True, "0GB", "", float("nan")])
def test_a_limit_that_is_no_size_is_refused(limit):
    with pytest.raises(SettingError, match="memory_limit must be a number of bytes"):
        regressor(memory_limit=limit).fit("rows.csv", "y")
