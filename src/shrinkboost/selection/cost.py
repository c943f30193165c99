"""What boosting costs, reckoned from sizes and not from a clock, so that choices made by it can be repeated.

The unit is about a second of one core.
"""

from collections.abc import Sequence

from shrinkboost.boosting.run import Fold, Run

_TREES, _AT_ROWS, _FEWEST_TREES = 4000, 40_000, 800  # the default effort, in trees of depth 6; past so many rows, fewer


def _of_tree(rows: float, fold: Fold, depth: float, leaves: float) -> float:
    histograms = rows * len(fold.features) * 0.25 * (0.65 + 0.35 * depth)
    return 1e-9 * (histograms + rows * (2 + 0.5 * depth) + 0.45 * leaves * fold.layout.size + 12_000 * (2 + depth))


def of_run(folds: Sequence[Fold], run: Run) -> float:
    """One more round of all folds, if its trees are like the last few."""
    total = 0.0
    for fold, booster in zip(folds, run.boosters, strict=True):
        rows, latest = fold.objective.rows, booster.rounds[-4:]
        trees = [_of_tree(rows, fold, tree.depth, len(tree.cover)) for each in latest for tree, _, _ in each.terms]
        outputs = fold.objective.loss.outputs
        total += 8e-9 * rows * outputs + (sum(trees) / len(latest) if latest else outputs * _of_tree(rows, fold, 6, 64))
    return total


def allowance(rows: int, fold: Fold) -> float:
    """What the search for the rate and the final fit may cost together, without a time limit."""
    trees = max(_TREES * min(_AT_ROWS / rows, 1) ** 0.5, _FEWEST_TREES)
    return float(trees * _of_tree(rows, fold, 6, 64) * fold.objective.loss.outputs**0.5)
