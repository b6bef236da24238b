"""What an editor shows of the public functions and classes: real keywords, Args, Returns and an example.

test_docs.py runs the examples.
"""

import inspect
import re
from importlib.metadata import version
from pkgutil import resolve_name

import pytest

import hpo

OF_HPO = [f"hpo:{name}" for name in hpo.__all__]
ELSEWHERE = [
    "hpo.report.plots:Plot",
    "hpo.search:Assignment",
    "hpo.testing:StrategyTests",
    "hpo.testing:check_strategy",
    "objectives.baselines:Baseline",
    "objectives.baselines:Sklearn",
    "objectives.cnn_dt.pooling:HybridPool2d",
    "objectives.data.declarations:Dataset",
    "objectives.data.declarations:Download",
    "objectives.data.declarations:Layout",
    "objectives.neural.adam:Adam",
    "objectives.neural.architecture:Architecture",
    "objectives.neural.architecture:Conv",
    "objectives.neural.architecture:Dense",
    "objectives.neural.network:Network",
    "objectives.saved.detector:Detector",
    "objectives.table:TableObjective",
]
METHODS = [
    "hpo:Float.when",
    *(f"hpo:Space.{name}" for name in ("forbid", "decode", "encode", "sample")),
    *(f"hpo:RunningTrial.{name}" for name in ("report", "note")),
    *(f"hpo:Search.{name}" for name in ("ask", "tell", "resume")),
    "hpo:Run.plot",
    *(f"hpo:Study.{name}" for name in ("plot", "versus", "leader")),
]
BUILT_BY_HPO = {
    "Assignment",
    "Budget",
    "Detector",
    "Plot",
    "Problem",
    "Result",
    "Run",
    "RunningTrial",
    "Study",
    "Trial",
}
"""Users receive these and never construct them, so their constructors' arguments need no description."""
OPEN_KEYWORDS = {"Space": "named", "when": "values", "forbid": "values", "note": "notes"}
OPEN_KEYWORDS |= {"load_objective": "options", "make_env": "options"}
"""The only keywords that cannot be listed: the user's own names, and the options of any objective."""


def documentation(public):
    """A class's arguments may be described on its constructor, or on a base class."""
    if not inspect.isclass(public):
        return public.__doc__
    return "\n".join(part.__doc__ or "" for part in (public, public.__init__, *public.__mro__[1:-1]))


@pytest.mark.parametrize("name", OF_HPO + ELSEWHERE + METHODS)
def test_every_argument_and_result_is_described_with_an_example(name):
    public = resolve_name(name)
    assert "Example:" in public.__doc__ and ">>>" in public.__doc__
    is_class = inspect.isclass(public)
    if is_class and (issubclass(public, BaseException) or getattr(public, "_is_protocol", False)):
        return
    if public.__name__ in BUILT_BY_HPO:
        assert "Attributes:" in public.__doc__
        return
    signature = inspect.signature(public)
    described = set(re.findall(r"(?m)^ +\**(\w+): ", documentation(public)))
    assert set(signature.parameters) - {"self"} <= described
    open_ended = [p.name for p in signature.parameters.values() if p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    assert open_ended in ([], [OPEN_KEYWORDS.get(public.__name__)])
    assert is_class or signature.return_annotation is None or "Returns:" in public.__doc__


def test_the_version_is_that_of_the_installed_package():
    assert hpo.__version__ == version("hpo-arena")
