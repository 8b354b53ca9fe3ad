"""numba, set up to compile in half its usual time, and with a cache that can be trusted."""

import gc
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.runtime import rtsys
from numba.core.typed_passes import NativeLowering

from gmmstudio.support.first_compile import cache_missed

REGISTER_DOUBLES = 8 if "+avx512f" in get_host_cpu_features() else 4
_KERNEL = Path(__file__).parents[1] / "mixture" / "kernel"
# The engine has no array expressions or closures, and each of its variables keeps one type.
_NEEDLESS_FOR_KERNEL = "NopythonRewrites", "InlineClosureLikes", "ReconstructSSA"


def for_python(function: Callable[..., Any]) -> Any:
    dispatcher = _dispatcher(function, nogil=True)
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        dispatcher._cache = _PackageCache(function)
    return dispatcher


def for_linking(function: Callable[..., Any], *, allocates: bool) -> Any:
    dispatcher = _dispatcher(function, no_cpython_wrapper=True, _nrt=allocates)
    for_types = dispatcher.get_call_template
    # Otherwise numba compiles it again for each constant that it is called with.
    dispatcher.get_call_template = lambda arguments, keywords: for_types(
        tuple(map(types.unliteral, arguments)), keywords
    )
    return dispatcher


def _dispatcher(function: Callable[..., Any], **options: bool) -> Any:
    return numba.njit(
        function,
        # Not fastmath=True, which assumes that NaN and infinity never occur.
        fastmath={"reassoc", "contract", "arcp", "nsz"},
        error_model="numpy",
        no_cfunc_wrapper=True,
        pipeline_class=_Compiler,
        **options,
    )


def _in_kernel(module: str) -> bool:
    return module.startswith("gmmstudio.mixture.kernel.")


