"""These are the operations that our headers name. Each takes the kind of its result, and then its operands."""

from collections.abc import Callable, Iterator
from functools import partial
from math import pi
from typing import Any

from tilesim.dsl import control, convert, functions, lanewise, scalars, shuffle
from tilesim.dsl.ports import Stream
from tilesim.dsl.recorder import Mistake, Region
from tilesim.dsl.value import Value
from tilesim.kernel.cpp.lacking import unmodelled
from tilesim.kernel.cpp.llvm.model import Use
from tilesim.kernel.cpp.translation import lanes, offsets, products
from tilesim.kernel.cpp.translation.lanes import Number
from tilesim.kernel.cpp.translation.memory import Memory
from tilesim.kernel.cpp.translation.values import INTEGERS, Kind, register_of, unsigned
from tilesim.kernel.elements import MODES, Mode, accfloat, bfp16, float64, is_unsigned, mask, real_part
from tilesim.kernel.ir import UNBOUNDED, Operand, Register, Role, Shifting
from tilesim.machine.dtypes import DType, bfloat16, float32, int32, uint32
from tilesim.spec.diagnostics import Location

PRINTING = "what the kernel prints is left out, with the cycles that printing takes"

_IGNORING = "`-D TILESIM_IGNORE_CHESS_COUNTS` ignores a `chess_loop_range`, as Peano does"
_LANEWISE = "add", "subtract", "maximum", "minimum", "and", "or", "xor"
_PLAIN = (
    *(lanes.concat, lanes.window, lanes.grow, lanes.insert, lanes.repeat, lanes.reverse, lanes.transpose),
    *(lanes.stretch, lanes.swap, products.multiply_two, products.symmetric_multiply),
    *(products.multiply, products.paired_multiply, products.weighted_sum, products.sliding_multiply),
    *(products.matrix_multiply, products.block_multiply, products.to_tiles, products.from_tiles),
    *(offsets.choose, offsets.offset_multiply, products.channel_multiply),
)
_CORE_PORTS: dict[str, Role] = {
    role: role for role in ("stream_in", "stream_out", "cascade_in", "cascade_out")
}


