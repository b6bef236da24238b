"""The space that a strategy searches, and how its configurations relate to trials."""

from hpo.records.ledger import Segment, Trial
from searchspaces.open_space import DiscoveredSpace, OpenSpace, Suggested
from searchspaces.space import Config, Key, Space


class FixedDomain:
    """The objective's own space."""

    known = True
    """Whether there is a space to give to a strategy."""

    def __init__(self, space: Space) -> None:
        self.space = space

    def key(self, config: Config) -> Key:
        return self.space.key(self.space.repair(config) if isinstance(config, dict) else config)

    def config(self, key: Key, trial: Trial | None) -> Config:
        """The configuration as the strategy knows it."""
        return dict(trial.config) if trial else self.space.config(key)

    def repeat_key(self, segment: Segment) -> Key:
        """The key that gives this segment's configuration with any seed."""
        return segment.key

    def learn(self, segment: Segment) -> bool:
        """Returns whether the space has grown."""
        return False


class OpenDomain:
    """The space of a define-by-run objective, as far as it is known. A key holds a position for each parameter."""

    def __init__(self, positions: OpenSpace) -> None:
        self.space: Space = positions
        self._positions = positions
        self._discovered = DiscoveredSpace()
        self._trials: dict[int, tuple[Key, Suggested]] = {}

    @property
    def known(self) -> bool:
        return bool(self.space)

    def blank_key(self, number: int) -> Key:
        """The key of a trial that draws all its parameters at random."""
        return self._positions.key({"": number})

    def key(self, config: Config) -> Key:
        self.space.key(config)
        positions = {name: next(iter(p.encode(config[name])), 0.5) for name, p in self.space.items()}
        earlier = self._discovered.trial_with(positions)
        return self._positions.key(positions) if earlier is None else self._trials[earlier][0]

    def config(self, key: Key, trial: Trial | None) -> Config:
        """A parameter that the trial did not ask for stays where it was proposed, or else in the middle."""
        positions = {name: given for name, given in self._positions.config(key).items() if isinstance(given, float)}
        if trial and trial.number in self._trials:
            positions |= {name: entry["position"] for name, entry in self._trials[trial.number][1].items()}
        return {name: p.decode([positions.get(name, 0.5)][: p.dimensions]) for name, p in self.space.items()}

    def repeat_key(self, segment: Segment) -> Key:
        """It holds exact values, because a trial draws the parameters that have no position from its seed."""
        _, suggested = self._trials.get(segment.trial, (None, {}))
        return self._positions.key({name: [entry["value"]] for name, entry in suggested.items()})

    def learn(self, segment: Segment) -> bool:
        if not segment.suggested:
            return False
        self._trials[segment.trial] = segment.key, segment.suggested
        if grown := self._discovered.learn(segment.suggested, segment.trial):
            self.space = self._discovered.space
        return grown
