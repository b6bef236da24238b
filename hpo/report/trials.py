"""An objective's trials as columns of numbers, which the page's table and the figures both read."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from hpo.records.ledger import Trial
from hpo.records.secrets import HIDDEN, is_secret_name
from hpo.results.run import Run, winner
from hpo.results.tables import format_value
from hpo.results.task import Task
from searchspaces.parameters import Choice, Int, Parameter, Simplex
from searchspaces.space import to_json_values

MOST_TRIALS = 120_000
MOST_CELLS = 4_000_000
MOST_CURVE_POINTS = 500_000
MOST_CHARACTERS = 2_000_000
"""What one page holds. Its objectives share these amounts equally."""

STATES = ["finished", "stopped early", "outside the limits", "failed", "timed out", "running"]


@dataclass(frozen=True)
class TrialColumn:
    """`key` stands for the user's `name` in the figures. A column with `labels` holds their indices."""

    key: str
    name: str
    low: float = 0.0
    high: float = 1.0
    log: bool = False
    whole: bool = False
    labels: list[str] | None = None

    def unit(self, values: np.ndarray) -> np.ndarray:
        """Where values lie between `low` (0) and `high` (1)."""
        to_scale = np.log if self.log else np.asarray
        return (to_scale(values) - to_scale(self.low)) / (to_scale(self.high) - to_scale(self.low))


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced indices below `count`, from 0."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


