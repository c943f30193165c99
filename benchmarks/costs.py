"""What a fit costs that shows only in a new process: the first compile, and the peak memory beside LightGBM's.

python -m benchmarks.costs
"""

import os
import tempfile
import time

from benchmarks.racing import process

ROWS = """
import resource, numpy as np
rng = np.random.default_rng(0)
X = rng.standard_normal(({rows}, 28), np.float32)
y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.standard_normal(len(X), np.float32) > 0).astype(np.int8)
"""
JOB = "n_estimators=100, learning_rate=0.1, max_depth=6, n_jobs=2"
MODELS = {
    "shrinkboost": f"from shrinkboost import BoostClassifier; model = BoostClassifier({JOB})",
    "LightGBM": f"from lightgbm import LGBMClassifier; model = LGBMClassifier({JOB}, num_leaves=64, verbose=-1)",
}
PEAK = "model.fit(X, y); print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)"


def run(library, rows, code):
    return process("-c", f"{ROWS.format(rows=rows)}{MODELS[library]}\n{code}")()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"], start = empty, time.perf_counter()
        run("shrinkboost", 1000, "type(model)().fit(X, y).predict_proba(X)")
        print(f"First automatic fit on a machine, 1,000 rows: {time.perf_counter() - start:.1f} s")
        for library in MODELS:
            peak = min(int(run(library, 1_000_000, PEAK)) for _ in range(2))  # the first may compile
            print(f"Peak memory of the process at 1M x 28, {library}: {peak} MB")
