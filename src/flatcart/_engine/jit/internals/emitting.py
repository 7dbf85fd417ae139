"""Writing LLVM's instructions by hand."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils

from flatcart._engine.jit.internals.libraries import DOOR, LinkOnlyLibrary

BYTE, INT32, INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
POINTER = cgutils.voidptr_t
_DOORS: dict[str, LinkOnlyLibrary] = {}


def export_symbol(name: str, value: object) -> None:
    """Let machine code, cached or not, refer to a Python object that is never freed."""
    binding.add_symbol(name, id(value))


class Emitter:
    """Writes LLVM instructions: the plain ones by `builder`, and those on memory by its methods.

    A *place* is a pointer or an integer address.
    """

    def __init__(self, context: Any, builder: Any) -> None:
        self._context, self.builder = context, builder

    @classmethod
    def of_unboxing(cls, unboxing: Any) -> "Emitter":
        return cls(unboxing.context, unboxing.builder)

    def stored_type(self, kind: Any) -> Any:
        return self._context.get_data_type(kind)

    def value_type(self, kind: Any) -> Any:
        return self._context.get_value_type(kind)

    def size_of(self, kind: Any) -> int:
        return self._context.get_abi_sizeof(self.stored_type(kind))

    def convert(self, value: Any, kind: Any, wanted: Any) -> Any:
        return self._context.cast(self.builder, value, kind, wanted)

    def pointer(self, place: Any, element: Any = BYTE) -> Any:
        cast = self.builder.inttoptr if place.type == INT64 else self.builder.bitcast
        return cast(place, element.as_pointer())

    def advance(self, place: Any, index: Any, element: Any = BYTE) -> Any:
        index = INT64(index) if isinstance(index, int) else index
        return self.builder.gep(self.pointer(place, element), [index], inbounds=True)

    def field(self, place: Any, layout: Any, position: int) -> Any:
        return cgutils.gep_inbounds(self.builder, self.pointer(place, layout), 0, position)

    def load(self, place: Any, element: Any, align: int | None = None) -> Any:
        return self.builder.load(self.pointer(place, element), align=align)

    def store(self, place: Any, value: Any, align: int | None = None) -> None:
        self.builder.store(value, self.pointer(place, value.type), align=align)

    def load_item(self, pointer: Any, kind: Any) -> Any:
        return self._context.unpack_value(self.builder, kind, pointer)

    def store_item(self, pointer: Any, kind: Any, value: Any) -> None:
        self._context.pack_value(self.builder, kind, value, pointer)

    def on_stack(self, element: Any, count: int | None = None, align: int | None = None) -> Any:
        memory = cgutils.alloca_once(self.builder, element, size=count)
        memory.align = align
        return self.pointer(memory)

    def clear_bytes(self, place: Any, count: Any) -> None:
        cgutils.memset(self.builder, self.pointer(place), count, 0)

    def move_bytes(self, target: Any, source: Any, count: Any) -> None:
        cgutils.raw_memmove(self.builder, self.pointer(target), self.pointer(source), count, 1)

    def members(self, aggregate: Any) -> list[Any]:
        return cgutils.unpack_tuple(self.builder, aggregate)

    def aggregate(self, kind: Any, members: Sequence[Any]) -> Any:
        return cgutils.make_anonymous_struct(self.builder, members, self.value_type(kind))

    def text(self, text: str) -> Any:
        return self._context.insert_const_string(self.builder.module, text)

    def constant(self, content: bytes) -> Any:
        return self._context.insert_const_bytes(self.builder.module, content)

    def symbol(self, name: str) -> Any:
        module = self.builder.module
        return module.globals.get(name) or ir.GlobalVariable(module, BYTE, name)

    def call(self, name: str, result: Any, *operands: Any) -> Any:
        """Call a function of LLVM's or Python's own."""
        kind = ir.FunctionType(result, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, operands)

    def call_door(self, name: str, write: Callable[..., None], *operands: Any) -> None:
        """Call a function that returns nothing. `write` fills it, once a process for each name."""
        name = f"{DOOR}.{name}"
        if name not in _DOORS:
            library = LinkOnlyLibrary(self._context.codegen(), name)
            module = library.create_ir_module(name)
            kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
            function = ir.Function(module, kind, name)
            function.attributes.add("noinline")
            builder = ir.IRBuilder(function.append_basic_block())
            with self._context.push_code_library(library):
                write(Emitter(self._context, builder), *function.args)
            library.add_ir_module(module)
            _DOORS[name] = library
        _DOORS[name].link_into_caller(self._context)
        self.call(name, ir.VoidType(), *operands)

    def raise_if(self, condition: Any, error: type[Exception], message: str) -> None:
        with self.builder.if_then(condition, likely=False):
            self._context.call_conv.return_user_exc(self.builder, error, (message,))

    def set_type_error(self, message: Any) -> None:
        self._context.get_python_api(self.builder).err_set_string("PyExc_TypeError", message)

    def has_python_error(self) -> Any:
        return self._context.get_python_api(self.builder).c_api_error()


def lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `emit(emitter, *values)` into the function that Numba asks of an intrinsic."""
    return lambda context, builder, _, values: emit(Emitter(context, builder), *values)
