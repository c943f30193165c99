"""What a model keeps of its held-out rows."""

from dataclasses import replace
from typing import TypeVar

from numpy.typing import NDArray

from shrinkboost.data.examples import Examples
from shrinkboost.explain.judging import gather_evidence
from shrinkboost.model.base import Model

_Model = TypeVar("_Model", bound=Model)


def with_evidence(model: _Model, held_out: Examples, scores: NDArray, judged_on: str, n_jobs: int | None) -> _Model:
    """`scores`, (outputs, rows), include the offset, and come from trees or weights that never saw those rows."""
    return replace(model, evidence=gather_evidence(model, held_out, scores, judged_on))
