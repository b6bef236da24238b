"""The files that a study's folder holds for people to read."""

from pathlib import Path

from hpo.results.study import Study


def write_tables(study: Study, folder: Path) -> None:
    study.run_table.to_csv(folder / "runs.csv")
    study.trial_table.to_csv(folder / "trials.csv")
    if fronts := study.front_table:
        fronts.to_csv(folder / "pareto.csv")
    for name, table in (("leaderboard", study.leaderboard), ("ranks", study.ranks)):
        if table:
            table.to_csv(folder / f"{name}.csv")
            table.to_markdown(folder / f"{name}.md")
            table.to_latex(folder / f"{name}.tex")


def publish(study: Study, folder: Path) -> None:
    from hpo.report.page import write_report

    write_tables(study, folder)
    write_report(study, folder / "report.html")
