"""What a fit costs besides its rounds, beside LightGBM: compiling, start-up, memory, growth, one row, a busy core.

python benchmarks/costs.py
"""

import os
import subprocess
import sys
import tempfile
import time

ROWS = """
import resource, time, numpy as np
rng = np.random.default_rng(0)
X = rng.standard_normal(({rows}, 28), np.float32)
y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.standard_normal(len(X), np.float32) > 0).astype(np.int8)
"""
MODELS = {
    "shrinkboost": "from shrinkboost import BoostClassifier; model = BoostClassifier({job})",
    "LightGBM": "from lightgbm import LGBMClassifier; model = LGBMClassifier({job}, num_leaves=64, verbose=-1)",
}
FIT = """
model.fit(X[:1000], y[:1000])
start = time.perf_counter(); model.fit(X, y); seconds = time.perf_counter() - start
print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""
ONE_ROW = """
import timeit
predict = getattr(model.fit(X, y), "booster_", None)
predict, row = predict.predict if predict else model.predict_proba, X[:1]
print(min(timeit.repeat(lambda: predict(row), number=2000, repeat=5)) / 2000 * 1e6)
"""


def run(library, rows, code, trees=100, **environment):
    """The seconds that a new process takes, and the numbers that it prints."""
    job = f"n_estimators={trees}, learning_rate=0.1, max_depth=6, n_jobs=2"
    script = ROWS.format(rows=rows) + MODELS[library].format(job=job) + "\n" + code
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, capture_output=True, text=True, check=True
    )
    return [time.perf_counter() - start, *map(float, done.stdout.split())]


def best(library, rows, code, repeats=3, **options):
    return [min(column) for column in zip(*(run(library, rows, code, **options) for _ in range(repeats)), strict=True)]


def line(name, figures, form):
    print(f"| {name} | {' | '.join(format(figure, form) for figure in figures)} |", flush=True)


if __name__ == "__main__":
    print("| | shrinkboost | LightGBM |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as empty:
        code = "type(model)().fit(X, y).predict_proba(X)"
        line(
            "First automatic fit on a machine, 1,000 rows, s",
            run("shrinkboost", 1000, code, NUMBA_CACHE_DIR=empty),
            ".1f",
        )
    run("shrinkboost", 1000, "model.fit(X, y).predict_proba(X)")
    line(
        "A later process: import and fit 1,000 rows, s",
        [best(each, 1000, "model.fit(X, y)")[0] for each in MODELS],
        ".2f",
    )
    small, large = ([best(each, rows, FIT, repeats=2) for each in MODELS] for rows in (100_000, 1_000_000))
    line("Peak memory of the process at 1M x 28, MB", [each[2] for each in large], ".0f")
    line("Time for 1M rows over that for 100,000", [a[1] / b[1] for a, b in zip(large, small, strict=True)], ".1f")
    line("One NumPy row through 500 trees, µs", [run(each, 20_000, ONE_ROW, trees=500)[1] for each in MODELS], ".0f")
    with subprocess.Popen([sys.executable, "-c", "import time\nwhile time.process_time() < 120: pass"]) as busy:
        crowded = [run(each, 100_000, FIT)[1] for each in MODELS]
        busy.kill()
    line("Time beside a busy process over that alone", [a / b[1] for a, b in zip(crowded, small, strict=True)], ".1f")