class _Compiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        kind = _LinkedLibrary if self.state.flags.no_cpython_wrapper else _Library
        self.state.library = kind(self.state.targetctx.codegen(), function.__module__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # the search for cycles among the instructions would take a tenth of the time
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        skipped = _NEEDLESS_FOR_KERNEL if _in_kernel(self.state.func_id.modname) else ()
        pipeline.passes = [
            (_LeanLowering if step is NativeLowering else step, title)
            for step, title in pipeline.passes
            if step.__name__ not in skipped
        ]
        pipeline.finalize()
        return [pipeline]


class _LeanLower(Lower):  # type: ignore[misc]
    """Writes loops and array entries in a quarter of the instructions, for LLVM to work through."""

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        builder, zero, one = self.builder, cgutils.intp_t(0), cgutils.intp_t(1)
        source = self.typeof(expression.value.name) if "iter" in expression.op else None
        if (expression.op, source) == ("getiter", types.range_state64_type):
            start, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expression.value.name))
            sign = builder.select(builder.icmp_signed(">", step, zero), one, builder.neg(one))
            span = builder.add(builder.sub(stop, start), builder.sub(step, sign))
            value = cgutils.alloca_once_value(builder, start)
            count = cgutils.alloca_once_value(builder, builder.sdiv(span, step))
            return cgutils.make_anonymous_struct(builder, [value, stop, step, count])
        if (expression.op, source) == ("iternext", types.range_iter64_type):
            state = cgutils.unpack_tuple(builder, self.loadvar(expression.value.name))
            value, step, count = builder.load(state[0]), state[2], builder.load(state[3])
            builder.store(builder.add(value, step, flags=["nsw"]), state[0])
            builder.store(builder.sub(count, one, flags=["nsw"]), state[3])
            is_valid = builder.icmp_signed(">", count, zero)
            return cgutils.make_anonymous_struct(builder, [value, is_valid])
        return super().lower_expr(kind, expression)

    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_getitem(kind, expression, array, index, call)
        return self.context.cast(self.builder, self.builder.load(address), call.args[0].dtype, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> None:
        if (address := self._address(array, index)) is None:
            super().lower_setitem(array, index, value, call)
        else:
            self.builder.store(self._cast_var(value, call.args[0].dtype), address)

    def delvar(self, name: str) -> None:
        model = self.context.data_model_manager[self.typeof(name)]
        if self.context.enable_nrt and model.contains_nrt_meminfo():
            super().delvar(name)

    def _address(self, array: Any, index: Any) -> Any:
        """The address of one number in a contiguous array, or None for any other indexing."""
        kind, builder = self.typeof(array.name), self.builder
        if not (isinstance(kind, types.Array) and kind.layout == "C" and kind.aligned):
            return None
        whole = self.typeof(index.name)
        several = isinstance(whole, types.BaseTuple)
        axes = [types.unliteral(axis) for axis in (whole if several else [whole])]
        if axes != [types.intp] * kind.ndim or not isinstance(kind.dtype, types.Number):
            return None
        model, fields = self.context.data_model_manager[kind], self.loadvar(array.name)
        positions = self.loadvar(index.name)
        offset = cgutils.intp_t(0)
        for axis in range(kind.ndim):
            size = builder.extract_value(fields, [model.get_field_position("shape"), axis])
            position = builder.extract_value(positions, axis) if several else positions
            if not _in_kernel(self.fndesc.modname):  # where no index counts from the end
                from_end = builder.icmp_signed("<", position, cgutils.intp_t(0))
                position = builder.select(from_end, builder.add(position, size), position)
            offset = builder.add(builder.mul(offset, size), position)
        return builder.gep(model.get(builder, fields, "data"), [offset])


@register_pass(mutates_CFG=True, analysis_only=False)
class _LeanLowering(NativeLowering):  # type: ignore[misc]
    _name = "lean_lowering"
    lowering_class = _LeanLower


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """Optimized once, with all that it calls. numba does it three times at each level of calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "internal"
        options = llvm.create_pipeline_tuning_options(3)
        options.loop_vectorization, options.slp_vectorization = True, False
        # The engine's long loops are unrolled by hand, and its short ones would only grow.
        options.loop_unrolling = options.loop_interleaving = not _in_kernel(self.name)
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """Nothing links to it, so the cache need hold, and a run parse, only its names."""
        names = (each.name for each in self.get_defined_functions())
        return llvm.parse_assembly("\n".join(f'@"{name}" = global i8 0' for name in names))


class _LinkedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """It becomes machine code only as a part of its callers, and so needs no environment."""

    _optimize_functions = _Library._optimize_functions
    codegen = property(lambda self: self)

    def set_env(self, *_: object) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Whatever is damaged counts as absent, so it is compiled and written again."""

    def save(self, key: object, data: object) -> None:
        code = self._dump(data)
        super().save(key, (self._seal(key, code), code))

    def load(self, key: object) -> object:
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            seal, code = super().load(key) or (None, b"")
            if seal == self._seal(key, code):
                return pickle.loads(code)
        return None

    def _load_index(self) -> object:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _seal(self, key: object, code: bytes) -> object:
        """LLVM aborts on damaged code, and after a failed write the index names older code."""
        return key, self._version, self._source_stamp, crc32(code)


class _PackageCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: object, target_context: object) -> object:
        """numba would first load all that compiling needs, which is half of a short run's time."""
        rtsys.initialize(target_context)
        if (loaded := self._load_overload(signature, target_context)) is None:
            cache_missed()
        return loaded

    def save_overload(self, signature: object, data: object) -> None:
        with suppress(OSError):  # such as a full disk, which only means compiling again next time
            self._save_overload(signature, data)

    def _index_key(self, signature: object, codegen: object) -> tuple[object, ...]:
        """numba's key lacks the vector width, and misses edits to a callee in another file."""
        callees = _checksum(_KERNEL, "*.py" if _in_kernel(self._py_func.__module__) else "simd.py")
        return (*super()._index_key(signature, codegen), REGISTER_DOUBLES, callees)


@cache
def _checksum(folder: Path, pattern: str) -> int:
    return crc32(b"".join(path.read_bytes() for path in sorted(folder.glob(pattern))))
