"""Every key of a scenario says what it means, where the manual's generator can read it."""

import ast
import inspect
import itertools

import swaynet as sw
from support import descendants
from swaynet.scenarios.schema.rules import BuiltIn
from swaynet.scenarios.schema.validation import Section


def test_every_key_is_followed_by_a_sentence():
    sw.load("ring")
    modules = {inspect.getmodule(section) for section in descendants(Section)}
    names = {section.__name__: section for section in descendants(Section)}
    described = {
        f"{node.name}.{key.target.id}": isinstance(after, ast.Expr) and after.value.value.endswith(".")
        for module in modules
        if module and module.__name__.startswith("swaynet.")
        for node in ast.parse(inspect.getsource(module)).body
        if isinstance(node, ast.ClassDef) and node.name in names
        for key, after in itertools.pairwise([*node.body, None])
        if isinstance(key, ast.AnnAssign) and "ClassVar" not in ast.unparse(key.annotation)
    }
    assert "NetworkSection.loss" in described and [key for key in described if not described[key]] == []


def test_every_built_in_class_describes_its_parameters():
    sw.load("ring")
    sections = descendants(BuiltIn)
    assert len(sections) > 20 and [one for one in sections if not one.maker.__doc__] == []
    keys = [(one.maker, key) for one in sections for key in one.model_fields if key != "kind"]
    assert [(maker, key) for maker, key in keys if f" {key}: " not in maker.__doc__] == []
