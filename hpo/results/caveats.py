"""What every table says of crashed strategies, and of runs that won with the centre of the space."""

from collections.abc import Iterable, Sequence

from hpo.results.estimates import Estimate
from hpo.results.run import Run
from hpo.results.tables import Row, format_value, plural
from hpo.results.task import Task, crash_message


def counts(tasks: Sequence[Task], strategy: str) -> Row:
    """The two columns that each strategy's row carries."""
    return {
        "crashed_runs": sum(task.crashes[strategy] for task in tasks),
        "centre_runs": sum(task.centre_wins[strategy] for task in tasks),
    }


def shown(row: Row) -> Row:
    return {"crashed": row["crashed_runs"] or None, "centre": row["centre_runs"] or None}


def interval(estimate: Estimate, digits: int = 5) -> str | None:
    return (
        None
        if estimate.low is None
        else f"{format_value(estimate.low, digits)} to {format_value(estimate.high, digits)}"
    )


def estimate_sentence(run: Run, runs: int) -> str:
    """What the value of a noisy run's winner means, where it is the best of this many `runs`. Empty for other runs."""
    if not (run.best and run.confirmation):
        return ""
    fresh = plural(len(run.confirmation.trials), "repeat")
    sentence = f"The estimate is the mean of {fresh}, run with new seeds after the configuration was chosen"
    if run.best.interval:
        sentence += f"; the 95% interval of its true mean is {interval(Estimate(run.best.value, *run.best.interval))}"
    return f"{sentence}." + (f" As the best of {runs} runs' estimates, it is somewhat flattering." if runs > 1 else "")


def first_crash(runs: Iterable[Run]) -> str:
    return next(filter(None, map(crash_message, runs)), "")


def sentences(name: str, runs: int, crashed_runs: int, centre_runs: int, reason: str) -> list[str]:
    lines = []
    if crashed_runs:
        lines.append(
            f"{name} crashed in {crashed_runs} of {plural(runs, 'run')}, and is ranked on what it had found by then. "
            f"The first crash: {reason.rstrip('.')}."
        )
    if centre_runs:
        lines.append(
            f"In {centre_runs} of {plural(runs, 'run')} of {name}, the best configuration is the centre of the space, "
            "which takes no search to find."
        )
    return lines


def remarks(tasks: Sequence[Task]) -> list[str]:
    """`sentences` for each strategy, over all these tasks."""
    lines = []
    for name in dict.fromkeys(name for task in tasks for name in task.runs_by_strategy):
        runs = [run for task in tasks for run in task.runs_by_strategy.get(name, [])]
        lines += sentences(name, len(runs), **counts(tasks, name), reason=first_crash(runs))
    return lines
