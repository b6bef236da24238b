"""Any program as an objective."""

import json
import os
import queue
import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import psutil

from searchspaces.errors import UsageError
from searchspaces.loops import RunningTrial
from searchspaces.objective import Objective
from searchspaces.space import Config, to_json_values

GRACE_SECONDS = 5
"""How long a stopped program has between SIGTERM and SIGKILL."""
ERROR_LINES = 30
"""How much of its standard error a failed program's trial keeps."""

_TRIAL_PLACEHOLDERS = ("trial.number", "trial.seed", "trial.folder")
_PLACEHOLDER = re.compile(r"\{([^{}:]+)(?::([^{}]*))?\}")
_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_METRIC = re.compile(rf"(?<![\w./@-])([\w./@-]+) ?= ?(?:tensor\()?({_NUMBER})(?![\w/]|[.,]\d)", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


class Command:
    """A program that is run once for each trial. No shell is involved.

    Each line that it prints to standard output with `metric=0.93` in it, or as a JSON object with that key, is a step.

    Args:
        arguments: The program and its arguments. `{name}` stands for a parameter's value, and `{trial.seed}`,
            `{trial.number}` and `{trial.folder}` for those of the trial. An argument with an inactive parameter is
            left out, together with the flag before it. Any other braces stay as they are.

    Example:
        >>> import hpo, sys
        >>> program = hpo.Command([sys.executable, "-c", "print('accuracy=', 1 - {lr})"])
        >>> space = hpo.Space(lr=hpo.Ordinal([0.25, 0.5]))
        >>> hpo.optimize(program, space, metric="accuracy", direction="maximize", strategy="grid").best.value
        0.75
    """

    def __init__(self, arguments: Sequence[str | os.PathLike[str]]) -> None:
        if isinstance(arguments, str) or not arguments:
            raise UsageError(
                'Give a command as a list, such as ["python", "train.py", "--lr={lr}"]. No shell reads it.'
            )
        self.arguments = [str(argument) for argument in arguments]
        scripts = [word for word in self.arguments[1:3] if re.fullmatch(r"[^-{\s][^{\s]*\.[A-Za-z]+", word)]
        self.name = Path(scripts[0] if scripts else self.arguments[0]).stem

    def check_objective(self, objective: Objective) -> None:
        if not objective.metric:
            raise UsageError("Name the metric that the program prints, such as metric='accuracy' or --metric accuracy.")
        used = {name for argument in self.arguments for name, _ in _PLACEHOLDER.findall(argument)}
        for name in objective.space:
            if name not in used and objective.space[name].dimensions:
                others = ", ".join(
                    f"{{{other}}}" for other in sorted(used - objective.space.keys() - {*_TRIAL_PLACEHOLDERS})
                )
                hint = f" It has {others}, which the space lacks." if others else ""
                raise UsageError(f"The command has no {{{name}}}, so that parameter would have no effect.{hint}")

    def __call__(self, config: Config, trial: RunningTrial) -> None:
        arguments = self._fill_placeholders(config, trial)
        metric = str(trial.objective.metric)
        try:
            process = psutil.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
                env=os.environ | {"PYTHONUNBUFFERED": "1"},
            )
        except OSError as error:
            raise UsageError(f"Cannot run {arguments[0]}: {error.strerror}.") from None
        last_errors: deque[str] = deque(maxlen=ERROR_LINES + 1)  # the reader adds an empty one
        lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        readers = [_start_reader(process.stdout, lines.put), _start_reader(process.stderr, last_errors.append)]
        trial.on_pause = partial(_suspend, process)
        steps = 0
        printed_names: set[str] = set()
        try:
            for line in _output_of(process, lines):
                metrics = _metrics_in(line)
                printed_names.update(metrics)
                if metrics.get(metric) is not None:
                    steps += 1
                    trial.report(metrics)
            status = process.wait()
        finally:
            trial.on_pause = None
            _terminate(process)
            for reader in readers:
                reader.join(0.2)
        if status:
            cause = f"\n{''.join(last_errors).rstrip()}" if any(last_errors) else ""
            raise RuntimeError(f"{self.name} exited with status {status}.{cause}")
        if not steps:
            hint = f" It printed: {', '.join(sorted(printed_names))}." if printed_names else ""
            if any(metric in line for line in last_errors):
                hint += f" Its standard error mentions {metric}, but is not read for scores."
            raise UsageError(f"{self.name} printed no line with {metric}=NUMBER to its standard output.{hint}")

    def _fill_placeholders(self, config: Config, trial: RunningTrial) -> list[str]:
        def fill(placeholder: re.Match[str]) -> str:
            name = placeholder[1]
            format_spec = placeholder[2] or ""
            if name in _TRIAL_PLACEHOLDERS:
                return str(getattr(trial, name.removeprefix("trial.")))
            if name not in config:
                return placeholder[0]
            value = config[name]
            return (
                json.dumps(to_json_values(value))
                if isinstance(value, list | tuple | dict)
                else format(value, format_spec)
            )

        inactive = trial.objective.space.keys() - config.keys()
        filled: list[str] = []
        follows_flag = False
        for argument in self.arguments:
            if not any(name in inactive for name, _ in _PLACEHOLDER.findall(argument)):
                filled.append(_PLACEHOLDER.sub(fill, argument))
            elif follows_flag and _PLACEHOLDER.fullmatch(argument):
                filled.pop()
            follows_flag = bool(re.fullmatch(r"--?[\w-]+", argument))
        return filled


def _start_reader(stream: IO[str], receive: Callable[[str], None]) -> threading.Thread:
    """Start a thread that prints each line of `stream` and passes it on. An empty text follows the last line."""

    def read() -> None:
        with stream:
            for line in stream:
                sys.stdout.write(line)
                receive(line)
        receive("")

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    return reader


def _output_of(process: psutil.Popen, lines: queue.SimpleQueue[str]) -> Iterator[str]:
    """Yield the program's lines until it exits, even if it leaves a child behind that keeps its output open."""
    while True:
        exited = process.poll() is not None
        try:
            if not (line := lines.get(timeout=0.5)):
                return
        except queue.Empty:
            if exited:
                return
        else:
            yield line


def _metrics_in(line: str) -> dict[str, Any]:
    line = _COLOUR.sub("", line)
    with suppress(ValueError):
        if isinstance(found := json.loads(line), dict):
            return found
    return {name: float(number) for name, number in _METRIC.findall(line)}


def _with_children(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [process, *process.children(recursive=True)]
    return []


def _suspend(process: psutil.Process, paused: bool) -> None:
    """A program does not wait for a decision by itself, so it is frozen until there is one."""
    for member in _with_children(process):
        with suppress(psutil.Error):
            if paused:
                member.suspend()
            else:
                member.resume()


def _terminate(process: psutil.Popen) -> None:
    members = _with_children(process) if process.poll() is None else []
    for member in members:
        with suppress(psutil.Error):
            member.terminate()
    with suppress(psutil.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    for member in members:
        with suppress(psutil.Error):
            member.kill()
    process.wait()
