"""What a reviewer should know about the data: leaks, unused columns, blanks and unseen levels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import counted
from shrinkboost.model.base import Model
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.linear import LinearModel

_LEAK = 0.75  # of the baseline's loss, removed by one column
_MOST_NAMED = 12


class Strange(NamedTuple):
    """Counts of blanks and of unseen levels by column, among `rows` rows that `source` describes."""

    blanks: Mapping[str, int]
    unseen: Mapping[str, int]
    rows: int
    source: str

    def listed(self, found: Mapping[str, int]) -> str:
        ordered = sorted(found, key=lambda name: -found[name])
        counts = [
            f"{quoted(name)} in {counted(found[name], 'row')} ({found[name] / self.rows:.1%})" for name in ordered
        ]
        return f"Among {self.source}: {_listed(counts) or 'none'}."


def _listed(items: Sequence[str], count: int | None = None) -> str:
    rest = (count or len(items)) - len(items[:_MOST_NAMED])
    return ", ".join(items[:_MOST_NAMED]) + (f" and {rest:,} more" if rest else "")


def quoted(name: str) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}"


def leak(model: Model, explained: float | None, rows: str, gains: NDArray, sizes: NDArray) -> str:
    """A warning, if one is due. A column's part is its share of the gain, or of the squared contributions."""
    if explained is None or max(len(gains), len(sizes)) < 2:
        return ""
    shares, columns = np.r_[gains, sizes**2 / (np.square(sizes).sum() or 1)], model.task.schema.columns
    name, share = columns[shares.argmax() % len(columns)].name, shares.max()
    return (
        f"The model explains {explained:.1%} of the {rows} loss, and about {share:.0%} of that comes from "
        f"{quoted(name)}. Check that this column is known before the outcome is. If it is not, drop it and fit again."
    ) * bool(share * explained >= _LEAK)


def _unused(model: BoostedModel | LinearModel) -> list[int]:
    if isinstance(model, BoostedModel):
        features = np.unique(model.forest.nodes["feature"][model.forest.splits]).tolist()
        used = np.isin(range(len(model.blanks)), [column for i in features for column in model.features[i].columns])
    else:
        used = np.any((model.slopes != 0) | (model.blank_terms != 0), axis=1)
        used[list(model.tables)] = [table.any() for table in model.tables.values()]
    return np.flatnonzero(~used).tolist()


def _names(model: Model, indices: Sequence[int]) -> str:
    return _listed([quoted(model.task.schema.columns[i].name) for i in indices[:_MOST_NAMED]], len(indices))


def _roles(model: Model) -> str:
    schema = model.task.schema
    groups = schema.held_out_roles(model.settings.get("groups"), schema.names).groups
    roles = {"the exposure": schema.exposure, "the offset": schema.offset, "the groups": groups}
    named = [f"{quoted(str(name))} holds {role}" for role, name in roles.items() if name is not None]
    return counted(len(schema.columns), "feature") + (f"; besides those, {_listed(named)}." if named else ".")


def data_notes(model: BoostedModel | LinearModel, strange: Strange | None, ignored: Sequence[str]) -> dict[str, str]:
    """By title. `ignored` are columns of the given rows that the fit did not have."""
    unused, blank = _unused(model), np.flatnonzero(model.blanks).tolist()
    dropped = f"These play no part in any prediction: {_names(model, unused)}." if unused else "Every feature is used."
    if ignored:
        dropped += f" Left out of the fit, and ignored here: {_listed([quoted(name) for name in ignored])}."
    blanks = f"The training rows had blanks in {_names(model, blank)}." if blank else "The training rows had none."
    if strange is not None and strange.blanks:
        blanks += f" {strange.listed(strange.blanks)}"
    notes = {"Columns": _roles(model), "Dropped columns": dropped, "Blanks": blanks}
    if strange is not None and model.task.schema.categories:
        notes["Unseen levels"] = strange.listed(strange.unseen) + " They count as typical levels." * bool(
            strange.unseen
        )
    if model.settings.get("class_weight") is not None:
        notes["Class weights"] = "Probabilities lean with them. They weigh the fit's held-out rows, and not test rows."
    return notes
