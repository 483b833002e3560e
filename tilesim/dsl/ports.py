"""Values enter and leave registers through buffers in data memory, streams and the cascade."""

from dataclasses import replace
from math import gcd
from numbers import Integral

from tilesim.dsl import convert, lanewise
from tilesim.dsl.recorder import Mistake, Recorder, misplaced, mistyped
from tilesim.dsl.shuffle import describe, is_scalar
from tilesim.dsl.value import Index, Value, affine_of, operand
from tilesim.kernel.ir import REGION_ALIGNMENT, UNBOUNDED, Access, Affine, Operand, Register
from tilesim.machine.dtypes import DType, int32
from tilesim.spec.diagnostics import Refused


class _Named:
    def __init__(self, recorder: Recorder, declared: Operand) -> None:
        self._recorder, self._operand = recorder, declared

    @property
    def name(self) -> str:
        return self._operand.name

    @property
    def dtype(self) -> DType:
        return self._operand.dtype

    def _fitted(self, value: Value | complex) -> Register:
        """Returns `value` in this operand's type. As in C, a scalar integer is cut to fit."""
        register = operand(value)
        if not isinstance(register, Register):
            return convert.constant(self._recorder, register, self.dtype, 1, scalar=True)
        if is_scalar(register):
            return convert.resize(self._recorder, register, self.dtype)
        if register.dtype != self.dtype:
            hint = "; `narrow` it first" if register.file == "accumulator" else ""
            raise mistyped(f"`{self.name}` takes {self.dtype}, not {describe(register)}{hint}")
        return register


