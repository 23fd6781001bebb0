"""What --help shows: commands grouped by task, and parameters as the library describes them."""

import ast
from importlib import resources
from typing import Any

from typer.core import TyperCommand, TyperGroup

from gstar.operations import docstrings

# The function in gstar/api whose docstring describes a command's parameters, besides `open`.
_FUNCTIONS = {
    "backup": ("store.py", "backup"),
    "drain": ("cluster.py", "drain"),
    "draw": ("view.py", "plot"),
    "drop": ("graph.py", "drop_snapshots"),
    "query": ("store.py", "query"),
    "rebalance": ("cluster.py", "rebalance"),
}


def _described(file: str, function: str) -> dict[str, str]:
    """The help of a function's parameters, read from its source: importing it would load Polars."""
    source = (resources.files("gstar.api") / file).read_text("utf-8")
    nodes = ast.walk(ast.parse(source))
    found = next(n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == function)
    return docstrings.parse(ast.get_docstring(found)).parameters


class Command(TyperCommand):
    """A parameter without help of its own takes that of the library's parameter of its name."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        helps = _described("opening.py", "open")
        if self.name in _FUNCTIONS:
            helps |= _described(*_FUNCTIONS[self.name])
        parameter: Any
        for parameter in self.params:
            parameter.help = parameter.help or helps.get(parameter.name)
        super().format_help(ctx, formatter)


class CommandsByTask(TyperGroup):
    """Lists each command under its `rich_help_panel`, with the whole first line of its help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        tasks: dict[str, list[tuple[str, str]]] = {}
        width = max(map(len, self.commands))
        command: Any
        for name, command in self.commands.items():
            if not command.hidden:
                row = name.ljust(width), command.help.partition("\n")[0]
                tasks.setdefault(command.rich_help_panel or "Commands", []).append(row)
        for task, rows in tasks.items():
            with formatter.section(task):
                formatter.write_dl(rows)
