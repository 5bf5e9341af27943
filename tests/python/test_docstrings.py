"""`help()` says something about every public name."""

import importlib
import inspect
import re

import pytest


def prose_of(thing):
    """nanobind puts signatures in a docstring, even where it was given no text."""
    lines = (thing.__doc__ or "").splitlines()
    made = r"(\d+\. ``)?\w*\(.*\) -> .*|Overloaded function\."
    return "".join(line for line in lines if not re.fullmatch(made, line))


def public_names(module):
    yield module.__name__, module
    for name in module.__all__:
        thing = getattr(module, name)
        if not callable(thing):  # a constant cannot have a docstring
            assert f"`{name}`" in module.__doc__
            continue
        yield name, thing
        if inspect.isclass(thing):
            for member in set(dir(thing)) - set(dir(Exception)):
                if not member.startswith("_"):
                    yield f"{name}.{member}", getattr(thing, member)


@pytest.mark.parametrize("name", ["sennit", "sennit.comm", "sennit.collective", "sennit.cuda"])
def test_every_public_name_has_a_docstring(name):
    names = dict(public_names(importlib.import_module(name)))
    assert len(names) > 10
    assert [each for each, thing in names.items() if not prose_of(thing)] == []
