"""How a stream's task begins, and how it grows as levels, classes and svmlight columns turn up."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import UNSEEN
from shrinkboost.data.examples import Given, Task
from shrinkboost.data.levels import Levels
from shrinkboost.data.schema import Column
from shrinkboost.data.table import as_table
from shrinkboost.data.values import Labels, Values, level_name
from shrinkboost.errors import DataError
from shrinkboost.losses.loss import Loss
from shrinkboost.settings.stream import StreamSettings

_SAMPLE, _FEW_ROWS, _FEW_WORDS = 1000, 20, 4
_RESPELLINGS = 1000  # a margin for a batch's levels that prove to be one, such as 7 and "7"


def _is_free_text(values: Values) -> bool:
    """Whether most of the opening cells differ, and hold several words."""
    labels = values.take(slice(_SAMPLE)).as_labels()
    used, rows = labels.used(), np.count_nonzero(~labels.blanks())
    if rows < _FEW_ROWS or 2 * len(used) < rows:
        return False
    return bool(np.mean([len(level_name(labels.levels[place]).split()) for place in used]) >= _FEW_WORDS)


def _unlisted(values: Values) -> Values:
    """Very many levels as blanks, which spares sorting names that would be thrown away."""
    many = isinstance(values, Labels) and values.kind == "category" and len(values.levels) > _SAMPLE
    return Labels(np.full(len(values.blanks()), -1), []) if many else values


def first_task(settings: StreamSettings, given: Given) -> Task:
    """With no levels yet: `grown` adds them."""
    table, roles = given.table, settings.roles()
    named = () if settings.text_features is None else settings.text_features
    text = {table.names[table.position(key, "named in text_features")] for key in named}
    unlisted = replace(given, table=replace(table, column=lambda i: _unlisted(table.column(i))))
    task = Task.infer(unlisted, replace(roles, categorical=[*roles.categorical, *text]), settings.chosen_loss())
    if not task.schema.categories:
        return task
    declared = {table.names[table.position(key, "a category")] for key in roles.categorical}

    def emptied(column: Column) -> Column:
        if column.kind != "category":
            return column
        guessed = settings.text_features is None and column.name not in declared
        words = column.name in text or (guessed and _is_free_text(table.column(table.names.index(column.name))))
        return replace(column, levels=(), buckets=settings.hash_size * words, words=words)

    return replace(task, schema=replace(task.schema, columns=tuple(map(emptied, task.schema.columns))))


def _arrivals(codes: NDArray) -> list[int]:
    """The distinct codes of levels, in the order in which they first occur."""
    firsts = np.full(int(codes.max(initial=0)) + 2, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return codes[np.sort(firsts[:-1][firsts[:-1] < len(codes)])].tolist()


def _with_levels(column: Column, values: Values, settings: StreamSettings) -> Column:
    """The first levels to arrive take the room that is left. Each batch's are sorted."""
    labels, room = values.as_labels(), settings.max_levels - len(column.levels)
    if len(labels.levels) > (enough := settings.max_levels + _RESPELLINGS):
        earliest = [labels.levels[code] for code in _arrivals(labels.codes)[:enough]]
        labels = Labels(np.arange(len(earliest)), earliest)
    if not len(unseen := labels.codes[column.read(labels) == UNSEEN]):
        return column
    new = list(dict.fromkeys(level_name(labels.levels[code]) for code in _arrivals(unseen)))
    return replace(column, levels=(*column.levels, *sorted(new[:room])), buckets=settings.hash_size * (len(new) > room))


def with_classes(task: Task, labels: Any, settings: StreamSettings, name: str) -> Task:
    assert task.classes is not None
    places = Levels(task.classes).find(labels, -1)
    if not (new := list(dict.fromkeys(label for label, place in zip(labels, places, strict=True) if place < 0))):
        return task
    both = [*task.classes.tolist(), *new]
    if len({isinstance(label, str) for label in both}) > 1:
        raise DataError(f"{name} holds {new[0]!r}, but earlier classes are like {both[0]!r}. Use labels of one type.")
    classes = Given(as_table(np.empty((len(both), 1))), Labels(np.arange(len(both)), both), name, None).classes()
    choose = settings.chosen_loss()
    assert not isinstance(choose, Loss)
    return Task.of_classes(task.schema, choose, classes)


def grown(task: Task, given: Given, counted: NDArray | slice, settings: StreamSettings) -> Task:
    """The task with the levels of the counted rows; the very same object if none is new."""
    schema, table = task.schema, given.table
    if not (open_ended := [index for index in schema.categories if not schema.columns[index].buckets]):
        return task
    positions, columns = schema.locate(table), list(schema.columns)
    for index in open_ended:
        values = table.column(positions[columns[index].name]).take(counted)
        columns[index] = _with_levels(columns[index], values, settings)
    if all(columns[index] is schema.columns[index] for index in open_ended):
        return task
    return replace(task, schema=replace(schema, columns=tuple(columns)))
