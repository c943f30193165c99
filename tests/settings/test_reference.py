"""docs/parameters.md must agree with the settings' declarations. Run this file to rewrite the page's reference."""

import re
from pathlib import Path

from shrinkboost.settings.boost import BoostClassifierSettings, BoostRegressorSettings
from shrinkboost.settings.stream import StreamClassifierSettings, StreamRegressorSettings

PAGE = Path(__file__).parents[2] / "docs" / "parameters.md"
BOOSTED, STREAMING = (
    (BoostRegressorSettings, BoostClassifierSettings),
    (StreamRegressorSettings, StreamClassifierSettings),
)
SECTIONS = {
    "All estimators": BOOSTED + STREAMING,
    "Both regressors": (BoostRegressorSettings, StreamRegressorSettings),
    "Both classifiers": (BoostClassifierSettings, StreamClassifierSettings),
    "Both boosted estimators": BOOSTED,
    "Both streaming estimators": STREAMING,
    **{f"`{kind.__name__.removesuffix('Settings')}` alone": (kind,) for kind in BOOSTED + STREAMING},
}
REFERENCE = re.compile(r"(?<=\n## Reference\n\n).*?(?=\n## )", re.DOTALL)


def lines_of(kind):
    return [
        f"| `{each.name}` | `{each.default!r}` | {each.metadata['help']} | {each.metadata['rule'].words} |"
        for each in kind.declared()
    ]


def reference():
    listed, sections = set(), []
    for title, kinds in SECTIONS.items():
        shared = set.intersection(*(set(lines_of(kind)) for kind in kinds))
        lines = [line for line in lines_of(kinds[0]) if line in shared and (kinds[0], line) not in listed]
        listed |= {(kind, line) for kind in kinds for line in lines}
        if lines:
            table = "\n".join(["| Parameter | Default | Meaning | Takes |", "|---|---|---|---|", *lines])
            sections.append(f"### {title}\n\n{table}\n")
    return "\n".join(sections)


def test_the_reference_is_that_of_the_declarations():
    assert REFERENCE.search(PAGE.read_text("utf-8"))[0] == reference(), f"To rewrite it, run: python {__file__}"


def test_the_tables_for_other_libraries_name_real_parameters():
    tables = PAGE.read_text("utf-8").partition("\n## Coming from")[2]
    named = {name for cell in re.findall(r"^\| ([^|]*)", tables, re.MULTILINE) for name in re.findall(r"`(\w+)", cell)}
    declared = {each.name for kind in BOOSTED + STREAMING for each in kind.declared()}
    assert named - declared == {"fit", "shap_values", "save", "load"}


if __name__ == "__main__":
    PAGE.write_text(REFERENCE.sub(lambda _: reference(), PAGE.read_text("utf-8")), "utf-8")