class TrialTable:
    """A row for each trial of a task, best first. NaN is a missing value.

    A task that is too large for its `share` of a page keeps its best trials, its Pareto front and a sample that
    is even in rank.
    """

    def __init__(self, task: Task, share: float = 1.0) -> None:
        self.task = task
        self.share = share
        self.sign = task.settings.sign
        self.score = task.settings.metric or "value"
        self.space = max((run.space for run in task.runs), key=len)
        self.winner = winner(task.runs)
        self.front = _overall_front(task.runs) if task.settings.other_goals else []
        self.total = sum(len(run.trials) for run in task.runs)
        self.runs, self.trials = self._select()
        self.scored = sum(trial.value is not None for trial in self.trials)
        """How many rows, the first ones, have a score."""
        self.eligible = sum(trial.eligible for trial in self.trials)
        """How many rows, the first ones, are within the limits too."""
        self.values: dict[str, np.ndarray] = {}
        self._add_outcomes()
        self.metrics = self._add_metrics()
        self.parameters = {
            name: self._add_parameter(f"p{index}", name, parameter)
            for index, (name, parameter) in enumerate(self.space.items())
        }

    @cached_property
    def varied(self) -> list[TrialColumn]:
        """The columns of the parameters that are not constants, and that some trial has used."""
        columns = [column for name, group in self.parameters.items() if self.space[name].dimensions for column in group]
        return [column for column in columns if not np.isnan(self.values[column.key]).all()]

    def metric(self, name: str) -> TrialColumn:
        return next(column for column in self.metrics if column.name == name)

    def _select(self) -> tuple[list[Run], list[Trial]]:
        trials = [trial for run in self.task.runs for trial in run.trials]
        owners = np.repeat(np.arange(len(self.task.runs)), [len(run.trials) for run in self.task.runs])
        feasible_losses = np.array([trial.feasible_loss for trial in trials], float)
        best = self.winner and self.winner.best_as_run  # in a noisy run, others may have better single scores
        order = np.lexsort((feasible_losses, np.array([trial is not best for trial in trials], bool)))
        # Behind the trials that may win come those outside the limits, and last those without a score.
        others = order[np.isfinite(feasible_losses).sum() :]
        losses = self.sign * np.array([trials[index].value for index in others], float)
        others[:] = others[np.argsort(losses, kind="stable")]

        width = 10 + self.space.dimensions + (len(trials[order[0]].metrics) if trials else 0)
        most = int(self.share * min(MOST_TRIALS, MOST_CELLS / width))
        if len(trials) > most:
            wanted = {id(run.best_as_run) for run in self.task.runs} | {id(trial) for _, trial in self.front}
            kept = np.array([id(trial) in wanted for trial in trials])[order]
            kept[evenly_spaced(len(trials), most)] = True
            kept[:20] = True
            order = order[kept]
        runs = [self.task.runs[index] for index in owners[order].tolist()]
        return runs, [trials[index] for index in order.tolist()]

    def _add_outcomes(self) -> None:
        places = {run: index for index, run in enumerate(self.task.runs)}
        front = {id(trial) for _, trial in self.front}
        pending = {id(trial) for run in self.task.runs for trial in run.pending}
        states = ["running" if id(trial) in pending else _state(trial) for trial in self.trials]
        ends = {run: self._ends(run) for run in self.task.runs}
        self.values |= {
            "run": np.array([places[run] for run in self.runs], np.int32),
            "number": np.array([trial.number for trial in self.trials], np.int32),
            "state": np.array(list(map(STATES.index, states)), np.uint8),
            "front": np.array([id(trial) in front for trial in self.trials], np.uint8),
            "value": np.array([trial.value for trial in self.trials], float),
            "best_step": np.array([trial.best_step for trial in self.trials], np.int32),
            "steps": np.array([trial.steps for trial in self.trials], np.int32),
            "seconds": np.array([trial.seconds for trial in self.trials], np.float32),
            "spent": np.array(
                [ends[run].get(trial.number) for run, trial in zip(self.runs, self.trials, strict=True)], np.float32
            ),
        }

    def _ends(self, run: Run) -> dict[int, float]:
        """How much of its budget the run had spent when each trial ended."""
        if self.task.unit == "seconds":
            return {segment.trial: segment.clock for segment in run.segments}
        costs = np.cumsum([segment.charged * segment.step_cost for segment in run.segments]).tolist()
        return dict(zip([segment.trial for segment in run.segments], costs, strict=True))

    def _add_metrics(self) -> list[TrialColumn]:
        metrics = [trial.metrics for trial in self.trials]
        names = dict.fromkeys(chain(self.task.settings.other_goals, *metrics))
        columns = [TrialColumn(f"m{index}", name) for index, name in enumerate(names) if name != self.score]
        for column in columns:
            self.values[column.key] = np.array([row.get(column.name) for row in metrics], float)
        return columns

    def _add_parameter(self, key: str, name: str, parameter: Parameter) -> list[TrialColumn]:
        if isinstance(parameter, Simplex):
            unused = [math.nan] * parameter.weights
            weights = np.array([trial.config.get(name, unused) for trial in self.trials], float)
            columns = [TrialColumn(f"{key}_{index}", f"{name}[{index}]") for index in range(parameter.weights)]
            for column, values in zip(columns, weights.reshape(-1, parameter.weights).T, strict=True):
                self.values[column.key] = values
            return columns
        if isinstance(parameter, Choice):
            configs = (trial.config for trial in self.trials)
            self.values[key] = np.array([parameter.pack(c[name]) if name in c else None for c in configs], np.float32)
            labels = [written(choice) for choice in _choices(name, parameter)]
            return [TrialColumn(key, name, -0.5, parameter.size - 0.5, whole=True, labels=labels)]
        self.values[key] = np.array([trial.config.get(name) for trial in self.trials], float)
        return [TrialColumn(key, name, parameter.low, parameter.high, parameter.log, whole=isinstance(parameter, Int))]

    @cached_property
    def curves(self) -> dict[str, np.ndarray]:
        """Every learning curve, end to end: row i has `steps` and `scores` from `starts[i]` to `starts[i + 1]`.

        A thinned curve keeps its first, best and last steps.
        """
        lengths = np.array([len(trial.scores) for trial in self.trials], int)
        if lengths.max(initial=0) < 2:
            return {}
        scores = np.fromiter(chain.from_iterable(trial.scores for trial in self.trials), float)
        rows = np.repeat(np.arange(len(lengths)), lengths)
        steps = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows] + 1
        strides = np.ceil(np.maximum(lengths / 100, len(scores) / (self.share * MOST_CURVE_POINTS))).astype(int)
        kept = ((steps - 1) % strides[rows] == 0) | (steps == lengths[rows]) | (steps == self.values["best_step"][rows])
        starts = np.searchsorted(rows[kept], np.arange(len(lengths) + 1))
        return {"starts": starts.astype(np.int32), "steps": steps[kept].astype(np.int32), "scores": scores[kept]}

    def records(self, keys: Sequence[str], most: int) -> Iterator[dict[str, Any]]:
        """The data of a figure of trials, as trials.js builds it in the page: the front, and an even sample."""
        front = np.flatnonzero(self.values["front"])
        for row in np.union1d(evenly_spaced(self.scored, most), front[evenly_spaced(len(front), most)]).tolist()[::-1]:
            record = {"row": row, "strategy": self.runs[row].strategy, "matches": True, "chosen": False}
            for key in keys:
                if key == "curve":
                    part = slice(*self.curves["starts"][row : row + 2])
                    record |= {
                        "step": self.curves["steps"][part].tolist(),
                        "score": self.curves["scores"][part].tolist(),
                    }
                else:
                    record[key] = value if math.isfinite(value := self.values[key][row].item()) else None
            yield record

    def for_page(self) -> dict[str, Any]:
        """What trials.js reads."""
        texts, indices = self._texts()
        return {
            "score": self.score,
            "sign": self.sign,
            "scored": self.scored,
            "unit": self.task.unit,
            "states": STATES,
            "runs": [{"strategy": run.strategy, "seed": str(run.seed)} for run in self.task.runs],
            "metrics": [asdict(column) for column in self.metrics],
            "parameters": [
                {"name": name, "columns": list(map(asdict, columns))} | _literals(name, self.space[name])
                for name, columns in self.parameters.items()
            ],
            "values": self.values | {"text": indices},
            "texts": texts,
            "curves": self.curves,
        }

    def _texts(self) -> tuple[list[str], np.ndarray]:
        """The distinct notes and tracebacks, and the index of each row's. Past the page's limit, last lines only."""
        places = {"": 0}
        indices = []
        room = self.share * MOST_CHARACTERS
        for trial in self.trials:
            text = trial.reason.strip()
            if trial.repeat_of is not None:
                text = f"A repeat of trial {trial.repeat_of}.\n{text}".strip()
            if trial.notes:
                text = "\n".join([*(f"{name} = {note}" for name, note in trial.notes.items()), text]).strip()
            if text not in places:
                text = shortened(text, 8000) if room > 0 else shortened(text.rpartition("\n")[2], 200)
                room -= len(text)
            indices.append(places.setdefault(text, len(places)))
        return list(places), np.array(indices, np.int32)


