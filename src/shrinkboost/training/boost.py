"""The fit of a boosted model, from start to finish."""

import contextlib
import copy
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from shrinkboost.boosting.journal import Journal
from shrinkboost.boosting.shape import Shape
from shrinkboost.data.examples import Given, Task
from shrinkboost.errors import SettingError
from shrinkboost.explain.judging import gather_evidence
from shrinkboost.losses import links
from shrinkboost.losses.catalogue import describe_loss
from shrinkboost.losses.loss import Loss
from shrinkboost.machine.team import Team, thread_count
from shrinkboost.model.boosted import BoostedModel, merged_features
from shrinkboost.model.forest import Forest
from shrinkboost.model.history import History
from shrinkboost.model.metrics import resolve_metric
from shrinkboost.model.path import RatePath
from shrinkboost.selection.choice import Choice, choose
from shrinkboost.selection.comparison import compare_rates
from shrinkboost.selection.trial import Trials
from shrinkboost.settings.boost import BoostSettings
from shrinkboost.training import cautions
from shrinkboost.training.batches import Batches
from shrinkboost.training.checkpoint import Checkpoint
from shrinkboost.training.prepare import read_sources
from shrinkboost.training.rows import PagedRows
from shrinkboost.watch import Watch

_CELLS_TO_SHARE = 24_000  # on fewer, a helper costs more to start than it saves
_FLATTERED = "If the earlier rounds saw these rows, that loss flatters; so intervals and checks need X_val."


@contextlib.contextmanager
def _prepared(
    settings: BoostSettings,
    given: Given | Batches,
    validation: Given | Batches | None,
    earlier: BoostedModel | None,
    watch: Watch | None,
) -> Iterator[tuple[PagedRows, Trials]]:
    settings.check()
    checkpoint = None if settings.checkpoint is None else Checkpoint(settings.checkpoint, settings)
    watch, seed = watch or Watch(), checkpoint.seed if checkpoint else settings.seed()
    watch.start(settings.time_limit)
    task = _carried_task(settings, earlier) if earlier else None
    source, held_out = read_sources(settings, given, validation, task, seed)
    cautions.refuse_too_wide(source, settings.memory_limit)
    if earlier:
        cautions.warn_of_new_levels(source)
    # Beside workers, a helper here would have little to do, and might keep one of them from its core.
    tiny = source.count * (len(source.task.schema.columns) + 4 * source.task.loss.outputs) < _CELLS_TO_SHARE
    threads = 1 if source.parts.remote or tiny else thread_count(settings.n_jobs)
    with checkpoint.keeping(source, held_out) if checkpoint else contextlib.nullcontext(), Team(threads) as team:
        rows = PagedRows(settings, source, held_out, earlier, team.crew, seed)
        cautions.warn_of_extreme_target(source, rows.objective)
        for each in filter(None, (source, held_out)):
            each.release()
        yield rows, Trials(settings, rows, watch, checkpoint or Journal())


def fit_boosted(
    settings: BoostSettings,
    given: Given | Batches,
    validation: Given | Batches | None = None,
    earlier: BoostedModel | None = None,
    watch: Watch | None = None,
) -> BoostedModel:
    """`earlier` is the model that a warm start goes on from. Any checkpoint stays until the caller discards it."""
    with _prepared(settings, given, validation, earlier, watch) as (rows, trials):
        choice = (
            choose(trials, len(earlier.forest.rates), Shape(**earlier.history.shape)) if earlier else choose(trials)
        )
        model = _assemble(settings, rows, choice, earlier)
        if rows.task.loss.link == links.LOG:
            model = replace(model, balance=rows.balance(model))
        if choice.judged is None or _may_flatter(rows, earlier):
            return model
        held_out, scores = rows.held_out_scores(choice.judged)
    return replace(model, evidence=gather_evidence(model, held_out, scores + model.balance, choice.judged.folds.words))


def boosted_path(
    settings: BoostSettings,
    given: Given | Batches,
    validation: Given | Batches | None,
    rates: Sequence[float] | None,
    metric: Any,
    shape: dict[str, Any] | None = None,
    watch: Watch | None = None,
) -> RatePath:
    """Compare rates on held-out rows. `shape` stands in for whatever part of it the settings leave automatic."""
    settings = copy.copy(settings)
    settings.checkpoint = None  # it belongs to the fit
    with _prepared(settings, given, validation, None, watch) as (rows, trials):
        if judge := resolve_metric(metric, rows.task, getattr(settings, "threshold", 0.5)):
            rows.require_in_memory("A metric other than the loss", "the loss")
        return compare_rates(trials, rates, judge, Shape(**(shape or {})))


def _carried_task(settings: BoostSettings, earlier: BoostedModel) -> Task:
    task, chosen, roles, schema = earlier.task, settings.chosen_loss(), settings.roles(), earlier.task.schema
    loss = chosen if isinstance(chosen, Loss) else chosen(0 if task.classes is None else len(task.classes))
    loss = replace(loss, parameters=task.loss.parameters) if loss.parameters == (0.0,) else loss  # Huber's own delta
    names = {str(i): name for i, name in enumerate(schema.names)} | {name: name for name in schema.names}
    special = [None if key is None else names.get(str(key), key) for key in (roles.exposure, roles.offset)]
    categories = {schema.columns[index].name for index in schema.categories}
    same_loss = describe_loss(loss) == describe_loss(task.loss)
    same_kinds = {names.get(str(key)) for key in roles.categorical} <= categories
    if not (same_loss and same_kinds and special == [schema.exposure, schema.offset]):
        raise SettingError(
            "A warm start keeps the loss, the exposure, the offset and the categories. "
            "Set warm_start=False to change them."
        )
    if settings.n_estimators != "auto" and int(settings.n_estimators) < len(earlier.forest.rates):
        raise SettingError(
            f"n_estimators={settings.n_estimators} is below the {len(earlier.forest.rates)} rounds already fitted. "
            "Raise it, or set warm_start=False."
        )
    return replace(task, loss=loss)


def _may_flatter(rows: PagedRows, earlier: BoostedModel | None) -> bool:
    """Whether rounds that a warm start keeps may have been fitted on the rows that its folds hold out."""
    return earlier is not None and len(earlier.forest.rates) > 0 and not rows.has_validation


def _assemble(settings: BoostSettings, rows: PagedRows, choice: Choice, earlier: BoostedModel | None) -> BoostedModel:
    final, judged = choice.final, choice.judged
    features, forest = final.average()
    training_loss, blanks, rate = final.training_curve[: final.best + 1], rows.blanks(), final.rate
    if earlier:
        features, (old, new) = merged_features([earlier.features, features])
        forest = Forest.of([*earlier.forest.renumbered(old).rounds(), *forest.renumbered(new).rounds()])
        training_loss, blanks = np.r_[earlier.history.training_loss, training_loss[1:]], blanks | earlier.blanks
        rate = rate if final.best else earlier.history.learning_rate
    held_out_loss, words = (judged.curve, judged.folds.words) if judged else (np.empty(0), "")
    reasons = (*choice.reasons, _FLATTERED) if words and _may_flatter(rows, earlier) else choice.reasons
    history = History(rate, asdict(final.shapes[0]), training_loss, held_out_loss, words, reasons, choice.path)
    used = np.flatnonzero(np.bincount(forest.nodes["feature"]))
    forest = forest.renumbered(used.searchsorted(np.arange(len(features))))
    kept = tuple(features[i].for_prediction() for i in used)
    return BoostedModel(rows.task, settings.storable(), kept, forest, rows.objective.start, 0.0, blanks, history)
