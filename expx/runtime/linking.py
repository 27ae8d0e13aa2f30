"""A Numba pipeline for functions that are only ever linked into others.

Numba optimises every function and makes machine code of it, and then does both again within each caller, and each
caller's caller. Doing so once, in the kernel, halves the wait on a first run.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class LinkOnly(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), "subroutine")


class _Unoptimised(JITCodeLibrary):
    _final_module: Any

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """The engine is given no code, only the variable in which Numba stores the function's environment."""
        code = self._final_module
        variables = [str(each) for each in code.global_variables if "NumbaEnv" in each.name]
        self._final_module = binding.parse_assembly("\n".join(variables))
        super()._finalize_final_module()
        self._final_module = code
