"""Suites: each function lists the objectives that one name stands for. Its options select among them."""

from collections.abc import Iterable, Sequence
from itertools import product

from objectives import lcbench, rbv2_xgboost, tabulated
from objectives.bbob import FUNCTIONS


def bbob_suite(function: Sequence[int] = (), instance: Sequence[int] = (), dimensions: Sequence[int] = ()) -> list[str]:
    """The 24 BBOB functions, by default in instance 1 and 5 dimensions."""
    return _combinations("bbob", function=function or FUNCTIONS, instance=instance, dimensions=dimensions)


def lcbench_suite(task: Sequence[str] = ()) -> list[str]:
    """The 34 tasks of `lcbench`."""
    return _combinations("lcbench", task=task or sorted(lcbench.task_codes(), key=int))


def rbv2_xgboost_suite(task: Sequence[str] = ()) -> list[str]:
    """20 tasks of `rbv2-xgboost`, on which its surrogate stays below an accuracy of 1."""
    return _combinations("rbv2-xgboost", task=task or rbv2_xgboost.TASKS)


def hpolib_suite(task: Sequence[str] = ()) -> list[str]:
    """The 4 tables of `hpolib`."""
    return _combinations("hpolib", task=task or tabulated.HPOLib.tasks())


def hpobench_suite(task: Sequence[str] = ()) -> list[str]:
    """The 8 tables of `hpobench`."""
    return _combinations("hpobench", task=task or tabulated.HPOBench.tasks())


def nasbench201_suite(task: Sequence[str] = ()) -> list[str]:
    """The 3 tables of `nasbench201`."""
    return _combinations("nasbench201", task=task or tabulated.NASBench201.tasks())


def _combinations(objective: str, **options: Iterable[object]) -> list[str]:
    """`objective` with each combination of the options' values. An option with no values keeps its default."""
    assignments = [[f"{name}={value}" for value in values] for name, values in options.items() if values]
    return [",".join([objective, *chosen]) for chosen in product(*assignments)]
