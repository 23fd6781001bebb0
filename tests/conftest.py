from pathlib import Path

import pytest

import gstar

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture
def store(tmp_path):
    """An empty store, closed after the test."""
    with gstar.open(tmp_path / "test.gstar") as opened:
        yield opened


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which cannot ship with the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip(f"the public data sets are not in {SHARED_DATA}")
    return SHARED_DATA
