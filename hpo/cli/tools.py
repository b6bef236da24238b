"""`hpo report`, `hpo export` and `hpo check`."""

import textwrap
from argparse import Namespace
from pathlib import Path

from hpo.results.study import Study, load_study
from searchspaces.errors import UsageError


def _load_with_results(folder: str) -> Study:
    study = load_study(folder)
    if not study.runs:
        raise UsageError(f"The study in {folder} has no results yet. Try again once a trial has finished.")
    return study


def report(arguments: Namespace) -> None:
    from hpo.cli import display
    from hpo.report.publish import publish

    study = _load_with_results(arguments.folder)
    folder = Path(arguments.out or arguments.folder).expanduser()
    if folder.resolve() != Path(arguments.folder).expanduser().resolve() and (folder / "study.db").exists():
        raise UsageError(f"{folder} holds another study. Choose another folder.")
    publish(study, folder)
    display.heading(study.settings)
    display.results(study, folder)


def export(arguments: Namespace) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    path = Path(arguments.out or Path(arguments.folder, "optuna.db")).expanduser()
    _load_with_results(arguments.folder).to_optuna(path)
    print(f"Wrote {path}. Open it with: optuna-dashboard sqlite:///{path}")


def check(arguments: Namespace) -> int:
    from hpo.testing import check_strategy

    findings = check_strategy(arguments.strategy)
    for name, problem in findings.items():
        if problem:
            print(f"FAIL {name}\n{textwrap.indent(problem, ' ' * 5)}")
        else:
            print(f"ok   {name}")
    failed = sum(map(bool, findings.values()))
    verdict = f"failed {failed} of" if failed else "passed all"
    print(f"{arguments.strategy} {verdict} {len(findings)} checks.")
    return int(failed > 0)
