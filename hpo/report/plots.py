"""The report's figures one by one, for notebooks and papers."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from hpo.report.figures.catalog import TaskFigures, across_objectives
from hpo.report.figures.figure import Figure
from hpo.report.privacy import redact
from hpo.report.trials import TrialTable
from hpo.results.analysis import Analysis
from hpo.results.run import Run
from hpo.results.task import Task
from hpo.store.files import replacing
from searchspaces.errors import UsageError, unknown

FORMATS = ("pdf", "svg", "png")
_PIXELS_PER_INCH = 300


class Plot:
    """A figure that is one column (3.5 inches) wide. It shows in a notebook, and needs no browser to be saved.

    Attributes:
        name: The name that `plot` knows it by.
        title: Its title.

    Example:
        >>> import hpo
        >>> figure = hpo.optimize("branin", strategy="random", trials=10).plot("history")
        >>> figure.title, len(figure.spec["datasets"]["trials"])
        ('Trials in order', 10)
    """

    def __init__(self, figure: Figure, table: TrialTable | None = None) -> None:
        self.name = figure.name
        self.title = figure.title
        self._figure = figure
        self._table = table

    @property
    def spec(self) -> dict[str, Any]:
        """The Vega-Lite specification with its data, to change or to give to `altair.Chart.from_dict`."""
        figure = self._figure
        trials = list(self._table.records(figure.keys, figure.most)) if self._table and figure.keys else []
        return redact(figure.on_screen() | figure.on_paper() | {"datasets": {"trials": trials}})

    def save(self, path: str | Path) -> None:
        """Write the figure to a file.

        Args:
            path: The file. Its ending, .pdf, .svg or .png, chooses the format.

        Raises:
            UsageError: If it has another ending.
        """
        path = Path(path).expanduser()
        if (file_format := path.suffix[1:].lower()) not in FORMATS:
            raise UsageError(f"Cannot tell the format of {path.name}. End the name in .pdf, .svg or .png.")
        content = self._render(file_format)
        with replacing(path) as draft:
            draft.write_bytes(content)

    def _render(self, file_format: str) -> bytes:
        import vl_convert

        svg = vl_convert.vegalite_to_svg(json.dumps(self.spec), allowed_base_urls=[])
        if file_format == "pdf":
            return vl_convert.svg_to_pdf(svg)
        if file_format == "png":
            return vl_convert.svg_to_png(svg, ppi=_PIXELS_PER_INCH)
        size = r' width="([\d.]+)" height="([\d.]+)"'
        return re.sub(size, r' width="\1pt" height="\2pt" color="black"', svg, count=1).encode()

    def _repr_svg_(self) -> str:
        return self._render("svg").decode()

    def __repr__(self) -> str:
        return f"<Plot {self.name!r}: {self.title}>"


class Plots(dict[str, Plot]):
    """Plots by name. A notebook shows them all."""

    def _repr_html_(self) -> str:
        # As images, the plots cannot share the ids of their clipping paths.
        sources = (b64encode(plot._render("svg")).decode() for plot in self.values())
        return "".join(f'<img style="display:inline-block" src="data:image/svg+xml;base64,{s}">' for s in sources)


def _of_task(task: Task, strategies: Sequence[str], every_parameter: bool) -> Plots:
    figures = TaskFigures(task, strategies)
    groups = figures.groups(len(figures.table.varied)) if every_parameter else figures.groups()
    return Plots({figure.name: Plot(figure, figures.table) for group in groups.values() for figure in group})


def plots_of(source: Analysis | Run, objective: str | None = None, every_parameter: bool = False) -> Plots:
    """The figures of a run, of a study's `objective`, or else of the study: those across objectives, if it has several.

    Only the most important parameters get a figure each, unless `every_parameter`.
    """
    if isinstance(source, Run):
        return _of_task(Task([source]), [source.strategy], every_parameter)
    if objective is None and len(source.settings.objectives) > 1:
        return Plots({figure.name: Plot(figure) for figure in across_objectives(source)})
    if objective is not None and objective not in source.tasks:
        raise unknown("objective with results", objective, source.tasks)
    if not source.tasks:
        return Plots()
    strategies = [strategy.name for strategy in source.settings.strategies]
    return _of_task(source.tasks[objective or next(iter(source.tasks))], strategies, every_parameter)


def plot_of(source: Analysis | Run, name: str | None = None, objective: str | None = None) -> Plot:
    """The figure called `name` among `plots_of`, or else the first."""
    plots = plots_of(source, objective, every_parameter=bool(name and name.startswith("parameter-")))
    if name in plots or (name is None and plots):
        return plots[name or next(iter(plots))]
    if not isinstance(source, Run) and objective is None and len(source.settings.objectives) > 1:
        raise UsageError(
            f"This study has several objectives. Name one with objective=, from: {', '.join(source.tasks)}. "
            f"The figures across them are: {', '.join(plots) or 'none'}."
        )
    raise unknown("figure", name, plots) if plots else UsageError("There is nothing to plot: no trial has a score.")


def save_all(study: Analysis, folder: Path, file_format: str) -> Iterator[Path]:
    """Write every figure of the report into `folder`, and yield each file's path."""
    groups = {"": plots_of(study)}
    if len(study.settings.objectives) > 1:
        groups |= {f"{name}-": plots_of(study, name) for name in study.tasks}
    taken: set[str] = set()
    for prefix, plots in groups.items():
        for name, plot in plots.items():
            stem = re.sub(r"[^\w-]+", "_", redact(prefix)[-40:] + redact(name)[:40], flags=re.ASCII).strip("_-")
            candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
            unique = next(name for name in candidates if name.lower() not in taken)
            taken.add(unique.lower())
            plot.save(path := folder / f"{unique}.{file_format}")
            yield path
