"""Each public member explains itself in help(), and its example prints what it shows."""

import dataclasses
import inspect
import pydoc
import typing

import pytest
from typer.testing import CliRunner

import gstar
from gstar import cli, demo
from gstar.api.cluster import Cluster
from gstar.operations import docstrings, named_options
from gstar.operations.loading import LOAD_OPTIONS
from tests.support import examples


def members_of(*owners):
    """Each class or function, and each public method or property, once."""
    found = {owner: owner.__name__ for owner in owners}
    for owner in filter(inspect.isclass, owners):
        for name, member in inspect.getmembers(owner):
            member = member.fget if isinstance(member, property) else member
            if inspect.isfunction(member) and not name.startswith("_"):
                found.setdefault(member, f"{owner.__name__}.{name}")
    return {name: member for member, name in found.items()}


CALLED = members_of(
    gstar.open, gstar.Store, gstar.View, gstar.Graph, gstar.LoadedGraph, gstar.Result
)
CLASSES = ("Program", "ClassicProgram", "Aggregator", "Watch", "LoadOptions")
WITH_EXAMPLES = CALLED | {name: getattr(gstar, name) for name in CLASSES}
BORROWERS = {"Store.preview": "load", "Store.query_batches": "query", "Graph.stage": "commit"}
"""These say whose parameters they take."""


@pytest.fixture(scope="module")
def demo_store(tmp_path_factory):
    with gstar.open(tmp_path_factory.mktemp("help") / "demo.gstar") as store:
        demo.toy(store)
        demo.pay(store)
        yield store


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_prints_what_it_shows(name, demo_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        examples.check(WITH_EXAMPLES[name], demo_store)
    finally:
        for graph in set(demo_store) - {"toy", "pay"}:
            demo_store.drop(graph)


def test_each_parameter_is_described():
    for name, member in (CALLED | members_of(Cluster)).items():
        if inspect.isclass(member):
            continue
        taken = [p for p in inspect.signature(member).parameters if p != "self"]
        described = docstrings.parse(member.__doc__)
        if name in BORROWERS:
            assert f"parameters of `{BORROWERS[name]}`" in described.description
            lender = CALLED[f"{name.partition('.')[0]}.{BORROWERS[name]}"]
            assert set(taken) <= docstrings.parse(lender.__doc__).parameters.keys()
        else:
            assert list(described.parameters) == taken, name


def test_all_type_hints_resolve():
    public = members_of(Cluster, *(getattr(gstar, name) for name in gstar.__all__))
    for name, member in public.items():
        hints = typing.get_type_hints(member)
        if inspect.isfunction(member):
            assert hints.keys() == {*inspect.signature(member).parameters, "return"} - {"self"}, (
                name
            )
    assert typing.get_type_hints(gstar.View.sssp)["return"] is gstar.Result
    preview = typing.get_type_hints(gstar.Store.preview)["return"]
    assert list(typing.get_type_hints(preview)) == ["rows", "snapshots", "report"]


def test_help_shows_plain_types():
    text = pydoc.render_doc(gstar.View.pagerank, renderer=pydoc.plaintext)
    assert "damping: float = 0.85, tol: float = 1e-06" in text and "Annotated" not in text


def command_help(monkeypatch, *words):
    monkeypatch.setattr("sys.argv", ["gstar", *words])
    shown = CliRunner().invoke(cli.application(), [*words, "--help"], terminal_width=1000)
    assert shown.exit_code == 0
    return " ".join(shown.output.split())


@pytest.mark.parametrize(
    ("command", "member", "parameter"),
    [
        ("pagerank", "View.pagerank", "damping"),
        ("pagerank", "View.ego", "hops"),
        ("pagerank", "open", "threads"),
        ("load", "Store.load", "every"),
        ("serve", "open", "replicas"),
        ("query", "Store.query", "timeout"),
        ("backup", "Store.backup", "target"),
        ("draw", "View.plot", "limit"),
        ("drop", "Graph.drop_snapshots", "snapshots"),
    ],
)
def test_a_command_takes_its_help_from_the_docstring(command, member, parameter, monkeypatch):
    shown = command_help(monkeypatch, command)
    assert docstrings.parse(CALLED[member].__doc__).parameters[parameter] in shown
    assert ">>>" not in shown


def test_commands_are_grouped_by_task_in_whole_sentences(monkeypatch):
    shown = command_help(monkeypatch)
    assert "Put data in: load Load files into a new graph, or append to one." in shown
    assert "Commands:" not in shown
    for command in cli.application().registered_commands:
        summary = (command.help or command.callback.__doc__).partition("\n")[0]
        assert summary.endswith(".") and summary in shown


def test_openapi_takes_its_help_from_the_docstring(server):
    with server.http() as http:
        paths = http.get("/openapi.json").json()["paths"]
    pagerank = paths["/graphs/{g}/algorithms/pagerank"]["post"]
    options = pagerank["requestBody"]["content"]["application/json"]["schema"]["properties"]
    described = docstrings.parse(gstar.View.pagerank.__doc__)
    assert pagerank["description"] == described.description
    assert {n: options[n]["description"] for n in described.parameters} == described.parameters
    load = {p["name"]: p["schema"] for p in paths["/graphs/{g}/load"]["post"]["parameters"]}
    assert load["time_unit"]["description"] == LOAD_OPTIONS["time_unit"].help
    assert set(load["time_unit"]["enum"]) == {"s", "ms", "us", "ns", "years", "yyyymmdd", "excel"}


def test_every_view_and_reduction_is_an_option_of_commands():
    options = {*named_options.VIEW_OPTIONS, *named_options.REDUCTION_OPTIONS}
    assert {"edges", "vertices"} <= options  # the view `where`; the option of that name is a cut's
    by_their_arguments = {"select", "rows"}
    assert {*named_options.VIEWS, *named_options.REDUCTIONS} - options == by_their_arguments


def test_the_keywords_of_load_are_the_fields_of_its_options():
    keywords = inspect.signature(gstar.Store.load).parameters
    fields = {field.name: field.type for field in dataclasses.fields(gstar.LoadOptions)}
    declared = inspect.signature(gstar.Store.load.__wrapped__).parameters
    assert fields == {name: declared[name].annotation for name in LOAD_OPTIONS}
    assert list(keywords) == ["self", "name", "source", *fields]
    assert inspect.signature(gstar.Store.preview).parameters == keywords
    assert [name for name, option in LOAD_OPTIONS.items() if not option.help] == []
