"""Ask and tell, for people who run their trials themselves."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, Unpack

from hpo.executors.host import format_failure
from hpo.executors.jobs import Job, Outcome
from hpo.loading.registry import load_strategy
from hpo.records.keywords import (
    AdjustableSearchKeywords,
    ObjectiveKeywords,
    SearchKeywords,
    select_settings,
    show_settings,
    validate,
)
from hpo.records.ledger import Segment
from hpo.results.run import Run
from hpo.runner.plan import DEFAULT_STRATEGY, make_plan, seed_list
from hpo.runner.reopening import ResumeInputs
from hpo.runner.session import Session
from searchspaces.errors import UsageError
from searchspaces.objective import as_objective
from searchspaces.space import Config, Space
from searchspaces.training import copy_config, read_step


@dataclass(frozen=True, eq=False)
class Assignment:
    """A trial for you to train, as `Search.ask` returns it.

    Attributes:
        number: The trial's number.
        config: The configuration to train.
        seed: A seed for the training.
        steps: The numbers of the steps to train. They begin after 1 if the trial is being continued.
        repeat_of: In a noisy search, the number of an earlier trial with this configuration and another seed, or None.

    Example:
        >>> import hpo
        >>> with hpo.Search(hpo.Space(n=hpo.Int(0, 9)), strategy="random", max_steps=3) as search:
        ...     list(search.ask().steps)
        [1, 2, 3]
    """

    number: int
    config: Config
    seed: int
    steps: range
    repeat_of: int | None
    _segment: Segment = field(repr=False)
    _job: Job = field(repr=False)
    _asked_at: float = field(default_factory=monotonic, repr=False)


class _ManualObjective:
    """The objective of a search. It is never started, since the user runs its trials."""

    name = "search"

    def start(self, config: Config, seed: int) -> None:
        raise NotImplementedError


class Search:
    """A search whose trials you train yourself: `ask` for a trial, then `tell` its result.

    It takes the settings of `optimize`, and has no budget unless you give one. A trial that is not told within
    `trial_timeout` of being asked has timed out, and its late result is ignored.

    Example:
        >>> import hpo
        >>> with hpo.Search(hpo.Space(n=hpo.Int(0, 9)), strategy="tpe") as search:
        ...     while trial := search.ask():
        ...         search.tell(trial, abs(trial.config["n"] - 7))
        >>> search.run.best.config
        {'n': 7}
    """

    @show_settings(SearchKeywords)
    def __init__(
        self, space: Space, *, strategy: Any = None, seed: int = 0, **settings: Unpack[SearchKeywords]
    ) -> None:
        """Start a search.

        Args:
            space: The search space.
            strategy: A name or a class. By default `auto`.
            seed: The run's seed.
            **settings: See `hpo.records.keywords`.
        """
        given = validate(settings, SearchKeywords)
        objective = as_objective(_ManualObjective(), space, **select_settings(given, ObjectiveKeywords))
        spec = load_strategy(strategy or DEFAULT_STRATEGY)
        plan = make_plan([objective], [spec], seed_list([seed]), given, comparison=False, manual=True)
        self._open(Session.begin(plan, given))

    @classmethod
    @show_settings(AdjustableSearchKeywords)
    def resume(
        cls, folder: str | Path, space: Space | None = None, **settings: Unpack[AdjustableSearchKeywords]
    ) -> "Search":
        """Go on with a stored search. Trials that were not told are asked again.

        Args:
            folder: The study's folder.
            space: A space with wider ranges or more choices.
            **settings: See `hpo.records.keywords`.

        Returns:
            The open search.

        Example:
            >>> import hpo, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     with hpo.Search(hpo.Space(n=hpo.Int(0, 9)), strategy="random", out=folder) as search:
            ...         search.tell(search.ask(), 0.5)
            ...     with hpo.Search.resume(folder) as search:
            ...         search.ask().number
            1
        """
        given = validate(settings, AdjustableSearchKeywords)
        search = cls.__new__(cls)
        search._open(
            Session.reopen(
                folder, ResumeInputs([_ManualObjective()], space), None, given, manual=True, change_directory=False
            )
        )
        return search

    def _open(self, session: Session) -> None:
        self._session = session
        self._pending: set[Assignment] = set()
        self._expired: set[Assignment] = set()
        self._final: Run | None = None
        try:
            with session.isolated_state():
                self._driver = session.driver(session.plan.runs[0])
        except BaseException:
            session.close()
            raise

    @contextmanager
    def _entered(self) -> Iterator[None]:
        if self._final:
            raise UsageError("This search is closed. Go on with hpo.Search.resume(folder).")
        with self._session.isolated_state():
            for trial in sorted(self._pending, key=lambda trial: trial.number):
                if monotonic() - trial._asked_at > (trial._job.timeout or math.inf):
                    self._expired.add(trial)
                    self._receive(trial, Outcome(end="timed_out", reason="The trial ran past its time limit."))
            yield

    def _receive(self, trial: Assignment, outcome: Outcome) -> None:
        self._pending.remove(trial)
        outcome.seconds = monotonic() - trial._asked_at
        self._driver.receive(trial._segment, trial._job, outcome)

    def ask(self) -> Assignment | None:
        """Ask for the next trial.

        Returns:
            The trial to train. It is None if the run is `over`, or if pending trials must be told first.

        Example:
            >>> import hpo
            >>> with hpo.Search(hpo.Space(n=hpo.Int(0, 9)), strategy="random", parallel=2) as search:
            ...     search.ask().number, search.ask().number, search.ask()
            (0, 1, None)
        """
        with self._entered():
            if not (work := self._driver.next_job()):
                return None
        segment, job = work
        config = copy_config(self._driver.objective.space.config(job.key))
        steps = range(job.first + 1, job.last + 1)
        trial = Assignment(
            number=job.trial,
            config=config,
            seed=job.seed,
            steps=steps,
            repeat_of=segment.repeat_of,
            _segment=segment,
            _job=job,
        )
        self._pending.add(trial)
        return trial

    def tell(self, trial: Assignment, result: Any) -> None:
        """Tell the result of a trial.

        Args:
            trial: What `ask` returned.
            result: A score or a mapping of metrics. For several steps, a list with one of those for each step, which is
                shorter if training ended early. For a failure, its exception or NaN.

        Raises:
            UsageError: If the trial is not pending, or the result does not fit its steps.

        Example:
            >>> import hpo
            >>> with hpo.Search(hpo.Space(n=hpo.Int(0, 9)), strategy="random", max_steps=3) as search:
            ...     search.tell(search.ask(), [0.9, 0.4, 0.5])
            >>> search.run.best.value
            0.4
        """
        with self._entered():
            if isinstance(trial, Assignment) and trial in self._expired:
                self._expired.remove(trial)
            elif isinstance(trial, Assignment) and trial in self._pending:
                self._receive(trial, self._outcome(trial, result))
            else:
                raise UsageError(f"{trial!r} is not pending. Tell each answer of ask() once.")

    def _outcome(self, trial: Assignment, result: Any) -> Outcome:
        single = (
            isinstance(result, str | Mapping) or not isinstance(result, Iterable) or getattr(result, "ndim", 1) == 0
        )
        scores = [result] if single else list(result)
        if not 1 <= len(scores) <= len(trial.steps) or (single and len(trial.steps) > 1 and not _is_failure(result)):
            raise UsageError(f"Trial {trial.number} was given {len(trial.steps)} steps. Tell a list of one score each.")
        outcome = Outcome(end="reached" if len(scores) == len(trial.steps) else "done")
        for number, score in zip(trial.steps, scores, strict=False):
            if isinstance(score, BaseException):
                outcome.end = "failed"
                outcome.reason = format_failure(score)
                break
            if not outcome.add(read_step(self._driver.objective, trial._job.key, score), number):
                break
        return outcome

    @property
    def over(self) -> bool:
        """Whether the run has ended, so that `ask` has no more trials."""
        return self._driver.over

    @property
    def run(self) -> Run:
        """The results so far."""
        store = self._session.store
        run = self._driver.id
        objective = self._session.plan.settings.objectives[0]
        space = self._driver.objective.space
        noisy = self._session.plan.settings.noisy
        return self._final or Run(run, objective, space, store.segments(run), store.summary(run), noisy)

    def close(self) -> None:
        """Write the tables and the report, and unlock the folder. Results are stored even without this."""
        if not self._final:
            with self._session:
                self._final = self.run
                self._session.finish()

    def __enter__(self) -> "Search":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _is_failure(result: Any) -> bool:
    return isinstance(result, BaseException) or (isinstance(result, float) and math.isnan(result))
