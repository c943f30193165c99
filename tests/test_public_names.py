import inspect

import pytest

import shrinkboost
from shrinkboost.model.path import RatePath

PUBLIC = [RatePath, *(getattr(shrinkboost, name) for name in shrinkboost.__all__ if "Error" not in name)]


@pytest.mark.parametrize("public", [each for each in PUBLIC if each is not shrinkboost.ShrinkboostWarning])
def test_notebooks_can_show_each_signature(public):
    methods = [each for name, each in inspect.getmembers(public, inspect.isfunction) if name[0] != "_"]
    for function in (public, *methods):
        assert inspect.signature(function).parameters
