"""Numba's compiler, less the work that gains kernels nothing.

This builds on Numba's internals, so its minor version is pinned, and a test checks each saving.
"""

from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The LLVM code of one function."""

    is_inlined = False

    def add_ir_module(self, module: Any) -> None:
        """The wrapper that unpacks Python's arguments is often longer than the kernel, and runs
        once a call. It is left as it is.
        """
        if module.name == "wrapper":
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Numba sets up its passes for each function, even one that is only declared."""
        module.data_layout = self._codegen._data_layout
        if module.name != "wrapper":
            for function in module.functions:
                if not function.is_declaration:
                    passes, builder = self._codegen._function_pass_manager()
                    passes.run(function, builder)

    def _finalize_final_module(self) -> None:
        """Callers get a copy of a function that is inlined, so it needs no machine code."""
        if self.is_inlined:
            self._finalized = True  # or the next line would come back here
            self._get_module_for_linking()  # which keeps that copy
            for function in self.get_defined_functions():
                function.linkage = binding.Linkage.available_externally
        super()._finalize_final_module()


class Pipeline(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = _Library(state.targetctx.codegen(), function.__qualname__)
        state.library.is_inlined = state.flags.no_cpython_wrapper
        state.library.enable_object_caching()
        return super().compile_extra(function)
