"""Every table that is computed from a study's runs."""

from dataclasses import dataclass, field
from functools import cached_property

from hpo.records.settings import Settings
from hpo.results.leaderboard import Leaderboard, Ranks, leaderboard, ranks
from hpo.results.run import Run


@dataclass(eq=False)
class Analysis:
    """The tables of a study. Each is computed when it is first read."""

    settings: Settings = field(repr=False)
    runs: list[Run] = field(repr=False)

    @cached_property
    def leaderboard(self) -> Leaderboard:
        return leaderboard(self.runs)

    @cached_property
    def ranks(self) -> Ranks:
        """Mean ranks across objectives. Empty if there is only one."""
        return ranks(self.leaderboard)
