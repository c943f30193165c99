"""The rules that trees are grown by."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Splitter = Literal["best", "random", "symmetric", "mixed"]
type ClassTrees = Literal["separate", "shared"]


@dataclass(frozen=True)
class Shape:
    """The defaults are those of a plain fit."""

    max_depth: int = 6
    min_samples_leaf: int = 20
    l2_regularization: float = 1.0
    subsample: float = 1.0
    max_features: float = 1.0
    splitter: Splitter = "best"
    class_trees: ClassTrees = "separate"


class Constraints(NamedTuple):
    monotone: NDArray[np.int8]  # -1, 0 or 1 for each feature
    groups: NDArray[np.bool_]  # (groups, features): a path's features must all be in one group; no lines if free
