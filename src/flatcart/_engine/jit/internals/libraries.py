"""Linking and optimising LLVM's modules, each no more often than it must be."""

import re
from enum import IntEnum
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary

from flatcart._engine.jit.internals.process import config

_OFFSET = re.compile(r"B(\d+)(.*)")  # Numba names a block by its place in the bytecode
_CALLED_FROM_PYTHON = "_ZN7cpython"  # begins the name of the function that Python calls
DOOR = "flatcart_door"  # and of those that convert its arguments
_OPTIMISES_ONCE = numba.version_info.short >= (0, 62)  # before it, LLVM needs the first turn


class Effort(IntEnum):
    """How hard LLVM works on a kernel."""

    LIGHT = 1  # as thrifty, and with its shortest list of passes, which still vectorises
    THRIFTY = 2  # loops are not unrolled, and the call from Python is not optimised
    FULL = 3


def _forbid_unrolling(module: Any) -> None:
    """Of loops whose length is not a constant. LLVM would write each out up to eight times."""
    hint = module.add_metadata(["llvm.loop.unroll.runtime.disable"])
    loop = module.add_metadata([hint])
    loop.operands = loop, hint  # LLVM asks that a loop's hints begin with themselves
    for function in module.functions:
        for block in function.blocks:
            if isinstance(jump := block.terminator, ir.Branch):
                source, target = (_OFFSET.match(end.name) for end in (block, *jump.operands))
                if source and target and not target[2] and int(target[1]) <= int(source[1]):
                    jump.set_metadata("llvm.loop", loop)


def _leave_door_unoptimised(module: Any) -> None:
    for function in module.functions:
        if function.name.startswith((_CALLED_FROM_PYTHON, DOOR)):
            function.add_function_attribute("noinline")
            function.add_function_attribute("optnone")


class Library(JITCodeLibrary):
    """Code that goes through LLVM's optimiser once, where Numba's takes three turns.

    The other two prepare for removing reference counts, which the dialect does not have.
    """

    effort = Effort.FULL

    def _get_module_for_linking(self) -> Any:
        """Numba would copy it, to change its linkage."""
        return self._final_module

    def add_ir_module(self, ir_module: Any) -> None:
        if self.effort < Effort.FULL and _OPTIMISES_ONCE:
            _forbid_unrolling(ir_module)
        super().add_ir_module(ir_module)

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout
        if not _OPTIMISES_ONCE:
            super()._optimize_functions(ll_module)

    def _optimize_final_module(self) -> None:
        # The loader lets the first copy of a helper serve all kernels, so a slow one is hidden.
        is_light = self.effort == Effort.LIGHT
        for function in self._final_module.functions:
            is_helper = function.linkage == binding.Linkage.linkonce_odr
            if function.name.startswith(DOOR) or (is_light and is_helper):
                function.linkage = "private"
        if not _OPTIMISES_ONCE:
            super()._optimize_final_module()
            return
        if self.effort < Effort.FULL:
            _leave_door_unoptimised(self._final_module)
        level = min(config.OPT, 1) if is_light else config.OPT
        passes, builder = self._codegen._module_pass_manager(opt=level)
        passes.run(self._final_module, builder)


class LinkOnlyLibrary(Library):
    """Code that is linked, optimised and assembled only as part of the kernels that call it.

    Numba would do all that again at every level of calls, which doubles the time to compile.
    """

    def finalize(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"
        self._finalized = True

    def link_into_caller(self, context: Any) -> None:
        """With all that it calls, each after a caller, since LLVM links only what is asked for."""
        context.add_linking_libs(dict.fromkeys([self, *self._linking_libraries]))
