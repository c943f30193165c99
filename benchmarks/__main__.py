"""Every feature beside the fastest peer that has it, worst ratio first.

python -m benchmarks [WORDS ...]

With words, only the cases whose "suite: name" holds one of them are run. A suite is a module with `CASES`: a
dictionary from a name to a function that takes that name and yields `racing.Result`s or `Growth`s.
"""

import argparse
import importlib
import sys
import warnings
from statistics import geometric_mean

from benchmarks.racing import OURS, Growth, Result

SUITES = ("fitting", "serving", "commands", "streaming", "features", "growth")
BOOSTERS = (OURS, "lightgbm", "xgboost", "catboost")


def proper(library: str) -> str:
    return library.replace("lightgbm", "LightGBM").replace("xgboost", "XGBoost").replace("catboost", "CatBoost")


def duration(seconds: float) -> str:
    scale, unit = next((scale, unit) for scale, unit in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if seconds * scale >= 1)
    return f"{seconds * scale:.3g} {unit}"


def line(result: Result) -> str:
    seconds, losses, peer = result.seconds, result.losses, result.peer
    others = [loss for library, loss in losses.items() if library != OURS]
    loss = f"{losses[OURS] / min(others) - 1:+.1%}" if others else ""
    ratio = f"{result.ratio:.{1 + (result.ratio < 1)}f}x"
    cells = (ratio, result.job, result.case, duration(seconds[OURS]), proper(peer), loss)
    return f"| {' | '.join(cells)} |"


def defaults_line(result: Result) -> str:
    times = {library: duration(seconds) for library, seconds in result.seconds.items()}
    times |= {library: f"{times[library]}, loss {loss:.4g}" for library, loss in result.losses.items()}
    return f"| {result.case} | {result.job} | {' | '.join(times.get(library, 'not run') for library in BOOSTERS)} |"


def growth_line(growth: Growth) -> str:
    (short, long), (little, much) = growth.seconds, growth.peak_bytes
    return f"| {growth.case} | {duration(long)} | {long / short:.1f}x | {much / 1e6:,.1f} MB | {much / little:.1f}x |"


def measure(words: list[str]) -> list[Result | Growth]:
    results = []
    named = {word.split(":")[0] for word in words}
    for suite in named if named and named <= set(SUITES) else SUITES:
        for name, case in importlib.import_module(f"benchmarks.{suite}").CASES.items():
            if not words or any(word in f"{suite}: {name}" for word in words):
                for result in case(name):
                    results.append(result)
                    print(
                        (line if isinstance(result, Result) else growth_line)(result), result.seconds, file=sys.stderr
                    )
    return results


def report(measured: list[Result | Growth]) -> None:
    raced = [each for each in measured if isinstance(each, Result)]
    if results := sorted((each for each in raced if each.equal), key=lambda result: result.ratio):
        print("| Ratio | Job | Case | shrinkboost | Fastest peer | Loss against the best |\n|---|---|---|---|---|---|")
        print(*map(line, results), sep="\n")
        print(f"| {geometric_mean(result.ratio for result in results):.1f}x | | Geometric mean | | | |")
    if results := [each for each in raced if not each.equal]:
        print(f"\n| Defaults | Job | {proper(' | '.join(BOOSTERS))} |\n|---|---|---|---|---|---|")
        print(*map(defaults_line, results), sep="\n")
    if growths := [each for each in measured if isinstance(each, Growth)]:
        print("\n| Ten times the size | Time | Growth | Memory | Growth |\n|---|---|---|---|---|")
        print(*map(growth_line, growths), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    warnings.simplefilter("ignore")
    report(measure(parser.parse_args().words))
