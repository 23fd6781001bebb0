'''Reads a docstring in NumPy's style, the one text behind help(), the CLI and OpenAPI.

"""Keep only these snapshots.          the description, whose first line stands alone

Parameters
----------
snapshots                              a parameter
    Such as G3 or G1..G10.             its help

Examples
--------
...                                    for help() alone; the tests run it
"""
'''

import inspect
import re
from typing import NamedTuple

_HEADING = re.compile(r"\n\n(\w+)\n-+\n")
_PARAMETER = re.compile(r"^(\w+)((?:\n +.+)+)", re.MULTILINE)


class Docstring(NamedTuple):
    description: str
    parameters: dict[str, str]


def parse(text: str | None) -> Docstring:
    description, *rest = _HEADING.split(inspect.cleandoc(text or ""))
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    found = _PARAMETER.findall(sections.get("Parameters", ""))
    return Docstring(description, {name: " ".join(help.split()) for name, help in found})
