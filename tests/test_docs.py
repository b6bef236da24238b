"""The manual builds, its links lead somewhere, and its examples run."""

import doctest
import importlib
import os
import re
import runpy
import shlex
import signal
import sys
import tomllib
from pathlib import Path

import pytest
from sphinx.cmd.build import build_main

import hpo
from hpo.cli.main import main

ROOT = Path(__file__).parents[1]
TOP_PAGES = sorted(ROOT.glob("*.md"))
BLOCK = re.compile(r"^```(python|sh|toml)( no-run)?\n(.*?)^```", re.MULTILINE | re.DOTALL)
ELSEWHERE = re.compile(r"^(make|python3 -m venv) |pip install |python benchmarks/")
"""Commands that CI runs itself, or that install or measure."""
EXAMPLE_PAGES = [page for page in [*TOP_PAGES, *sorted(ROOT.glob("docs/**/*.md"))] if BLOCK.search(page.read_text())]
MODULES_WITH_EXAMPLES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for package in ("hpo", "objectives", "searchspaces")
    for file in sorted((ROOT / package).rglob("*.py"))
    if ">>> " in file.read_text()
]


def reduced(command):
    """The same command on one worker, with few trials, seeds and rows."""
    command = re.sub(r"--(trials|seeds) \d+", r"--\1 2", command)
    command = re.sub(r"--set rows=\d+", "--set rows=300", command)
    if re.match(r"hpo (run|compare)", command) and not re.search(r"--(trials|steps|cost)|\.toml", command):
        command += " --trials 2"
    return re.sub(r"^hpo (run|compare|resume)", r"\g<0> --workers 1", command)


def run_command(command):
    """Commands run in this process, so that the pages share one import of each large library."""
    program, *arguments = shlex.split(reduced(command), comments=True)
    assert program == "hpo"
    assert main(arguments) == 0, command


def write_examples(page, folder):
    """Write the page's files into `folder`, and one script that runs its code and commands in order."""
    script = []
    for language, skipped, text in BLOCK.findall(page.read_text()):
        if language == "toml":
            tomllib.loads(text)
        if name := re.match(r"# (\S+\.(?:py|toml))\n", text):
            (folder / name[1]).write_text(text)
        elif language == "python" and skipped:
            compile(text, page, "exec")
        elif language == "python":
            script.append(text)
        elif language == "sh" and not skipped:
            lines = text.replace("\\\n", " ").splitlines()
            script += [f"run_command({line!r})" for line in lines if not ELSEWHERE.search(line)]
    (folder / "page.py").write_text("\n".join(script))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A new working directory, whose modules can be imported until the test ends."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    yield tmp_path
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.mark.parametrize("page", EXAMPLE_PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_examples_run(page, folder, data_dir):
    write_examples(page, folder)
    runpy.run_path(str(folder / "page.py"), {"run_command": run_command}, run_name="__main__")
    for database in folder.rglob("study.db"):
        for row in hpo.load_study(database.parent).leaderboard:
            assert not row["failed"] and not row["crashed_runs"], row


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
def test_the_docstrings_examples_hold(module, folder):
    result = doctest.testmod(importlib.import_module(module))
    assert result.attempted and not result.failed


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_the_manual_builds_without_a_broken_link_and_describes_every_public_name(tmp_path):
    assert build_main(["--quiet", "--fail-on-warning", str(ROOT / "docs"), str(tmp_path)]) == 0
    described = re.findall(r'id="hpo\.(\w+)"', (tmp_path / "reference/api.html").read_text())
    assert not set(hpo.__all__) - set(described)


@pytest.mark.parametrize("page", TOP_PAGES, ids=lambda page: page.name)
def test_links_from_outside_the_manual_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = ROOT / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], path
