"""The files that a study's folder holds for people to read."""

from pathlib import Path

from hpo.results.garbage import collection_paused
from hpo.results.study import Study
from hpo.results.tables import Table, save_text


@collection_paused()
def write_tables(study: Study, folder: Path) -> None:
    study.run_table.to_csv(folder / "runs.csv")
    study.trial_table.to_csv(folder / "trials.csv")
    if fronts := study.front_table:
        fronts.to_csv(folder / "pareto.csv")
    if study.progress:
        study.progress.to_csv(folder / "progress.csv")
    for name in ("leaderboard", "models", "ranks", "scores"):
        if table := getattr(study, name):
            table.to_csv(folder / f"{name}.csv")
            table.to_markdown(folder / f"{name}.md")
            table.to_latex(folder / f"{name}.tex")
    if tables := [table for strategy in study.settings.strategies if (table := study.versus(strategy.name))]:
        Table(row for table in tables for row in table).to_csv(folder / "versus.csv")
        save_text("\n\n".join(table.to_markdown() for table in tables), folder / "versus.md")
        save_text("\n\n".join(table.to_latex() for table in tables), folder / "versus.tex")


@collection_paused()
def publish(study: Study, folder: Path) -> None:
    from hpo.report.page import write_report

    write_tables(study, folder)
    write_report(study, folder / "report.html")
