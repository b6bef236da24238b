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
from hpo.records.keywords import AdjustableSearchKeywords, ObjectiveForm, SearchKeywords, only, takes, validate
from hpo.records.ledger import Segment
from hpo.results.run import Run
from hpo.runner.plan import DEFAULT_STRATEGY, make_plan, seed_list
from hpo.runner.reopening import Supplied
from hpo.runner.session import Session
from searchspaces.errors import UsageError
from searchspaces.objective import as_objective
from searchspaces.space import Config, Space
from searchspaces.training import own_copy, read_step


@dataclass(frozen=True, eq=False)
class Assignment:
    """Train `config` with `seed` through `steps`. They begin after 1 if trial `number` is being continued.

    In a noisy search, `repeat_of` may name an earlier trial that had this configuration and another seed.
    """

    number: int
    config: Config
    seed: int
    steps: range
    repeat_of: int | None
    _work: tuple[Segment, Job] = field(repr=False)
    _asked_at: float = field(default_factory=monotonic, repr=False)


class _Told:
    """The objective of a search. It is never started, since the user runs its trials."""

    name = "search"

    def start(self, config: Config, seed: int) -> None:
        raise NotImplementedError


class Search:
    """One run whose trials you train. It takes the settings of `optimize`, and has no budget unless you give one.

    A trial that is not told within `trial_timeout` of being asked has timed out, and its late result is ignored.

    >>> import hpo
    >>> with hpo.Search(hpo.Space(n=hpo.Int(0, 9)), strategy="tpe") as search:
    ...     while trial := search.ask():
    ...         search.tell(trial, abs(trial.config["n"] - 7))
    >>> search.run.best.config
    {'n': 7}
    """

    @takes(SearchKeywords)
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
        objective = as_objective(_Told(), space, **only(given, ObjectiveForm))
        spec = load_strategy(strategy or DEFAULT_STRATEGY)
        plan = make_plan([objective], [spec], seed_list([seed]), given, comparison=False, manual=True)
        self._open(Session.begin(plan, given))

    @classmethod
    @takes(AdjustableSearchKeywords)
    def resume(
        cls, folder: str | Path, space: Space | None = None, **settings: Unpack[AdjustableSearchKeywords]
    ) -> "Search":
        """Go on with a stored search. Trials that were not told are asked again.

        Args:
            folder: The study's folder.
            space: A space with wider ranges or more choices.
            **settings: See `hpo.records.keywords`.
        """
        search, given = cls.__new__(cls), validate(settings, AdjustableSearchKeywords)
        search._open(Session.reopen(folder, Supplied([_Told()], space), None, given, manual=True, move_there=False))
        return search

    def _open(self, session: Session) -> None:
        self._session = session
        self._pending: set[Assignment] = set()
        self._expired: set[Assignment] = set()
        self._final: Run | None = None
        try:
            with session.apart():
                self._driver = session.driver(session.plan.runs[0])
        except BaseException:
            session.close()
            raise

    @contextmanager
    def _at_work(self) -> Iterator[None]:
        if self._final:
            raise UsageError("This search is closed. Go on with hpo.Search.resume(folder).")
        with self._session.apart():
            for trial in sorted(self._pending, key=lambda trial: trial.number):
                if monotonic() - trial._asked_at > (trial._work[1].timeout or math.inf):
                    self._expired.add(trial)
                    self._receive(trial, Outcome(end="timed_out", reason="The trial ran past its time limit."))
            yield

    def _receive(self, trial: Assignment, outcome: Outcome) -> None:
        self._pending.remove(trial)
        outcome.seconds = monotonic() - trial._asked_at
        self._driver.receive(*trial._work, outcome)

    def ask(self) -> Assignment | None:
        """The next trial. None if the run is `over`, or if it must first be told of trials that are pending."""
        with self._at_work():
            if not (work := self._driver.next_job()):
                return None
        segment, job = work
        config = own_copy(self._driver.objective.space.config(job.key))
        steps = range(job.first + 1, job.last + 1)
        self._pending.add(trial := Assignment(job.trial, config, job.seed, steps, segment.repeat_of, work))
        return trial

    def tell(self, trial: Assignment, result: Any) -> None:
        """Give a score or a mapping of metrics; or a list of those, one per step, shorter if training ended early.

        For a failure, give its exception, or NaN.
        """
        with self._at_work():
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
        if not 1 <= len(scores) <= len(trial.steps) or (single and len(trial.steps) > 1 and not _failure(result)):
            raise UsageError(f"Trial {trial.number} was given {len(trial.steps)} steps. Tell a list of one score each.")
        outcome = Outcome(end="reached" if len(scores) == len(trial.steps) else "done")
        for number, score in zip(trial.steps, scores, strict=False):
            if isinstance(score, BaseException):
                outcome.end, outcome.reason = "failed", format_failure(score)
                break
            if not outcome.add(read_step(self._driver.objective, trial._work[1].key, score), number):
                break
        return outcome

    @property
    def over(self) -> bool:
        return self._driver.over

    @property
    def run(self) -> Run:
        """The results so far."""
        store, run = self._session.store, self._driver.id
        objective = self._session.plan.settings.objectives[0]
        space, noisy = self._driver.objective.space, self._session.plan.settings.noisy
        return self._final or Run(run, objective, space, store.segments(run), store.summary(run), noisy)

    def close(self) -> None:
        """Write the tables and the report, and let go of the folder. Results are stored even without this."""
        if not self._final:
            with self._session:
                self._final = self.run
                self._session.finish()

    def __enter__(self) -> "Search":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _failure(result: Any) -> bool:
    return isinstance(result, BaseException) or (isinstance(result, float) and math.isnan(result))
