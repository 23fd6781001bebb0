"""What the XML formats share."""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gstar.errors import InputError
from gstar.formats.inputs import Input
from gstar.formats.records import Untyped

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_READERS: dict[str, Any] = {
    **dict.fromkeys(("byte", "short", "int", "integer", "long", "biginteger"), int),
    **dict.fromkeys(("float", "double", "bigdecimal"), float),
    "boolean": lambda text: _BOOLEANS[text.strip().lower()],
}


def root_of(source: Input, format: str) -> Element:
    """The root, which has one <graph>. The tags of the format's own namespace lose it."""
    try:
        root = ElementTree.fromstring(source.read().lstrip())
    except (SyntaxError, ValueError, LookupError) as error:
        raise InputError(f"{source.name} is not valid XML: {error}.") from None
    if namespace := root.tag[: root.tag.find("}") + 1]:
        for element in root.iter():
            element.tag = element.tag.removeprefix(namespace)
    count = len(root.findall("graph"))
    if not count:
        raise InputError(f"{source.name} has no <graph> element, so it is not {format}.")
    if count > 1:
        raise InputError(f"{source.name} has {count} graphs. Save each in a file of its own.")
    return root


def value_of(text: str | None, kind: str | None) -> Any:
    """A value in its declared type. One that does not fit stays text, so that nothing is lost."""
    if text is None or kind not in _READERS:
        return text or None
    try:
        return _READERS[kind](text)
    except (ValueError, KeyError):
        return Untyped(text.strip()) or None
