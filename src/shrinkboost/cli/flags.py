"""Flags made from the settings' declarations, and settings made from the flags."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
import numpy as np

from shrinkboost.data.examples import Given
from shrinkboost.settings.common import CommonSettings
from shrinkboost.settings.rules import FLAG, Rule

_Settings = TypeVar("_Settings", bound=CommonSettings)
_EXAMPLES = {
    "categorical_features": "A,B",
    "class_weight": "balanced|LABEL=WEIGHT,...",
    "interaction_constraints": "'A,B;B,C'",
    "monotone_constraints": "A=1,B=-1",
    "step_bounds": "0,MOST",
}


class _RuleType(click.ParamType):
    name = "value"

    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            if self.rule.parse and self.rule.accepts(parsed := self.rule.parse(value)):
                return parsed
        except ValueError:
            pass
        example = _EXAMPLES.get(getattr(param, "name", ""))
        self.fail(
            f"it must be {self.rule.words}{f', written as {example}' if example else ''}; not {value!r}.", param, ctx
        )


def setting_flags(*kinds: type[CommonSettings], leave_out: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """A flag for each parameter of these settings. One that is not given arrives as None."""
    declared = {each.name: each for kind in kinds for each in kind.declared() if each.name not in leave_out}
    losses = [each.metadata["rule"] for kind in kinds for each in kind.declared() if each.name == "loss"]

    def decorate(command: Any) -> Any:
        for name, each in reversed(declared.items()):
            rule, text, flag = each.metadata["rule"], each.metadata["help"], f"--{name.replace('_', '-')}"
            if name == "loss":
                rule = losses[0] | losses[-1]
                text += f" By default it follows the target. One of {rule.words.replace(', or a CustomLoss', '')}."
            elif each.default is not None and rule is not FLAG:
                text += f"  [default: {each.default}]"
            if rule is FLAG:
                option = click.option(
                    f"{flag}/--no-{flag[2:]}" if each.default else flag, is_flag=True, default=None, help=text
                )
            else:
                option = click.option(flag, type=_RuleType(rule), metavar=_EXAMPLES.get(name), help=text)
            command = option(command)
        return command

    return decorate


def _why_classify(given: Given) -> str | None:
    if given.y.kind in ("category", "boolean"):
        return "is text" if given.y.kind == "category" else "is true or false"
    values = given.y.take(given.counted & ~given.y.blanks()).values  # type: ignore[union-attr]
    others = values[values != values[:1]]
    return "has two values" if len(others) and np.all(others == others[0]) else None


def settings_for(
    given: Given, flags: dict[str, Any], regressor: type[_Settings], classifier: type[_Settings]
) -> _Settings:
    """Classify or regress as the loss or the target says, and print which."""
    flags = {name: value for name, value in flags.items() if value is not None}
    if "loss" in flags:
        rule = next(each.metadata["rule"] for each in classifier.declared() if each.name == "loss")
        classifies, why = rule.accepts(flags["loss"]), "as --loss says"
    else:
        reason = _why_classify(given)
        classifies, why = bool(reason), f"since the target {reason or 'is a number'}; --loss overrides this"
    kind, verb = (classifier, "Classifying") if classifies else (regressor, "Regressing")
    if foreign := flags.keys() - {each.name for each in kind.declared()}:
        raise click.UsageError(f"--{min(foreign).replace('_', '-')} does not apply when {verb.lower()}, {why}.")
    settings = kind(**flags)
    click.echo(f"{verb} with {getattr(settings, 'loss', '')} loss, {why}.".replace("loss loss", "loss"))
    return settings


def check_output(output: str | None, *inputs: str | None) -> None:
    """Before any long work: the output must have a folder to go in, and must not be one of the inputs."""
    if output is None:
        return
    if not Path(output).absolute().parent.is_dir():
        raise click.UsageError(f"The folder of {output} does not exist. Make it, or write elsewhere.")
    if os.path.isfile(output) and any(
        each and os.path.exists(each) and os.path.samefile(each, output) for each in inputs
    ):
        raise click.UsageError(f"Writing {output} would destroy an input. Choose another name.")
