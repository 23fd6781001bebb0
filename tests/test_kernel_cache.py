"""Compiled kernels on disk."""

import pytest

from gstar.compiled import inline, kernel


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


@inline
def halved(number):
    return number // 2


def test_wrappers_are_not_optimised_and_inlined_code_is_emitted_once(tmp_path, monkeypatch):
    def quarter(number):
        return halved(halved(number))

    monkeypatch.setenv("GSTAR_CACHE", str(tmp_path))
    compiled = kernel(quarter)
    assert compiled(20) == 5
    (own,), (piece,) = compiled.overloads.values(), halved.overloads.values()
    unoptimised = [
        function.name
        for function in own.library.get_defined_functions()
        if b"optnone" in b" ".join(function.attributes)
    ]
    assert unoptimised == [own.fndesc.llvm_cpython_wrapper_name]
    assert not piece.library.get_pointer_to_function(piece.fndesc.llvm_func_name)
