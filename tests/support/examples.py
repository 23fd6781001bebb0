"""Runs the >>> example of a docstring, with the names that `help(gstar)` promises."""

import doctest

import polars as pl

import gstar


def check(member, store):
    names = {"gstar": gstar, "pl": pl, "store": store}
    test = doctest.DocTestParser().get_doctest(member.__doc__, names, member.__name__, None, None)
    assert any(example.want for example in test.examples), "there is no example with output"
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(test, out=report.append).failed, "".join(report)
