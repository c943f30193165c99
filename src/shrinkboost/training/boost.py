"""The fit of a boosted model, from start to finish."""

from dataclasses import asdict, replace

import numpy as np

from shrinkboost.data.examples import Examples, Given, Task
from shrinkboost.errors import SettingError
from shrinkboost.losses import links
from shrinkboost.losses.loss import Loss
from shrinkboost.machine.exact import exact_sum
from shrinkboost.machine.team import Team, thread_count
from shrinkboost.model.boosted import BoostedModel, merged_features
from shrinkboost.model.forest import Forest
from shrinkboost.model.history import History
from shrinkboost.selection.choice import Choice, choose
from shrinkboost.settings.boost import BoostSettings
from shrinkboost.training.constraints import column_constraints
from shrinkboost.training.evidence import with_evidence
from shrinkboost.training.memory import MemoryRows
from shrinkboost.training.prepare import read_examples, warn_of_extreme_target
from shrinkboost.watch import Watch


def fit_boosted(
    settings: BoostSettings,
    given: Given,
    validation: Given | None = None,
    earlier: BoostedModel | None = None,
    watch: Watch | None = None,
) -> BoostedModel:
    """`earlier` is the model that a warm start goes on from."""
    settings.check()
    watch = watch or Watch()
    watch.start(settings.time_limit)
    task, examples, held_out = read_examples(
        settings, given, validation, _carried_task(settings, earlier) if earlier else None
    )
    constraints = column_constraints(settings, task)
    with Team(thread_count(settings.n_jobs)) as team:
        rows = MemoryRows(task, examples, held_out, constraints, settings.max_bins, settings.seed(), team.crew, earlier)
        warn_of_extreme_target(examples, rows.objective)
        choice = choose(settings, rows, watch)
        model = _assemble(settings, rows, choice)
        judged = rows.held_out_scores(choice.run, choice.rounds) if choice.held_out_rows else None
    if task.loss.link == links.LOG:
        model = _balanced(model, examples, settings.n_jobs)
    if judged is None:
        return model
    return with_evidence(model, judged[0], judged[1] + model.balance, choice.held_out_rows, settings.n_jobs)


def _carried_task(settings: BoostSettings, earlier: BoostedModel) -> Task:
    task, chosen, roles = earlier.task, settings.chosen_loss(), settings.roles()
    loss = chosen if isinstance(chosen, Loss) else chosen(0 if task.classes is None else len(task.classes))
    loss = replace(loss, parameters=task.loss.parameters) if loss.parameters == (0.0,) else loss  # Huber's own delta
    special = [None if key is None else str(key) for key in (roles.exposure, roles.offset)]
    named = [name if name in task.schema.names or name is None else task.schema.names[int(name)] for name in special]
    before = task.loss.name, task.loss.parameters, task.loss.link, [task.schema.exposure, task.schema.offset]
    if (loss.name, loss.parameters, loss.link, named) != before:
        raise SettingError(
            "A warm start keeps the loss, the exposure and the offset. Set warm_start=False to change them."
        )
    if settings.n_estimators != "auto" and int(settings.n_estimators) < len(earlier.forest.rates):
        raise SettingError(
            f"n_estimators={settings.n_estimators} is below the {len(earlier.forest.rates)} rounds already fitted. "
            "Raise it, or set warm_start=False."
        )
    return replace(task, loss=loss)


def _assemble(settings: BoostSettings, rows: MemoryRows, choice: Choice) -> BoostedModel:
    features, forest = choice.run.average(choice.rounds)
    training_loss, blanks = choice.run.training_curve()[: choice.rounds + 1], rows.blanks()
    if earlier := rows.earlier:
        features, (old, new) = merged_features([earlier.features, features])
        forest = Forest.of([*earlier.forest.renumbered(old).rounds(), *forest.renumbered(new).rounds()])
        training_loss, blanks = np.r_[earlier.history.training_loss, training_loss[1:]], blanks | earlier.blanks
    rate = choice.run.rate(max(len(forest.rates) - 1, 0))
    history = History(
        rate, asdict(choice.run.shape), training_loss, choice.held_out_loss, choice.held_out_rows, choice.reasons
    )
    used = np.unique(forest.nodes["feature"])
    features, forest = tuple(features[i] for i in used), forest.renumbered(used.searchsorted(np.arange(len(features))))
    return BoostedModel(rows.task, settings.storable(), features, forest, rows.objective.start, 0.0, blanks, history)


def _balanced(model: BoostedModel, examples: Examples, n_jobs: int | None) -> BoostedModel:
    """With the constant that makes the predicted total the observed one."""
    target, scores = examples.target, model.cell_scores(examples.cells, n_jobs, quiet=True)[0]
    predicted = np.exp(scores if target.offset is None else scores + target.offset)
    ratio = exact_sum(target.weighted(target.y)) / exact_sum(target.weighted(predicted))
    return replace(model, balance=float(np.log(float(ratio))) if ratio > 0 else 0.0)
