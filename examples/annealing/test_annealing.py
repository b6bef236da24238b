from hpo.testing import StrategyTests


class TestAnnealing(StrategyTests):
    strategy = "annealing"
