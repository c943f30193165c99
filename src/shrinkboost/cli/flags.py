"""Flags made from the settings' declarations, and settings made from the flags."""

from collections.abc import Callable
from typing import Any

import click
import numpy as np

from shrinkboost.data.examples import Given
from shrinkboost.settings.common import CommonSettings
from shrinkboost.settings.rules import FLAG, Rule, split

_EXAMPLES = {
    "categorical_features": "A,B",
    "class_weight": "balanced|LABEL=WEIGHT,...",
    "interaction_constraints": "'A,B;B,C'",
    "monotone_constraints": "A=1,B=-1",
    "step_bounds": "0,MOST",
}
_PLACEHOLDERS = {
    "a column's": "COLUMN",
    "a file's": "FILE",
    "a whole number": "N",
    "bytes": "SIZE",
    "a number": "NUMBER",
}


class SettingFlag(click.Option):
    heading = "The model"


def column_list(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for each in given for name in split(each))


COLUMNS: dict[str, Any] = {"multiple": True, "callback": column_list, "metavar": "A,B"}  # for a flag of several names
weight_flag = click.option("--weight", metavar="COLUMN", help="The column of row weights.")
n_jobs_flag = click.option(
    "--n-jobs", type=click.IntRange(1, 1024), metavar="N", help="Threads; by default, one for each core."
)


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


def _setting_flag(name: str, rule: Rule, text: str, default: Any) -> Callable[[Any], Any]:
    flag = f"--{name.replace('_', '-')}"
    if rule is FLAG:
        return click.option(
            flag + f"/--no-{flag[2:]}" * default, cls=SettingFlag, is_flag=True, default=None, help=text
        )
    metavar = _EXAMPLES.get(name) or next((short for words, short in _PLACEHOLDERS.items() if words in rule.words), "")
    text = text.replace(", or a function of the round, from 0", "")
    if not metavar:
        text += f" One of {rule.words.replace(', or a CustomLoss', '')}."
    text += "" if default is None else f"  [default: {default}]"
    return click.option(flag, cls=SettingFlag, type=_RuleType(rule), metavar=metavar or "NAME", help=text)


def setting_flags(*kinds: type[CommonSettings], leave_out: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """A flag for each parameter of these settings. One that is not given arrives as None."""
    declared = {each.name: each for kind in kinds for each in kind.declared() if each.name not in leave_out}
    losses = [each.metadata["rule"] for kind in kinds for each in kind.declared() if each.name == "loss"]

    def decorate(command: Any) -> Any:
        for name, each in reversed(declared.items()):
            rule, text, default = each.metadata["rule"], each.metadata["help"], each.default
            if name == "loss":
                rule, text, default = losses[0] | losses[-1], f"{text} By default it follows the target.", None
            command = _setting_flag(name, rule, text, default)(command)
        return command

    return decorate


def _why_classify(given: Given) -> str | None:
    if given.y.kind in ("category", "boolean"):
        return "is text" if given.y.kind == "category" else "is true or false"
    values = given.y.take(given.counted & ~given.y.blanks()).values  # type: ignore[union-attr]
    others = values[values != values[:1]]
    return "has two values" if len(others) and np.all(others == others[0]) else None


def settings_for[Settings: CommonSettings](
    given: Given, flags: dict[str, Any], regressor: type[Settings], classifier: type[Settings]
) -> Settings:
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
