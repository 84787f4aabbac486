"""Each public name documents itself."""

import functools
import inspect
import re

import pytest

import swaynet as sw

MODULES = {"sw": sw, "sw.analysis": sw.analysis, "sw.plots": sw.plots}
NAMES = [f"{home}.{name}" for home, module in MODULES.items() for name in module.__all__]
PUBLIC = {name: functools.reduce(getattr, name.split(".")[1:], sw) for name in NAMES if name not in MODULES}
# Users get these from a function, derive from them or catch them, and never call them.
NOT_CALLED = (
    sw.Run,
    sw.Sweep,
    sw.TrainedModel,
    sw.Scenario,
    sw.Rule,
    sw.Protocol,
    sw.ProtocolAgent,
    sw.Attack,
    sw.Defence,
    sw.Optimizer,
    sw.Population,
    sw.Need,
    sw.InputError,
    sw.UserCodeError,
)


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if callable(value)])
def test_a_docstring_has_the_arguments_and_an_example(name):
    prose, _, example = (PUBLIC[name].__doc__ or "").partition(">>>")
    arguments = () if PUBLIC[name] in NOT_CALLED else inspect.signature(PUBLIC[name]).parameters
    assert [argument for argument in arguments if not re.search(rf"\b{argument}\b", prose)] == []
    assert example
