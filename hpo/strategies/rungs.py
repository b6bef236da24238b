"""The steps at which multi-fidelity strategies pause a trial."""

from hpo.contracts import Problem
from searchspaces.parameters import Choice, Int


def most_steps(problem: Problem) -> int:
    """The steps of the longest training in the space."""
    if isinstance(problem.max_steps, int):
        return problem.max_steps
    parameter = problem.space[problem.max_steps]
    assert isinstance(parameter, Int | Choice)
    return parameter.high if isinstance(parameter, Int) else max(parameter.choices)


def can_train_all(problem: Problem) -> bool:
    """Whether the budget buys a whole training of every configuration, so that no trial need be stopped."""
    return problem.budget is not None and problem.space.size <= problem.expected_trials()


def rungs(last: int, factor: float = 3, first: int | None = None) -> list[int]:
    """Steps that rise by `factor` to `last`, none below `first`. By default there are up to four: 2, 6, 17, 52."""
    first = first or max(1, round(last / factor**3))
    steps = [last]
    exact = last / factor
    while round(exact) >= first:
        if round(exact) < steps[0]:
            steps.insert(0, round(exact))
        exact /= factor
    return steps
