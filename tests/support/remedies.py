"""Following the advice in a refusal."""

import ast
import re

import pytest

import gstar


def offers(message):
    """Each set of options that the message spells out, in order."""
    option = r"`(\w+)=([^`]+)`"
    groups = re.finditer(rf"{option}( {option})*", message)
    return [
        {name: ast.literal_eval(value) for name, value in re.findall(option, group[0])}
        for group in groups
    ]


def refusal(store, source, **options):
    with pytest.raises(gstar.InputError) as refused:
        store.load("refused", source, **options)
    assert "refused" not in store.graphs()
    return str(refused.value)