class Buffer(_Named):
    """A buffer is a region of data memory. Indices count elements."""

    @property
    def size(self) -> int:
        return self._operand.size

    def load(self, index: Index, lanes: int, *, aligned: bool = True) -> Value:
        """Loads a vector. With `aligned=False` it may start anywhere, at the cost of more loads and a shift."""
        if not isinstance(lanes, Integral):
            raise mistyped(f"the number of lanes is a Python integer, not {lanes!r}")
        return self._load(index, self._recorder.register(self.dtype, int(lanes)), aligned)

    def store(self, index: Index, value: Value, *, aligned: bool = True) -> None:
        """With `aligned=False` a vector may start and end anywhere, at the cost of a read-modify-write."""
        if self._operand.role in ("in", "constant"):
            raise Mistake("kernel-port", f"`{self.name}` is read-only; work in `k.scratch(...)`")
        register = self._fitted(value)
        access, indices = self._access(index, register, aligned, whole=True)
        self._recorder.record("store", None, (register, *indices), access=access)

    def __getitem__(self, index: Index) -> Value:
        """Loads one element, as a scalar."""
        return self._load(index, self._recorder.register(self.dtype, 1, scalar=True), True)

    def __setitem__(self, index: Index, value: Value | complex) -> None:
        self.store(index, Value(self._recorder, self._fitted(value)))

    def __iter__(self) -> None:
        raise misplaced(f"loop over `k.loop({self.size})` and index `{self.name}`")

    def lookup(self, indices: Value) -> Value:
        """Loads the element at each of a vector of indices."""
        lanes = operand(indices)
        if not isinstance(lanes, Register) or lanes.file != "vector" or not _counts(lanes):
            raise mistyped(f"`lookup` takes a vector of integers, not {indices!r}")
        result = self._recorder.register(self.dtype, lanes.lanes)
        access = Access(self.name, self.dtype.bytes, scale=self.dtype.bytes)
        self._recorder.record("lookup", result, (lanes,), access=access)
        return Value(self._recorder, result)

    def _load(self, index: Index, result: Register, aligned: bool) -> Value:
        access, indices = self._access(index, result, aligned, whole=False)
        self._recorder.record("load", result, indices, access=access)
        return Value(self._recorder, result)

    def _access(
        self, index: Index, data: Register, aligned: bool, whole: bool
    ) -> tuple[Access, tuple[Register, ...]]:
        nbytes = data.bits // 8
        aligned &= self._recorder.on_core and not is_scalar(data)
        alignment = self._alignment(data, whole) if aligned else self.dtype.bytes
        position = affine_of(index)
        if position is None:
            register = operand(index)
            if not (isinstance(register, Register) and is_scalar(register) and _counts(register)):
                raise mistyped(f"an index is an integer or an integer scalar, not {index!r}")
            access = Access(self.name, nbytes, alignment=alignment, scale=self.dtype.bytes)
            return access, lanewise.words(self._recorder, register)
        self._recorder.check_counters(position)
        self._check_bounds(position, data.lanes)
        address = position.times(self.dtype.bytes)
        if not address.is_multiple_of(alignment):
            raise Mistake(
                "kernel-alignment",
                f"a vector of `{self.name}` starts at a multiple of {alignment // self.dtype.bytes} elements "
                f"({alignment} bytes), and this one doesn't always; move it, or pass `aligned=False`",
            )
        return Access(self.name, nbytes, address, gcd(address.stride, address.constant, REGION_ALIGNMENT)), ()

    def _alignment(self, data: Register, whole: bool) -> int:
        core = self._recorder.core
        if whole and data.bits % (least := 8 * core.alignment(1)):
            raise Mistake(
                "kernel-alignment",
                f"a store writes multiples of {least} bits, not {describe(data)}; pass `aligned=False`",
            )
        return core.alignment(data.bits // 8)

    def _check_bounds(self, position: Affine, lanes: int) -> None:
        """A loop with a run-time count is checked here in its first pass, and in the others as it runs."""
        known = tuple(term for term in position.terms if term[0].trips < UNBOUNDED)
        low, high = position._replace(terms=known).extremes
        size, padded = self.dtype.bytes, self._recorder.on_core  # elsewhere, what follows is somebody else's
        last = self._operand.last_start(lanes * size) // size if padded else self.size - lanes
        if low < 0 or high > last:
            reached = low if low < 0 else high + lanes - 1
            raise Mistake(
                "kernel-bounds", f"`{self.name}` has {self.size:,} elements, but this reaches [{reached}]"
            )


def _counts(register: Register) -> bool:
    return not (register.dtype.is_float or register.dtype.is_complex)


class Stream(_Named):
    """This is a core's stream port or an end of the cascade. Its size per call is whatever the kernel moves."""

    def get(self, lanes: int | None = None) -> Value:
        """Takes the next `lanes` elements as a vector or an accumulator; without `lanes`, one as a scalar."""
        result = self._recorder.register(self.dtype, 1 if lanes is None else lanes, scalar=lanes is None)
        self._recorder.record("get", result, (), access=self._move(result, "_in"))
        return Value(self._recorder, result)

    def put(self, value: Value | complex) -> None:
        register = self._fitted(value)
        self._recorder.record("put", None, (register,), access=self._move(register, "_out"))

    def _move(self, data: Register, direction: str) -> Access:
        core, region, declared = self._recorder.core, self._recorder.region, self._operand
        if not declared.role.endswith(direction):
            raise Mistake("kernel-port", f"`{self.name}` is a {declared.role} port, and runs the other way")
        if region.conditional:
            message = (
                f"`{self.name}` must move as much in every call, so it cannot be used under a branch, "
                "or in a loop whose passes depend on the data"
            )
            raise Mistake("kernel-unsupported", message, Refused)
        is_cascade = declared.role.startswith("cascade")
        if is_cascade and is_scalar(data):
            raise mistyped("the cascade carries vectors and accumulators, not scalars")
        if not is_cascade and data.bits % int32.bits:
            raise mistyped(f"a stream moves whole words of {int32.bits} bits, not {describe(data)}")
        nbytes = -(-data.bits // core.cascade_bits) * core.cascade_bytes if is_cascade else data.bits // 8
        self._operand = replace(
            declared,
            wide_lanes=is_cascade and core.cascade_bytes > core.cascade_bits // 8,
            size=declared.size + data.lanes * region.runs,
            nbytes=declared.nbytes + nbytes * region.runs,
        )
        return Access(self.name, nbytes)


def declaration_of(port: _Named) -> Operand:
    """A stream's operand has the size of all that has moved so far."""
    return port._operand
