"""Ask and tell, for people who run their trials themselves."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hpo.api import default_strategy
from hpo.executors.host import Host
from hpo.executors.jobs import Job
from hpo.executors.threads import ThreadLimit
from hpo.loading.registry import load_strategy
from hpo.records.ledger import Segment
from hpo.report.publish import publish
from hpo.results.run import Run
from hpo.results.study import Study
from hpo.runner.driver import Driver
from hpo.runner.plan import Plan, Rules, make_plan, seed_list
from hpo.runner.referee import Referee
from hpo.runner.reopening import keep_code, stored_plan, update
from hpo.store.database import Store
from searchspaces.errors import UsageError
from searchspaces.objective import as_objective
from searchspaces.randomness import preserved_globals
from searchspaces.space import Config, Space
from searchspaces.training import trial_seed


@dataclass(frozen=True)
class Assignment:
    """Train `config` with `seed` through `steps`. They begin after 1 if trial `number` is being continued."""

    number: int
    config: Config
    seed: int
    steps: range
    _work: tuple[Segment, Job] = field(repr=False, compare=False)


class _Told:
    """The objective of a search: its trainer hands back the scores that the user told."""

    name = "search"

    def __init__(self) -> None:
        self.left: list[Any] = []

    def start(self, config: Config, seed: int) -> "_Told":
        return self

    def step(self) -> Any:
        if isinstance(score := self.left.pop(0), BaseException):
            raise score
        return score


class Search:
    """One run whose trials you train. It takes the settings of `optimize`, and has no budget unless you give one.

    >>> import hpo
    >>> with hpo.Search(hpo.Space(n=hpo.Int(0, 9)), strategy="tpe") as search:
    ...     while trial := search.ask():
    ...         search.tell(trial, abs(trial.config["n"] - 7))
    >>> search.run.best.config
    {'n': 7}
    """

    def __init__(
        self,
        space: Space,
        *,
        strategy: Any = None,
        seed: int = 0,
        direction: str | None = None,
        max_steps: int | str = 1,
        metric: str | None = None,
        goals: Mapping[str, str] | None = None,
        limits: Sequence[str] | None = None,
        out: str | Path | None = None,
        **rules: Any,
    ) -> None:
        form = {"direction": direction, "max_steps": max_steps, "metric": metric, "goals": goals, "limits": limits}
        objective = as_objective(_Told(), space, **form)  # type: ignore[arg-type]
        contender = load_strategy(strategy or default_strategy([objective]))
        plan = make_plan([objective], [contender], seed_list([seed]), Rules(**rules), manual=True)
        self._prepare(plan)
        self._store = Store.create(None if out is None else Path(out).expanduser().absolute(), plan.settings)
        if self._store.folder:
            keep_code(plan, self._store.folder)
        self._begin()

    @classmethod
    def resume(cls, folder: str | Path, *, trials: int | None = None, steps: int | None = None) -> "Search":
        """Go on with a stored search, up to a higher budget if one is given. Untold trials are asked again."""
        search = cls.__new__(cls)
        search._store = Store.open(Path(folder).expanduser().absolute(), write=True)
        try:
            plan = stored_plan(search._store, Rules(trials=trials, steps=steps).budget, manual=True)
            search._prepare(plan)
            update(search._store, plan)
            search._begin()
        except BaseException:
            search._store.close()
            raise
        return search

    def _prepare(self, plan: Plan) -> None:
        self._plan, self._limit = plan, ThreadLimit(plan.settings.threads)
        self._id = plan.settings.run_ids(plan.settings.objectives[0])[0]
        self._host, self._asked = Host(plan.objectives, self._limit), dict[int, Assignment]()
        self._final: Run | None = None
        with self._apart():
            self._referee = Referee(plan, self._id, self._limit)

    def _begin(self) -> None:
        with self._apart():
            self._driver = Driver(self._id, self._referee, self._plan.settings, self._store)

    @contextmanager
    def _apart(self) -> Iterator[None]:
        if self._final:
            raise UsageError("This search is closed. Go on with hpo.Search.resume(folder).")
        with preserved_globals(), self._limit:
            yield

    def ask(self) -> Assignment | None:
        """The next trial. None if the run is `over`, or if it must first be told of trials that are pending."""
        with self._apart():
            segment, job = self._driver.next_job() or (None, None)
        if not (segment and job):
            return None
        config, steps = self._plan.objectives[0].space.config(job.key), range(job.first + 1, job.last + 1)
        assignment = Assignment(segment.trial, config, trial_seed(job.run_seed, job.key), steps, (segment, job))
        self._asked[segment.trial] = assignment
        return assignment

    def tell(self, trial: Assignment, result: Any) -> None:
        """Give a score or a mapping of metrics; or a list of those, one per step, shorter if training ended early.

        For a failure, give its exception, or NaN.
        """
        if self._asked.get(getattr(trial, "number", -1)) is not trial:
            raise UsageError(f"{trial!r} is not pending. Tell each answer of ask() once.")
        single = (
            isinstance(result, str | Mapping) or not isinstance(result, Iterable) or getattr(result, "ndim", 1) == 0
        )
        scores = [result] if single else list(result)
        if not 1 <= len(scores) <= len(trial.steps) or (single and len(trial.steps) > 1 and not _failure(result)):
            raise UsageError(f"Trial {trial.number} was given {len(trial.steps)} steps. Tell a list of one score each.")
        segment, job = trial._work
        self._plan.objectives[0].source.left = list(scores)
        with self._apart():
            outcome = self._host.run(Job(job.objective, job.run_seed, job.key, 0, len(scores)))
            if outcome.mistake:
                raise UsageError(outcome.reason)
            early = outcome.end == "reached" and len(scores) < len(trial.steps)
            del self._asked[trial.number]
            self._driver.receive(segment, replace(outcome, end="done" if early else outcome.end, checkpoints={}))

    @property
    def over(self) -> bool:
        return self._driver.over

    @property
    def run(self) -> Run:
        """The results so far."""
        stored = self._plan.settings.objectives[0], self._plan.objectives[0].space
        return self._final or Run(self._id, *stored, self._store.segments(self._id), self._store.summary(self._id))

    def close(self) -> None:
        """Write the tables and the report, and let go of the folder. Results are stored even without this."""
        if not self._final:
            with self._store:
                self._final = self.run
                if self._store.folder and self._final.trials:
                    publish(Study(self._plan.settings, [self._final], self._store.folder), self._store.folder)

    def __enter__(self) -> "Search":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _failure(result: Any) -> bool:
    return isinstance(result, BaseException) or (isinstance(result, float) and result != result)
