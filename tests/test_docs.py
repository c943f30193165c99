"""The manual's code runs, a page at a time, its links lead somewhere, and its reference is whole."""

import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import shrinkboost
from shrinkboost.cli.main import main
from shrinkboost.data import svmlight
from shrinkboost.data.examples import MAX_CLASSES
from shrinkboost.data.files.options import MAX_COLUMNS, MAX_LINE
from shrinkboost.data.schema import MAX_LEVELS
from shrinkboost.export import writing
from shrinkboost.model.tree import MAX_LEAVES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


def code_of(page, language="python"):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "page.py").write_text(code_of(page))
    run = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        found = page.parent / target if target else page
        assert found.exists(), target
        if section:
            headings = re.findall(r"^#+ (.*)", found.read_text(), re.M)
            assert section in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_quick_starts_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for line in filter(None, code_of(ROOT / "docs" / "quick-start.md", "console").splitlines()):
        result = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert all((tmp_path / name).exists() for name in ("predicted.csv", "report.html", "visits.sql"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_real_flags_and_scripts(page):
    for line in code_of(page, "sh").replace("\\\n", " ").splitlines():
        if line.startswith("shrinkboost "):
            _, name, *words = shlex.split(line, comments=True)
            main.get_command(None, name).make_context(name, words)
    for script in re.findall(r"python (?:-m )?benchmarks[./](\w+)", page.read_text("utf-8")):
        assert (ROOT / "benchmarks" / f"{script}.py").exists()


def spelt_out(name, function):
    """As the reference writes a call: without `self`, types or defaults."""
    signature = inspect.signature(function)
    own = [each.replace(default=each.empty, annotation=each.empty) for each in signature.parameters.values()]
    return f"`{name}{inspect.Signature([each for each in own if each.name != 'self'])}`"


@pytest.mark.parametrize("name", shrinkboost.__all__)
def test_the_reference_has_every_public_name_method_and_attribute(name):
    public = getattr(shrinkboost, name)
    assert f"`{name}`" in REFERENCE or spelt_out(name, public) in REFERENCE
    for owner in getattr(public, "__mro__", ()):
        if owner.__module__.startswith("shrinkboost.estimators"):
            for member in (each for each in vars(owner) if not re.match(r"_|set_.*_request", each)):
                found = getattr(public, member)
                if callable(found) or member.endswith("_"):
                    assert (spelt_out(member, found) if callable(found) else f"`{member}`") in REFERENCE


@pytest.mark.parametrize("name", main.list_commands(None))
def test_the_reference_has_every_command_and_its_own_flags(name):
    line = re.search(rf"^\| `{name} .*", REFERENCE, re.M)[0]
    own = [each.opts[-1] for each in main.get_command(None, name).params if type(each) is click.Option]
    assert sorted(re.findall(r"`(--[\w-]+)`", line)) == sorted(own)


def test_the_limits_are_those_of_the_code():
    page = (ROOT / "docs" / "limits.md").read_text("utf-8")
    stated = dict(re.findall(r"^\| (.*) \| (.*) \|$", page, re.M)[1:-1])
    assert list(stated.values()) == [
        f"{MAX_COLUMNS:,}",
        f"{MAX_LINE >> 20} MiB",
        f"2^{svmlight.MAX_COLUMNS.bit_length() - 1}",
        f"{svmlight._LONGEST_LINE >> 20} MiB",
        f"{MAX_LEVELS:,}",
        f"{MAX_CLASSES:,}",
        f"{writing.MAX_COLUMNS:,}",
    ]
    assert f"{MAX_LEAVES:,} leaves" in page
