import math

import hpo


class Annealing:
    """Simulated annealing: a random walk that accepts fewer bad moves, and takes shorter steps, as it cools."""

    def __init__(self, problem: hpo.Problem, step: float = 0.3) -> None:
        self.space, self.rng, self.step = problem.space, problem.rng, step
        self.cooling = 0.05 ** (1 / problem.expected_trials())  # down to a twentieth by the end of the budget
        self.temperature, self.typical_rise = 1.0, 0.0
        self.point, self.loss = self.rng.random(self.space.dimensions), math.inf

    def ask(self) -> hpo.Proposal:
        if self.loss == math.inf:
            return hpo.Proposal(self.space.sample(self.rng))
        move = self.rng.standard_t(2, self.space.dimensions) * self.step * self.temperature
        return hpo.Proposal(self.space.decode(self.point + move))

    def tell(self, result: hpo.Result) -> None:
        if result.repeat or result.loss == math.inf:
            return
        rise = result.loss - self.loss
        if rise > 0:  # judged against recent rises, so the objective's scale does not matter
            self.typical_rise += (rise - self.typical_rise) / 5
        if rise <= 0 or self.rng.random() < math.exp(-5 * rise / (self.typical_rise * self.temperature)):
            self.point, self.loss = self.space.encode(result.config), result.loss
        self.temperature = max(self.temperature * self.cooling, 0.02)
