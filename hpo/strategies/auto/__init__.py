"""The default strategy, with its model, its view of the space and its account of the budget."""

from hpo.strategies.auto.strategy import Auto

__all__ = ["Auto"]
