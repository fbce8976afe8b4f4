"""numba's compiler, arranged to do each piece of work once.

Left alone, numba optimises every function together with all that it calls, and makes machine code
of the lot. A helper that lies five calls deep is then compiled five times. Here a helper is only
translated, and is optimised inside the kernels that use it. A kernel copies a small kernel that it
calls, so that the call can be merged, and reaches a large one by its symbol.

Only purex's own functions are compiled in this way. A plugin's take numba's usual path.
"""

from __future__ import annotations

from types import FunctionType
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from purex.native import symbols

# These passes of numba serve what purex's kernels lack: inner functions, arithmetic on whole
# arrays, `with` blocks, branches on types, literals, and numba's own inlining. The last two only
# check and report.
_NEEDLESS_PASSES = {
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "nopython_rewrites",
    "with_lifting",
    "rewrite_semantic_constants",
    "dead_branch_prune",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "inline_inlinables",
    "inline_overloads",
    "nopython_supported_feature_validation",
    "annotate_types",
}


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """The code of one function, and of what it copies."""

    def add_linking_library(self, library: Any) -> None:
        if not symbols.is_called_by_symbol(library):
            super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        """Leave the functions as they are, since the whole module is optimised later."""
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_Library):
    """The code of a helper, which is never run on its own."""

    def _optimize_final_module(self) -> None:
        """Leave the optimising to the kernels that copy this code."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
    """The code of a kernel."""

    def _optimize_final_module(self) -> None:
        # numba would run another pass first, to prune the counting of references. Kernels omit it.
        passes, builder = self._codegen._module_pass_manager(opt=2, loop_vectorize=False)
        passes.run(self._final_module, builder)


class _Pipeline(Compiler):  # type: ignore[misc]
    """numba's own passes, writing to a library of this module."""

    library_class: type[_Library]

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (step, title) for step, title in pipeline.passes if step.name() not in _NEEDLESS_PASSES
        ]
        return [pipeline]

    def _compile_bytecode(self) -> Any:
        state = self.state
        # numba numbers its symbols in the order of compiling. Ours hold a digest already, and
        # must be the same in every process.
        state.func_id.unique_id = 0
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super()._compile_bytecode()


class KernelPipeline(_Pipeline):
    """Compiles a kernel."""

    library_class = _KernelLibrary


class _HelperPipeline(_Pipeline):
    """Translates a helper, without making machine code."""

    library_class = _HelperLibrary

    def _compile_bytecode(self) -> Any:
        self.state.flags.no_compile = True
        compiled = super()._compile_bytecode()
        # numba files a function's code under its entry point, and a helper has none.
        key = object()
        self.state.targetctx.insert_user_function(key, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=key)


class Dispatcher(CPUDispatcher):  # type: ignore[misc]
    """A numba function that is compiled once for each type of argument, and not for each value."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Type a call from other compiled code."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


class Helper(Dispatcher):
    """A function that only compiled code can call, and that is merged into its callers."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        no_wrappers = {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        super().__init__(function, {}, options | no_wrappers, _HelperPipeline)

    def add_overload(self, compiled: Any) -> None:
        """Keep the code for compiled callers. Python gets no way in."""
        self.overloads[tuple(compiled.signature.args)] = compiled
