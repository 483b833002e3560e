"""This module lets numba compile generated source whose values are LLVM vectors. Only a cold cache imports this."""

from inspect import Parameter, Signature
from typing import Any

from llvmlite import binding
from numba import cfunc, types
from numba.extending import intrinsic, models, register_model

from tilesim.kernel.vector.lanes import Emitter
from tilesim.kernel.vector.products import Multiplier
from tilesim.kernel.vector.registers import LONG, Kind, Lanes
from tilesim.native.cache import host_machine

_RETURNS_A_NUMBER = ("number", "worst", "zeros", "stack", "address")


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        super().__init__(name=f"{kind.dtype}x{kind.lanes}x{kind.dtype.precision}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.kind.llvm)


def operation(
    opcode: str, arity: int, result: tuple[str, int, int | None] | None, detail: Any, batch: int = 0
) -> Any:
    """Returns a function for generated source to call. `result` is a type's name, its lanes and its precision.

    A `batch` of multiplies takes the inputs of each in turn, and returns a tuple.
    """
    kind = Kind.named(*result) if result else None
    returns = _Vector(kind) if kind else types.int64 if opcode in _RETURNS_A_NUMBER else types.none
    returns = types.UniTuple(returns, batch) if batch else returns

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        inputs = [
            Lanes(value, typed.kind.dtype) if isinstance(typed, _Vector) else value
            for value, typed in zip(values, signature.args, strict=True)
        ]
        if opcode == "guard":
            return _guard(context, builder, detail, *values)
        if opcode == "address":
            (frame, memory, offset, status), (word, last, alignment) = values, detail
            _guard(context, builder, word, frame, offset, LONG(0), LONG(last), LONG(alignment), status)
            return builder.add(memory, offset)
        if batch and kind:
            return context.make_tuple(builder, returns, Multiplier(builder, kind, detail).sums(inputs, batch))
        return Emitter(builder, kind, detail).emit(opcode, inputs) or context.get_dummy_value()

    def typer(context: Any, *arguments: Any) -> Any:
        return returns(*arguments), generate

    # numba packs `*arguments` into a tuple, which is slow to compile, so it is shown plain parameters.
    parameters = [Parameter(f"p{place}", Parameter.POSITIONAL_OR_KEYWORD) for place in range(1 + arity)]
    typer.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return intrinsic(typer)


def _guard(context: Any, b: Any, word: int, frame: Any, *numbers: Any) -> Any:
    """Returns `status` from the kernel, with the value in a word of its frame, unless the value is in range.

    The same test in Python would cost numba several blocks.
    """
    value, low, high, multiple, status = numbers
    outside = b.or_(b.icmp_signed("<", value, low), b.icmp_signed(">", value, high))
    with b.if_then(b.or_(outside, b.icmp_signed("!=", b.srem(value, multiple), LONG(0))), likely=False):
        b.store(value, b.gep(frame, [LONG(word)]))
        context.call_conv.return_value(b, status)
    return context.get_dummy_value()


def compile_source(source: str, file: str, symbol: str) -> bytes:
    """Returns the `kernel` function of `source` as an object file, in which it is called `symbol`."""
    namespace: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, file, "exec"), namespace)
    function = cfunc(types.int64(types.CPointer(types.int64)), error_model="numpy", no_rewrites=True)(
        namespace["kernel"]
    )
    module = binding.parse_assembly(function.inspect_llvm())
    module.get_function(function.native_name).name = symbol
    return host_machine().emit_object(module)  # type: ignore[no-any-return]
