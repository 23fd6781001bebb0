"""Each public member explains itself in help(), and its example prints what it shows."""

import dataclasses
import inspect

import gstar
from gstar.operations.loading import LOAD_OPTIONS


def test_the_keywords_of_load_are_the_fields_of_its_options():
    keywords = inspect.signature(gstar.Store.load).parameters
    fields = {field.name: field.type for field in dataclasses.fields(gstar.LoadOptions)}
    declared = inspect.signature(gstar.Store.load.__wrapped__).parameters
    assert fields == {name: declared[name].annotation for name in LOAD_OPTIONS}
    assert list(keywords) == ["self", "name", "source", *fields]
    assert inspect.signature(gstar.Store.preview).parameters == keywords
    assert [name for name, option in LOAD_OPTIONS.items() if not option.help] == []
