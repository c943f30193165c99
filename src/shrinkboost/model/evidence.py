"""What a model keeps of its held-out rows, and how a file holds it."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Union, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import FIRST_LEVEL
from shrinkboost.data.schema import Schema
from shrinkboost.model.checks import Checks, Classes, Curves, Groups, Losses
from shrinkboost.model.container import Contents, require

PREDICTION = -1  # in place of a column


@dataclass(frozen=True, eq=False)
class NoiseFactor:
    """What one column multiplies the scale of residuals by: in each band between `edges`, or for each cell."""

    column: int
    edges: NDArray | None
    factors: NDArray


@dataclass(frozen=True, eq=False)
class Residuals:
    """Scaled residuals of `rows` held-out rows, in rising order, at the ranks that `kept_ranks` gives.

    `from_zero` says that so many outcomes are 0 that an interval should start there.
    """

    rows: int
    values: NDArray
    from_zero: bool

    def __post_init__(self) -> None:
        require(self.values.shape == kept_ranks(self.rows).shape, "its residuals are miscounted")


def kept_ranks(rows: int) -> NDArray:
    """From 1 to `rows`, and dense in both tails."""
    lower = np.rint(((rows + 1) / 2) ** np.linspace(0, 1, 96)).astype(np.int64)
    return np.unique(np.r_[lower, rows + 1 - lower])


@dataclass(frozen=True, eq=False)
class Spread:
    """The calibration of intervals. `residuals` has an entry for each band of predictions between `edges`."""

    noise: tuple[NoiseFactor, ...]
    edges: NDArray
    residuals: tuple[Residuals, ...]

    def __post_init__(self) -> None:
        require(len(self.residuals) == len(self.edges) + 1, "its intervals' bands are miscounted")


@dataclass(frozen=True, eq=False)
class Evidence:
    checks: Checks
    spread: Spread | None  # a classifier has none
    marks: NDArray  # two lines: hashes of a few rows, and how many rows had each; they are known if they come back

    def __post_init__(self) -> None:
        require(self.marks.ndim == len(self.marks) == 2 and self.marks.size, "its held-out rows have no marks")


_PARTS = {
    part.__name__: part for part in (Checks, Classes, Curves, Evidence, Groups, Losses, NoiseFactor, Residuals, Spread)
}


def evidence_contents(evidence: Evidence | None) -> Contents:
    """All arrays lie end to end in one, and the header says where."""
    numbers: list[NDArray] = [np.empty(0)]

    def pack(value: Any) -> Any:
        if is_dataclass(value):
            return {type(value).__name__: {each.name: pack(getattr(value, each.name)) for each in fields(value)}}
        if isinstance(value, np.ndarray):
            numbers.append(value.ravel())
            return {"array": [sum(map(len, numbers)) - value.size, value.shape, value.dtype.kind == "i"]}
        if isinstance(value, dict):
            return {"mapping": {key: pack(each) for key, each in value.items()}}
        return [pack(each) for each in value] if isinstance(value, tuple) else value

    header = {"evidence": pack(evidence)}
    return Contents(header, {"evidence": np.concatenate(numbers)})


def _is_a(value: Any, hint: Any) -> bool:
    kind, inner = get_origin(hint) or hint, get_args(hint)
    if kind is Union:
        return any(_is_a(value, each) for each in inner)
    if kind in (tuple, dict) and isinstance(value, kind):
        return all(_is_a(each, inner[kind is dict]) for each in (value.values() if kind is dict else value))
    return isinstance(value, np.ndarray if hint is NDArray else int | float if kind is float else kind)


def read_evidence(contents: Contents, schema: Schema) -> Evidence | None:
    numbers = contents.array("evidence", np.float64, None)

    def unpack(value: Any) -> Any:
        if not isinstance(value, dict):
            return tuple(map(unpack, value)) if isinstance(value, list) else value
        ((kind, inside),) = value.items()
        if kind == "array":
            first, shape, whole = inside
            return numbers[first:][: int(np.prod(shape))].reshape(shape).astype(np.int64 if whole else np.float64)
        parts = {key: unpack(each) for key, each in inside.items()}
        if kind == "mapping":
            return parts
        require(all(_is_a(parts[each.name], each.type) for each in fields(_PARTS[kind])), f"its {kind} is malformed")
        return _PARTS[kind](**parts)

    evidence = unpack(contents.header["evidence"])
    require(isinstance(evidence, Evidence | None), "its evidence is malformed")
    for factor in evidence.spread.noise if evidence and evidence.spread else ():
        require(PREDICTION <= factor.column < len(schema.columns), "a noise factor's column is out of range")
        bands = (
            len(schema.columns[factor.column].levels) + FIRST_LEVEL if factor.edges is None else len(factor.edges) + 2
        )
        require(factor.factors.shape == (bands,), "a noise factor's bands are miscounted")
    return evidence
