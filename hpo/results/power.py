"""What a study's settings say, before it runs, of the differences that it can prove."""

from hpo.records.settings import Settings
from hpo.results.models import same_data
from hpo.results.statistics import seeds_needed
from hpo.results.tables import plural


def too_few_seeds(settings: Settings) -> str:
    """Sentences that say what no result on so few seeds could tell apart. Empty if there are enough."""
    seeds = len(settings.seeds)
    strategies = len(settings.strategies)
    objectives = len(settings.objectives)
    given = plural(seeds, "seed")
    lines = []
    if strategies > 1 and seeds < (needed := seeds_needed(strategies)):
        where = " on any one objective" if objectives > 1 else ""
        lines.append(f"Too few seeds: {given} cannot tell {strategies} strategies apart{where}; that takes {needed}.")
        if needed <= objectives == len({objective.stream for objective in settings.objectives}):
            lines.append(f"The tests across the {objectives} objectives still can.")
    models = max(map(len, same_data(settings.objectives)), default=0)
    if models and seeds < (needed := seeds_needed(models)):
        lines.append(f"Too few seeds: {given} cannot tell {models} models apart; that takes {needed}.")
    return " ".join(lines)