def written(value: Any, digits: int = 5) -> str:
    """A parameter's value, rounded. A float keeps its point, since 1 and 1.0 often mean different things to a model."""
    text = format_value(value, digits)
    return f"{text}.0" if isinstance(value, float) and text.lstrip("-").isdigit() else text


def shortened(text: str, most: int) -> str:
    """`text` without its middle, if it is longer than `most`. It is cut between words, so no secret is cut in two."""
    if len(text) <= most:
        return text
    return text[: most // 2].rpartition(" ")[0] + " … " + text[-most // 2 :].partition(" ")[2]


def _overall_front(runs: Sequence[Run]) -> list[tuple[Run, Trial]]:
    """The trials that no trial of any run beats on every goal."""
    import moocore

    candidates = [(run, trial) for run in runs for trial in run.front]
    if not candidates:
        return []
    kept = moocore.is_nondominated(np.vstack([run.losses(run.front) for run in runs]), keep_weakly=True)
    return [candidate for candidate, keep in zip(candidates, kept, strict=True) if keep]


def _state(trial: Trial) -> str:
    if trial.status != "ok":
        return trial.status.replace("_", " ")
    if not trial.eligible:
        return "outside the limits"
    return "finished" if trial.finished else "stopped early"


def _choices(name: str, parameter: Choice) -> list[Any]:
    secret = is_secret_name(name)
    return [HIDDEN if secret and isinstance(choice, str) else choice for choice in parameter.choices]


def _literals(name: str, parameter: Parameter) -> dict[str, Any]:
    """How the page writes a parameter's values as Python and as JSON."""
    if isinstance(parameter, Choice):
        choices = _choices(name, parameter)
        return {"python": list(map(_python, choices)), "json": list(map(_json, choices))}
    return {"tuple": isinstance(parameter, Simplex)}


def _python(value: Any) -> str:
    """Source that needs no import. An object that has none is given by its name."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_python, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_python(name)}: {_python(item)}" for name, item in value.items()) + "}"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return repr(to_json_values(value))


def _json(value: Any) -> str:
    """JSON has no infinity or NaN, so they become text."""
    return json.dumps(json.loads(json.dumps(to_json_values(value)), parse_constant=str))
