"""Every example in the docs runs: each page's blocks in order, in a folder of its own."""

import doctest
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh|toml)( no-run)?\n(.*?)^```", re.MULTILINE | re.DOTALL)
ELSEWHERE = re.compile(r"^(make|pip|python3 -m venv|pytest|optuna-dashboard) |python benchmarks/")
"""Commands that CI runs itself, or that install or measure."""


def reduced(command):
    command = re.sub(r"--(trials|seeds) \d+", r"--\1 2", command)
    if re.match(r"hpo (run|compare)", command) and not re.search(r"--(trials|steps|cost)|\.toml", command):
        command += " --trials 2"
    if re.match(r"hpo (run|compare)", command):
        flags = " --workers 1" + " --set rows=300" * ("--data" in command and "rows=" not in command)
        command = re.sub(r"( -- |$)", lambda end: flags + end[0], command, count=1)
    return re.sub(r"--set rows=\d+", "--set rows=300", command)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, data_dir):
    script, commands = [], []
    flows = (f"{i * 7 % 31},{i * 5 % 13},s{i % 2},fine,{'attack' if i % 3 else 'normal'}\n" for i in range(90))
    (tmp_path / "flows.csv").write_text("bytes,packets,sensor,comment,verdict\n" + "".join(flows))
    for language, skipped, text in BLOCK.findall(page.read_text()):
        if skipped:
            compile(text, page, "exec") if language == "python" else None
        elif name := re.match(r"# (\S+\.(?:py|toml))\n", text):
            (tmp_path / name[1]).write_text(text)
        elif language == "python":
            script.append(text)
        elif language == "sh":
            lines = text.replace("\\\n", " ").splitlines()
            commands += [reduced(line) for line in lines if not ELSEWHERE.search(line)]
    (tmp_path / "page.py").write_text("\n".join(script))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = ["bash", "-ec", "\n".join([*commands, *["python page.py"] * bool(script)])]
    done = subprocess.run(shell, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "module", ["hpo.api", "hpo.search", "hpo.integrations.optuna", "hpo.strategies.adapters.loop", "searchspaces.space"]
)
def test_the_docstrings_examples_hold(module):
    result = doctest.testmod(importlib.import_module(module))
    assert result.attempted and not result.failed


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
