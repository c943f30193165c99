"""Saving and loading a model of any kind."""

import importlib
import os
from dataclasses import replace

from shrinkboost.model import container
from shrinkboost.model.base import Model, describe_task, restore_task
from shrinkboost.model.evidence import evidence_contents, read_evidence

_KINDS = {"boosted": "BoostedModel", "linear": "LinearModel"}  # each in the module of its kind's name


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    own, evidence = model.contents(), evidence_contents(model.evidence)
    header = {"kind": model.kind, "task": describe_task(model.task), "settings": model.settings}
    container.write(path, container.Contents(header | own.header | evidence.header, own.arrays | evidence.arrays))


def load_model(path: str | os.PathLike[str]) -> Model:
    with container.reading(path) as contents:
        header = contents.header
        name = _KINDS[header["kind"]]
        kind = getattr(importlib.import_module(f"shrinkboost.model.{header['kind']}"), name)
        model = kind.from_contents(restore_task(header["task"]), dict(header["settings"]), contents)
        return replace(model, evidence=read_evidence(contents, model.task.schema))
