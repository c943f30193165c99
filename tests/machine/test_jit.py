"""The cache of machine code, in processes that run a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import shrinkboost

LOSS_OF_EXP = """
import numpy as np
from shrinkboost.losses import formulas
from shrinkboost.machine import jit
jit._UNNOTICED = -1  # so that even the shortest compile gives notice
print(round(formulas.evaluate(formulas.POISSON, np.zeros(1), np.zeros(1), np.ones((1, 1)))[0, 0, 0], 3))
"""
FIT = """
from shrinkboost import BoostRegressor
X = [[0], [1]] * 50
model = BoostRegressor(learning_rate=1.0, n_estimators=1, n_jobs=1).fit(X, [3, 5] * 50)
print(model.predict(X[:2]).round(3))
"""


@pytest.fixture
def package(tmp_path):
    source = Path(shrinkboost.__file__).parent
    return shutil.copytree(source, tmp_path / "shrinkboost", ignore=shutil.ignore_patterns("__pycache__"))


def run(code, package, **variables):
    """What the code printed, and whether it gave notice of compiling."""
    inherited = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    environment = inherited | {"PYTHONPATH": str(package.parent)} | variables
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), "compiling" in done.stderr


def test_code_is_compiled_once_and_again_when_a_callee_in_another_file_changes(package):
    assert run(LOSS_OF_EXP, package) == ("2.718", True)
    assert run(LOSS_OF_EXP, package) == ("2.718", False)
    callee = package / "machine" / "functions.py"
    callee.write_text(callee.read_text() + "\n\n@inlined\ndef exp(x):\n    return 7.0\n")
    assert run(LOSS_OF_EXP, package) == ("7.0", True)


def test_a_fit_needs_no_folder_to_write_to(package):
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()  # a file in the folder's place stops even root
    assert run(FIT, package, HOME=str(package / "__pycache__"))[0] == "[3. 5.]"


def test_a_constant_from_a_module_with_no_kernel_is_in_the_stamp(package):
    stamp = "from shrinkboost.machine.jit import source_stamp; print(source_stamp())"
    before, layout = run(stamp, package), package / "shards" / "layout.py"
    layout.write_text(layout.read_text().replace("TILE = ", "TILE = 2 * "))
    assert run(stamp, package) != before


def test_a_save_that_is_cut_short_leaves_no_stale_code(package):
    """Numba writes a kernel's index first, and its code then, under the name that the old code has."""
    run(LOSS_OF_EXP, package)
    earlier = {path: path.read_bytes() for path in package.rglob("*.nbc")}
    callee = package / "machine" / "functions.py"
    callee.write_text(callee.read_text() + "\n\n@inlined\ndef exp(x):\n    return 7.0\n")
    run(LOSS_OF_EXP, package)
    for path, code in earlier.items():
        path.write_bytes(code)
    assert run(LOSS_OF_EXP, package) == ("7.0", True)
    for path in package.rglob("*.nbi"):
        path.write_bytes(b"")  # as after a power cut
    assert run(LOSS_OF_EXP, package) == ("7.0", True)
    assert run(LOSS_OF_EXP, package) == ("7.0", False)
