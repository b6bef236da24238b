"""`hpo merge`."""

import argparse
from pathlib import Path


def merge(argv: list[str]) -> None:
    """Join studies that were run apart into a new one."""
    parser = argparse.ArgumentParser(prog="hpo merge", description=merge.__doc__)
    parser.add_argument("folders", nargs="+", metavar="DIR", help="the folders of two or more studies")
    parser.add_argument("--out", required=True, metavar="DIR", help="the new study's folder")
    parser.add_argument(
        "--accept-changes",
        action="store_true",
        help="join them even if their code, --parallel, --threads or different objectives' budgets differ",
    )
    arguments = parser.parse_args(argv)

    from hpo import merging
    from hpo.cli import display

    study = merging.merge(arguments.folders, arguments.out, accept_changes=arguments.accept_changes)
    print(f"Merged {len(study.runs):,} runs from {len(arguments.folders)} studies.")
    display.results(study, Path(arguments.out).expanduser())