class Operations:
    """An operand arrives as a register, as an integer if it is a constant, as text, or as LLVM's pointer."""

    def __init__(self, memory: Memory, sets_modes_in_loops: bool) -> None:
        self._memory, self._values, self._rec = memory, memory.values, memory.values.rec
        self._sets_modes_in_loops = sets_modes_in_loops
        self._modes: dict[Mode, tuple[str, Region]] = {}  # the last that was set, and where
        self.streams: dict[str, Stream] = {}
        self.unknowns: dict[Register | None, str] = {}  # values that nothing may depend on, and what each is

    def named(self, name: str) -> Callable[..., Register | None]:
        if name in _LANEWISE:
            return partial(self._lanewise, name)
        plain = {function.__name__: partial(function, self._rec) for function in _PLAIN}
        return plain.get(name) or getattr(self, f"_{name}")

    def _register(self, number: Number, dtype: DType = int32) -> Register:
        return number if isinstance(number, Register) else self._values.number(number, dtype)

    def _free(
        self, opcode: str, *inputs: Register, dtype: DType | None = None, detail: Any = None
    ) -> Register:
        """Records a step of something that the core does in one instruction."""
        kind = Kind(dtype or inputs[0].dtype, inputs[0].lanes, shuffle.is_scalar(inputs[0]))
        return self._rec.compute(opcode, inputs, kind, (), detail)

    def _filled(self, number: int, like: Register) -> Register:
        return self._rec.compute(
            "constant", (), Kind(like.dtype, like.lanes, shuffle.is_scalar(like)), (), (number,)
        )

    def _argument(self, _: Kind, number: Number) -> Register:
        """This is a number that the kernel's compiler did not know, so nothing may be folded into it."""
        return self._free("or", self._register(number), self._register(number))

    # Lane by lane

    def _lanewise(self, name: str, _: Kind, a: Register, b: Register) -> Register:
        return lanewise.binary(self._rec, name, a, b)

    def _view(self, result: Kind, source: Register) -> Register:
        return convert.view(self._rec, source, result.dtype)

    def _maxdiff(self, result: Kind, a: Register, b: Register) -> Register:
        return self._rec.compute("subtract", (self._free("maximum", a, b), b), result, ("vector",))

    def _not(self, result: Kind, source: Register) -> Register:
        return self._rec.compute("xor", (source, self._filled(-1, source)), result, ("vector",))

    def _unary(self, name: str, source: Register) -> Register:
        parts = convert.view(self._rec, source, real_part(source.dtype))
        if name == "absolute" and (source.dtype.is_complex or is_unsigned(source.dtype)):
            if source.dtype.is_complex:
                raise unmodelled("`aie::abs` of complex numbers")
            return source
        result = self._rec.compute("unary", (parts,), (parts.dtype, parts.lanes, False), ("vector",), name)
        return convert.view(self._rec, result, source.dtype)

    def _absolute(self, _: Kind, source: Register) -> Register:
        return self._unary("absolute", source)

    def _negate(self, _: Kind, source: Register) -> Register:
        return self._unary("negate", source)

    def _compare(self, result: Kind, sign: str, a: Register, b: Register) -> Register:
        if a.dtype.is_complex and a.dtype.bits == int32.bits:
            a, b = (convert.view(self._rec, side, int32) for side in (a, b))
        a, b = (lanes.picked(self._rec, [side], range(result.dtype.bits)) for side in (a, b))
        return convert.view(self._rec, lanewise.binary(self._rec, sign, a, b), result.dtype)

    def _select(self, result: Kind, bits: Number, a: Register, b: Register) -> Register:
        width = max(8, a.lanes)
        word = self._register(bits, unsigned(INTEGERS[width]))
        chosen = convert.view(self._rec, word, mask)
        a, b = (lanes.picked(self._rec, [side], range(width)) for side in (a, b))
        return lanes.picked(self._rec, [lanewise.select(self._rec, chosen, a, b)], range(result.lanes))

    def _keep(self, _: Kind, acc: Register, condition: Number) -> Register:
        return lanewise.select(self._rec, self._register(condition), acc, 0)

    # Conversions

    def _mode(self, kind: Mode) -> Any:
        """Returns the name of the mode that the core is in, or None if that depends on how it came here."""
        name, region = self._modes.get(kind, (None, None))
        return name if region in self._rec.regions[-1 if self._sets_modes_in_loops else 0 :] else None

    def _set_mode(self, _: None, kind: Mode, place: Number) -> None:
        self._modes.pop(kind, None)
        if isinstance(place, int) and 0 <= place < len(MODES[kind]):
            self._modes[kind] = MODES[kind][place], self._rec.region
        control.set_mode(
            self._rec, kind, self._modes[kind][0] if kind in self._modes else self._register(place)
        )

    def _get_mode(self, _: Kind, kind: Mode) -> Register:
        return control.get_mode(self._rec, kind)

    def _widen(self, result: Kind, source: Register, shift: Number) -> Register:
        dtype = result.dtype
        if source.dtype == bfp16:
            return convert.widen(self._rec, source, dtype)
        if source.dtype.is_float:
            return convert.view(
                self._rec, convert.widen(self._rec, source, convert.accumulator_for(source.dtype)), dtype
            )
        if source.dtype.bits < 8:
            source = convert.resize(self._rec, source, INTEGERS[8])
        fits = isinstance(
            shift, int
        ) and source.dtype.bits // source.dtype.parts + shift <= int32.bits - is_unsigned(source.dtype)
        saturation: Any = "none" if fits or shift == 0 else self._mode("saturation")
        return convert.widen(self._rec, source, dtype, shift, saturation)

    def _narrow(self, result: Kind, acc: Register, shift: Number, *modes: Any) -> Register:
        if result.dtype.is_float:
            acc, shift = convert.view(self._rec, acc, convert.accumulator_for(result.dtype)), 0
        is_exact = shift == 0 and result.dtype not in (bfloat16, bfp16)
        rounding, saturation = modes or (
            "floor" if is_exact else self._mode("rounding"),
            "none" if result.dtype.is_float else self._mode("saturation"),
        )
        return convert.narrow(self._rec, acc, result.dtype, shift, rounding, saturation)

    def to_bfloat16(self, number: Register) -> Register:
        """Peano takes even a scalar through the vector unit, so it is rounded in the core's mode."""
        if "narrow_float" not in self._rec.core.instructions:
            return scalars.convert(self._rec, number, bfloat16)
        rounding = self._mode("rounding")
        inputs = (number,) if rounding else (number, convert.get_mode(self._rec, "rounding"))
        instructions = "shuffle", "narrow_float", "shuffle"
        return self._rec.compute("narrow", inputs, Kind(bfloat16), instructions, Shifting(0, rounding))

    def _sums_as_floats(self, _: Kind, acc: Register) -> Register:
        """AIE1 sums floats in its vector registers, so they stay where they are."""
        return acc

    def _unpack(self, result: Kind, source: Register) -> Register:
        return convert.resize(self._rec, source, result.dtype)

    def _pack(self, result: Kind, source: Register) -> Register:
        return convert.pack(self._rec, source, result.dtype, self._mode("saturation"))

    def _scaled(self, number: Register, scale: Register) -> Register:
        """Returns a float32 times a power of two, which a conversion takes as a shift."""
        if not shuffle.is_scalar(number):
            scale = self._rec.compute(
                "gather",
                (scale, self._filled(0, convert.view(self._rec, number, int32))),
                (float32, number.lanes, False),
                (),
            )
        return self._free("multiply", number, scale)

    def _to_fixed(self, result: Kind, source: Register, scale: Register) -> Register:
        """A bfloat16 is floored into 32 bits, and keeps the lowest of those. A float32 is rounded and saturated."""
        is_short, rec = source.dtype == bfloat16, self._rec
        scaled = self._scaled(self._free("convert", source, dtype=float32) if is_short else source, scale)
        whole = self._free("unary", scaled, detail="floor" if is_short else "round_even")
        if not is_short:
            return rec.compute(
                "convert", (whole,), result, (self._scalar_conversion() if result.scalar else "convert",)
            )
        words = rec.compute("convert", (whole,), result._replace(dtype=int32), ("narrow_float",))
        return convert.resize(rec, words, result.dtype)

    def _to_float(self, _: Kind, source: Register, scale: Register) -> Register:
        rec = self._rec
        is_short = source.dtype.bits in (8, 16) and "widen_float" in rec.core.instructions
        exact = convert.to_float(rec, source) if is_short else convert.cast(rec, source, float32)
        return convert.view(rec, self._scaled(exact, scale), accfloat)

    def _scalar_to_float(self, _: Kind, number: Number, scale: Register) -> Register:
        kinds = (self._scalar_conversion(),)
        return self._scaled(
            self._rec.compute("convert", (self._register(number),), (float32, 1, True), kinds), scale
        )

    def _scalar_conversion(self) -> str:
        """The API converts a scalar without the routine that a cast in C calls."""
        return "fixed_convert" if "fixed_convert" in self._rec.core.instructions else "float_convert"

    def _function(self, result: Kind, name: str, source: Register) -> Register:
        return functions.function(self._rec, name, source, result.dtype)

    def _timed_function(self, result: Kind, name: str, source: Register, timing: Register) -> Register:
        """Returns the function's exact value, at the time when `timing` is ready."""
        self._rec.notes[
            f"a vector's `{name}` is rounded from its exact value here; the API's own is an approximation"
        ] = None
        exact = self._free("unary", source, detail=name)
        never = self._rec.compute("constant", (), Kind(int32), (), (0,))
        return self._rec.compute("select", (never, timing, exact), result, ())

    def _sincos(self, result: Kind, phase: Number) -> Register:
        """The phase is in units of pi / 2**31, of which the upper 20 bits count. The result is in Q.15."""
        self._rec.notes[
            "`sincos` is rounded from its exact value here; the chip's own comes from a table"
        ] = None
        upper = self._free("and", self._register(phase), self._values.number(-(2**12)))
        angle = self._free("convert", upper, dtype=float64)
        angle = self._free(
            "multiply", angle, convert.constant(self._rec, pi / 2**31, float64, 1, scalar=True)
        )
        one, parts = convert.constant(self._rec, 2**15, float64, 1, scalar=True), []
        for name in "cos", "sin":
            scaled = self._free("multiply", self._free("unary", angle, detail=name), one)
            word = self._free("convert", self._free("unary", scaled, detail="round_even"), dtype=int32)
            parts.append(self._free("minimum", word, self._values.number(2**15 - 1)))
        low = self._free("and", parts[0], self._values.number(2**16 - 1))
        high = self._free("shift_left", parts[1], self._values.number(16))
        both = self._rec.compute("or", (low, high), Kind(int32), ("float_sqrt",))
        return convert.view(self._rec, both, result.dtype)

    # Memory and ports

    def _lookup(self, result: Kind, table: Use, keys: Register, shift: int, size: int, run: int) -> Register:
        """The table repeats each `run` of entries, and the load unit steps over the copies."""
        index = self._free("shift_right", keys, self._values.number(shift)) if shift else keys
        if run:
            index = self._free("add", index, self._free("and", index, self._filled(-run, index)))
        entries = self._memory.lookup(table, index, result, size)
        return (
            entries
            if size == result.dtype.bytes
            else self._free("and", entries, self._filled(256**size - 1, entries))
        )

    def _at_end(self, result: Kind, *numbers: Number) -> Register:
        count, last, at_last, otherwise, offset = map(self._register, numbers)
        has_ended = self._free("compare", count, last, detail="==")
        return self._free("select", has_ended, at_last, self._free("add", otherwise, offset))

    def _load_blocks(self, result: Kind, source: Use) -> Register:
        return self._memory.load_blocks(source, result)

    def _store_blocks(self, _: None, target: Use, blocks: Register) -> None:
        self._memory.store_blocks(target, blocks)

    def _wrap(self, _: Kind, place: Number, length: Number) -> Register:
        if isinstance(place, int) and isinstance(length, int):
            return self._values.number(place % length)
        start, size = (convert.view(self._rec, self._register(each), int32) for each in (place, length))
        maker = self._rec.producer.get(start)
        if maker and maker.opcode == "index" and isinstance(length, int):
            low, high = maker.detail.extremes
            if low >= 0 and high < length:
                return start
        return self._free("remainder", self._free("add", self._free("remainder", start, size), size), size)

    def _stream(self, port: str | Use, dtype: DType, number: Number) -> Stream:
        """An intrinsic names a stream by its role, and by its number among the kernel's streams of that role."""
        if isinstance(port, str):
            place, role = lanes.constant(number, "a stream's number"), _CORE_PORTS[port]
            given = [each for each in self._memory.given.values() if each.role == role]
            if place < 0 or 0 < len(given) <= place:
                raise Mistake("kernel-port", f"the kernel has no {port.replace('_', ' ')}put {place}")
            declared = given[place] if given else Operand(f"{port}{place or ''}", role, dtype, 0, 0)
        elif len(regions := self._memory.origins.of(port)) == 1:
            declared = self._memory.given[next(iter(regions))]
        else:
            raise unmodelled("a stream that is chosen at run time")
        if declared.in_memory:
            raise Mistake("kernel-port", f"`{declared.name}` is a buffer, and is used as a stream")
        return self.streams.setdefault(declared.name, Stream(self._rec, declared))

    def _get(self, result: Kind, port: str | Use, number: Number = 0) -> Register:
        stream = self._stream(port, result.dtype, number)
        count = result.lanes * result.dtype.bits // stream.dtype.bits
        data = register_of(stream.get(None if result.scalar and count == 1 else count))
        return self._as_kind(data, result)

    def _put(self, _: None, port: str | Use, value: Number, number: Number = 0) -> None:
        data = self._register(value)
        stream = self._stream(port, data.dtype, number)
        count = data.bits // stream.dtype.bits
        kind = Kind(stream.dtype, count, shuffle.is_scalar(data) and count == 1)
        stream.put(Value(self._rec, self._as_kind(data, kind)))

    def _as_kind(self, data: Register, kind: Kind) -> Register:
        """A word of a stream may hold several elements."""
        if shuffle.is_scalar(data) == kind.scalar:
            return convert.view(self._rec, data, kind.dtype)
        return self._rec.compute("view", (data,), kind, ())

    # Checks and events

    def _event(self, _: None, number: int) -> None:
        control.event(self._rec, number)

    def _print(self, _: None) -> None:
        self._rec.notes[PRINTING] = None

    def _unknown(self, result: Kind, what: str) -> Register:
        register = self._rec.register(*result)
        self.unknowns[register] = what
        self._rec.record("undefined", register, ())
        return register

    def _lacking(self, _: object, what: str) -> None:
        raise unmodelled(what)

    def _assert(self, _: None, holds: Number, condition: str) -> None:
        code, message = "kernel-assertion", f"the assertion `{condition}` fails"
        self.require(holds, code, message)

    def require(self, holds: Number, code: str, message: str, shown: Number | None = None) -> None:
        """What is sure to fail is reported now, and anything else when it runs."""
        if holds == 0 and not self._rec.region.conditional:
            raise Mistake(code, message if shown is None else message.format(shown))
        if isinstance(holds, Register) or not holds:
            control.check(
                self._rec,
                self._register(holds),
                code,
                message,
                None if shown is None else self._register(shown),
            )

    def _passes(self, _: None, made: Number, least: int, most: int, line: int) -> None:
        self._rec.location = Location(self._rec.here().file, line)
        for sign, bound, word in self._bounds(least, most):
            if isinstance(made, int):
                holds: Number = int(made >= bound if sign == ">=" else made <= bound)
            else:
                holds = scalars.binary(self._rec, sign, made, self._register(bound, uint32))
            message = f"this loop makes {{}} passes, but its hint promises at {word} {bound}; {_IGNORING}"
            self.require(holds, "kernel-loop-hint", message, made)

    @staticmethod
    def _bounds(least: int, most: int) -> Iterator[tuple[str, int, str]]:
        if least:
            yield ">=", least, "least"
        if most < UNBOUNDED:
            yield "<=", most, "most"
