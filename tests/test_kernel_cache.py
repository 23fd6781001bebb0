"""Compiled kernels on disk."""

import pytest

from gstar.compiled import kernel


def double(number):
    return 2 * number


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:100], flipped],
    ids=["empty", "cut short", "flipped bit"],
)
def test_a_damaged_kernel_is_compiled_again_and_replaced(tmp_path, monkeypatch, damage):
    def was_cached():
        compiled = kernel(double)
        assert compiled(21) == 42
        return bool(compiled.stats.cache_hits)

    monkeypatch.setenv("GSTAR_CACHE", str(tmp_path))
    assert [was_cached(), was_cached()] == [False, True]
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [was_cached(), was_cached()] == [False, True]
