"""The user's own training loop, run once from start to end, and the `trial` that it reports to."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import closing
from contextvars import copy_context
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from greenlet import getcurrent, greenlet

from searchspaces.checks import whole_number
from searchspaces.space import Config, to_json_values

if TYPE_CHECKING:
    from searchspaces.objective import Objective


class Stopped(BaseException):
    """Raised by `trial.report` when the trial should end.

    Raise it yourself to give up a trial, which then cannot win. Like `KeyboardInterrupt`, it passes through
    `except Exception`.

    Example:
        >>> import hpo
        >>> def train(config, trial):
        ...     if config["n"] < 2:
        ...         raise hpo.Stopped("The model is too small.")
        ...     trial.report(config["n"])
        >>> hpo.optimize(train, hpo.Space(n=hpo.Int(0, 3)), strategy="grid").best.config
        {'n': 2}
    """


class RunningTrial:
    """The trial in progress. An objective whose second parameter is called `trial` receives it.

    Attributes:
        number: The trial's number in its run.
        seed: A seed that depends on the run's seed and on the configuration.
        stopped: Whether the search has decided to end this trial.

    Example:
        >>> import hpo
        >>> def train(config, trial):
        ...     for epoch in range(1, 4):
        ...         trial.report(config["n"] + 1 / epoch)
        >>> hpo.optimize(train, hpo.Space(n=hpo.Int(0, 3)), max_steps=3, strategy="grid").best.steps
        3
    """

    def __init__(self, objective: "Objective", number: int, seed: int, folder: Callable[[], Path]) -> None:
        self.objective = objective
        self.number = number
        self.seed = seed
        self.stopped = False
        self.notes: dict[str, Any] = {}
        self.suggested: dict[str, dict[str, Any]] = {}
        """For an objective without a space: each parameter that it has asked for. See `searchspaces.open_space`."""
        self.on_pause: Callable[[bool], None] | None = None
        """Called with True when the trial must wait for a decision, and with False when the wait is over."""
        self.uses_folder = False
        self._folder = folder

    @property
    def folder(self) -> Path:
        """A folder of this trial's own. It is the same folder if the trial is started again after a kill."""
        folder = self._folder()
        folder.mkdir(parents=True, exist_ok=True)
        self.uses_folder = True
        return folder

    def report(self, score: float | Mapping[str, float], step: int | None = None) -> None:
        """Finish one step, and return if training should go on.

        Args:
            score: The validation score, or a mapping of metrics that holds it.
            step: The step's number, counted from 1. Only a loop that goes on from its own checkpoint needs it.

        Raises:
            Stopped: If the trial should end here.

        Example:
            >>> import hpo
            >>> def train(config, trial):
            ...     trial.report({"loss": 1 / config["n"], "size": config["n"]})
            >>> hpo.optimize(train, hpo.Space(n=hpo.Int(1, 4)), metric="loss", strategy="grid").best.metrics
            {'loss': 0.25, 'size': 4.0}
        """
        if not self.stopped:
            if (runner := getcurrent().parent) is None:
                raise RuntimeError("Call trial.report in the thread that runs the objective, while the trial runs.")
            runner.switch(score, None if step is None else whole_number("step", step))
        if self.stopped:
            raise Stopped

    def note(self, **notes: Any) -> None:
        """Keep notes with the trial. They appear in its `notes` and in trials.csv.

        Args:
            **notes: Text or other JSON values, by name.

        Example:
            >>> import hpo
            >>> def train(config, trial):
            ...     trial.note(checkpoint=f"model-{config['n']}.pt")
            ...     return config["n"]
            >>> hpo.optimize(train, hpo.Space(n=hpo.Int(1, 2)), strategy="grid").best.notes
            {'checkpoint': 'model-1.pt'}
        """
        self.notes |= to_json_values(notes)


class Loop:
    """Runs a function that reports or yields its steps, and suspends it at each of them.

    It runs in a greenlet, so it stays in the caller's thread, where signals and a debugger reach it.
    """

    def __init__(self, function: Callable[..., Any], config: Config, trial: RunningTrial) -> None:
        self.returned: Any = None
        self._trial = trial
        arguments = (config, trial) if takes_trial(function) else (config,)
        self._greenlet = greenlet(lambda: self._run(function, arguments))
        self._greenlet.gr_context = copy_context()

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        result = function(*arguments)
        if not inspect.isgenerator(result):
            self.returned = result
            return
        with closing(result):
            for score in result:
                self._trial.report(cast(float, score))

    def advance(self) -> tuple[Any, int | None] | None:
        """Run to the next report and return its score and step, or None if the function has returned."""
        return None if self._greenlet.dead else self._greenlet.switch()

    def close(self) -> None:
        """End the function, by raising `Stopped` in it."""
        self._trial.stopped = True
        if self._greenlet:
            self._greenlet.switch()


def takes_trial(function: Any) -> bool:
    """Whether the second parameter of `function` is called `trial`. One with a default value is an option."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # a built-in function
        return False
    return any(p.name == "trial" and p.default in (p.empty, None) for p in parameters[1:2])


def is_generator(function: Any) -> bool:
    return inspect.isgeneratorfunction(inspect.unwrap(function)) or inspect.isgeneratorfunction(type(function).__call__)
