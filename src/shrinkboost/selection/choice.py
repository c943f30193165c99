"""Settling whatever the user left automatic."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.boosting.run import Run
from shrinkboost.boosting.shape import Shape
from shrinkboost.machine.exact import derive_seed, draws
from shrinkboost.settings.boost import BoostSettings
from shrinkboost.watch import Watch


@dataclass(frozen=True)
class Choice:
    """The model is the first `rounds` rounds of `run`."""

    run: Run
    rounds: int
    held_out_loss: NDArray
    held_out_rows: str = ""
    reasons: tuple[str, ...] = ()


def choose(settings: BoostSettings, rows: Any, watch: Watch) -> Choice:
    given: dict[str, Any] = {each.name: getattr(settings, each.name, "auto") for each in fields(Shape)}
    shape = Shape(**{name: value for name, value in given.items() if value != "auto"})
    rate = settings.rate_of if settings.learning_rate != "auto" else lambda _: 0.1
    count = len(rows.examples)
    stops = rows.validation is not None or (settings.n_estimators == "auto" and count >= 2)
    if stops and rows.validation is None:
        number = draws(np.arange(count), derive_seed(rows.seed, "folds")).argsort().argsort() % 5
        folds = [rows.fold(np.flatnonzero(number != k), np.flatnonzero(number == k)) for k in range(min(5, count))]
    else:
        folds = [rows.whole()]
    run = Run(folds, shape, rate, settings.step_bounds[1], rows.seed)
    most = settings.max_estimators * stops if settings.n_estimators == "auto" else int(settings.n_estimators)
    most -= folds[0].first_round
    patience = 20 if settings.n_iter_no_change == "auto" else int(settings.n_iter_no_change)
    while run.rounds < most and not watch.should_stop():
        run.advance(1)
        watch.progress("Boosting", run.rounds, None if stops else most)
        if stops and run.rounds - run.held_out_curve().argmin() >= patience:
            break
    curve = run.held_out_curve()
    words = "validation rows" if rows.validation else f"{len(folds)}-fold cross-validation"
    return Choice(run, int(curve.argmin()) if stops else run.rounds, curve, words if stops else "")
