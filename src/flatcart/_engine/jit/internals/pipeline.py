"""Numba's compiler, trimmed to what the dialect needs, since a first run is mostly its time."""

import copy
import functools
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.compiler_machinery import register_pass
from numba.core.ir_utils import build_definitions
from numba.core.registry import cpu_target
from numba.core.ssa import reconstruct_ssa
from numba.core.typed_passes import PreLowerStripPhis
from numba.core.untyped_passes import ReconstructSSA
from numba.extending import models, register_model

from flatcart._engine.jit.internals.libraries import Effort, Library
from flatcart._engine.jit.internals.ranges import PLAIN_RANGE

# By file or folder; the first that fits counts. Each step down saves a tenth or more of the time to
# compile, and is taken where it costs no speed.
_EFFORTS = {
    "flatcart._engine.predict": Effort.FULL,
    "flatcart._engine.histogram.categories": Effort.THRIFTY,
    "flatcart._engine.histogram.routing": Effort.THRIFTY,
    "flatcart._engine.histogram": Effort.LIGHT,
    "": Effort.THRIFTY,
}


def _effort_for(module: str) -> Effort:
    return next(effort for prefix, effort in _EFFORTS.items() if module.startswith(prefix))


class _RememberingFunction(types.Function):
    """Numba tries dozens of overloads for each `+` or `[]`, each time. This one remembers."""

    def __init__(self, templates: Any) -> None:
        super().__init__(templates)
        self._signatures: dict[Any, Any] = {}

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        key = tuple(args), tuple(dict(kws).items())
        if key not in self._signatures:
            self._signatures[key] = super().get_call_type(context, args, kws)
        return self._signatures[key]


register_model(_RememberingFunction)(models.OpaqueModel)


@functools.cache
def _remembering(kind: Any) -> Any:
    return _RememberingFunction(kind.templates) if type(kind) is types.Function else kind


@functools.cache
def _remembering_context(shared: Any) -> Any:
    """A copy, so that the user's own functions are typed as they would be without flatcart."""
    own = copy.copy(shared)

    def resolve_value_type(value: Any) -> Any:
        return PLAIN_RANGE if value is range else _remembering(shared.resolve_value_type(value))

    own.resolve_value_type = resolve_value_type
    return own


@functools.cache
def _size_in_bytes(llvm_type: Any) -> int:
    """Numba has LLVM parse a module to answer this, for every variable."""
    return cpu_target.target_context.get_abi_sizeof(llvm_type)


@register_pass(mutates_CFG=True, analysis_only=False)
class _EnterSSA(ReconstructSSA):
    """Numba's pass also finds each variable's lifetime, which matters only to reference counts."""

    _name = "flatcart_enter_ssa"

    def run_pass(self, state: Any) -> bool:
        state.func_ir = reconstruct_ssa(state.func_ir)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _LeaveSSA(PreLowerStripPhis):
    """Likewise."""

    _name = "flatcart_leave_ssa"

    def run_pass(self, state: Any) -> bool:
        state.func_ir = self._strip_phi_nodes(state.func_ir)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


_LIGHTER_PASSES = {ReconstructSSA: _EnterSSA, PreLowerStripPhis: _LeaveSSA}


class DialectCompiler(compiler.CompilerBase):
    """Numba's compiler, without the work that only its own arrays and objects need."""

    _NEEDLESS_PASSES = (
        "ir_processing",  # the rewrites end with the same
        "with_lifting",
        "inline_closure_likes",
        "make_function_op_code_to_jit_function",
        "inline_inlinables",
        "find_literally",
        "literal_unroll",
        "LiteralPropagation",  # for `isinstance` and `hasattr`
        "inline_overloads",
        "annotate_types",
        "nopython_rewrites",  # fuses array expressions
        "ir_legalization",  # ends each variable's life, to release its reference
    )

    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        typing = _remembering_context(typing)
        target = target.subtarget(typing_context=typing, get_abi_sizeof=_size_in_bytes)
        super().__init__(typing, target, library, *others)

    def define_pipelines(self) -> Any:
        state: Any = self.state
        if state.library is None:
            state.library = Library(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        state.library.effort = _effort_for(state.func_id.modname)
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (_LIGHTER_PASSES.get(step, step), description)
            for step, description in pipeline.passes
            if step.name() not in self._NEEDLESS_PASSES
        ]
        pipeline.finalize()
        return [pipeline]
