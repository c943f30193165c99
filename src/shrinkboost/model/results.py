"""The columns of a table of predictions."""

from shrinkboost.data.examples import Task
from shrinkboost.data.values import level_name


def result_names(task: Task) -> list[str]:
    """The value, or one for each quantile; or else the class, and then any probabilities."""
    loss = task.loss
    if task.classes is None:
        return ["prediction"] if loss.outputs == 1 else [f"prediction_{share:g}" for share in loss.parameters]
    return ["prediction", *(f"probability_{level_name(label)}" for label in task.classes if loss.name != "hinge")]
