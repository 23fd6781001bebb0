"""The kernels that a server compiles in the background."""

import os
import tempfile
import time

import psutil
import pytest

from gstar.cli import precompiling
from gstar.compiled import cache_folder


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder for temporary files."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def compilers():
    children = psutil.Process().children()
    running = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in running if "precompiling" in " ".join(child.cmdline())]


def test_leaving_ends_the_work_and_removes_its_store(tmp_path, scratch, monkeypatch):
    monkeypatch.setenv("GSTAR_CACHE", str(tmp_path / "cache"))
    with precompiling.in_background():
        (child,) = compilers()
        assert child.nice() == 19
    assert not child.is_running()
    assert not list(scratch.iterdir())
    assert not list((tmp_path / "cache").rglob("precompiled-*"))


def test_nothing_starts_without_a_cache_to_fill(tmp_path, scratch, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GSTAR_CACHE", str(tmp_path / "file" / "cache"))
    with precompiling.in_background():
        assert not compilers()


def test_work_that_was_finished_is_not_begun_again(scratch, monkeypatch):
    monkeypatch.setattr(precompiling, "_LOWEST_PRIORITY", os.nice(0))  # other tests keep cores busy
    for receipt in cache_folder().glob("kernels/precompiled-*"):
        receipt.unlink()
    with precompiling.in_background():
        while compilers():
            time.sleep(0.1)
    with precompiling.in_background():
        assert not compilers()
    assert not list(scratch.iterdir())
