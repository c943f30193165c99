"""Constraints, from the columns that a user names to the features that trees split on."""

from collections.abc import Mapping, Sequence

import numpy as np

from shrinkboost.boosting.shape import Constraints
from shrinkboost.data.examples import Task
from shrinkboost.data.features import Feature
from shrinkboost.errors import SettingError
from shrinkboost.losses import links
from shrinkboost.settings.boost import BoostSettings


def column_constraints(settings: BoostSettings, task: Task) -> Constraints:
    """With an entry for each column of the schema."""
    schema, given = task.schema, settings.monotone_constraints
    names = [column.name for column in schema.columns]
    if given is not None and not isinstance(given, Mapping):
        if len(given) not in (len(names), len(schema.names)):
            raise SettingError(f"monotone_constraints has {len(given)} signs for {len(names)} features. Give one each.")
        given = dict(zip(names if len(given) == len(names) else schema.names, given, strict=True))
    signs = np.zeros(len(names), np.int8)
    for key, sign in (given or {}).items():
        if sign or str(key) not in schema.names:
            signs[schema.index(key, "monotone_constraints")] = sign
    if unordered := [names[index] for index in schema.categories if signs[index]]:
        raise SettingError(f"Column {unordered[0]!r} is a category, so it cannot be monotone. Give it as numbers.")
    if signs.any() and task.loss.link == links.SOFTMAX:
        raise SettingError("monotone_constraints serve two classes at most, since more have no order. Leave them out.")
    listed = [] if settings.interaction_constraints is None else settings.interaction_constraints
    groups = np.zeros((len(listed), len(names)), bool)
    for group, keys in zip(groups, listed, strict=True):
        group[[schema.index(key, "interaction_constraints") for key in keys]] = True
    return Constraints(signs, np.vstack([groups, ~groups.any(axis=0)]) if len(groups) else groups)


def feature_constraints(by_column: Constraints, features: Sequence[Feature]) -> Constraints:
    groups = np.array([by_column.groups[:, feature.columns].all(axis=1) for feature in features])
    return Constraints(by_column.monotone[[feature.columns[0] for feature in features]], np.ascontiguousarray(groups.T))
