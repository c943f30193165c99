"""What a fit chose, and the losses that it measured on the way."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.model.container import Contents
from shrinkboost.model.path import RatePath, path_contents, read_path


@dataclass(frozen=True, eq=False)
class History:
    """Losses are in the loss's metric, before any round and then after each, and leave out the balance.

    For an average of folds they are the folds' own: each on its training rows, and on the rows it did not see.
    """

    learning_rate: float
    shape: dict[str, Any]
    training_loss: NDArray[np.float64]
    held_out_loss: NDArray[np.float64]  # empty after a plain fit
    held_out_rows: str = ""  # in words, such as "5-fold cross-validation"
    reasons: tuple[str, ...] = ()
    path: RatePath | None = None

    def contents(self) -> Contents:
        header = {name: getattr(self, name) for name in ("learning_rate", "shape", "held_out_rows", "reasons")}
        path = path_contents(self.path)
        arrays = {"training_loss": self.training_loss, "held_out_loss": self.held_out_loss}
        return Contents({"history": header} | path.header, arrays | path.arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header = contents.header["history"]
        return cls(
            float(header["learning_rate"]),
            dict(header["shape"]),
            contents.array("training_loss", np.float64, None),
            contents.array("held_out_loss", np.float64, None),
            str(header["held_out_rows"]),
            tuple(map(str, header["reasons"])),
            read_path(contents),
        )
