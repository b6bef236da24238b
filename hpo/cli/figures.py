"""`hpo figures`."""

import argparse
from pathlib import Path

from searchspaces.errors import UsageError


def main(argv: list[str]) -> None:
    """Write a study's figures for a paper, one column wide."""
    parser = argparse.ArgumentParser(prog="hpo figures", description=main.__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="the study's folder")
    parser.add_argument("--format", choices=["pdf", "svg", "png"], default="pdf", help="(default: pdf)")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="where to write them (default: DIR/figures)")
    arguments = parser.parse_args(argv)
    from hpo.report.plots import save_all
    from hpo.results.study import load_study

    study = load_study(arguments.folder)
    folder = (arguments.out or arguments.folder / "figures").expanduser()
    if folder.is_file():
        raise UsageError(f"--out {folder} is a file. Give a folder.")
    saved = False
    for path in save_all(study, folder, arguments.format):
        print(path, flush=True)
        saved = True
    if not saved:
        raise UsageError(f"The study in {arguments.folder} has nothing to draw: no trial has a score.")
