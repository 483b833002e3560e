"""This module has the regions that a kernel's pointers point into, and its loads and stores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from tilesim.dsl import control, convert, scalars
from tilesim.dsl.recorder import Mistake, Recorder
from tilesim.kernel.cpp.lacking import unmodelled
from tilesim.kernel.cpp.llvm.debug import Debug
from tilesim.kernel.cpp.llvm.flow import Flow
from tilesim.kernel.cpp.llvm.model import WORD, Function, Type, Use
from tilesim.kernel.cpp.llvm.origins import Origins
from tilesim.kernel.cpp.llvm.reader import Module
from tilesim.kernel.cpp.translation.values import Held, Kind, Linear, Slot, Values, kind_of, unsigned
from tilesim.kernel.elements import bfp16, stored_bytes
from tilesim.kernel.ir import Access, Affine, Operand, Register, Role
from tilesim.machine.dtypes import DTYPES, int8, uint8, uint32

SPACING = 2**22  # between the made-up addresses of regions
_MOST_HELD = 32  # elements of a local array that a compiler would try to keep in registers
_MOST_UNROLLED = 8  # pieces of a copy that are moved with no loop


def _odd_pieces(of: Type) -> list[tuple[int, Type]]:
    """An integer of 3, 5, 6 or 7 bytes is moved in pieces, each at its offset. Any other type has none."""
    count = of.bits // 8 if of.kind == "int" and of.bits in (24, 40, 48, 56) else 0
    return [(count & -2 * size, Type("int", 8 * size)) for size in (4, 2, 1) if count & size]


class Memory:
    """A region has LLVM's name for it: a parameter's, a global's or an `alloca`'s."""

    def __init__(
        self, rec: Recorder, module: Module, function: Function, flow: Flow, given: Sequence[Operand]
    ) -> None:
        self._rec, self._module, self._flow = rec, module, flow
        self.debug = Debug(module.text)
        self.values = Values(rec, self.address)
        self.origins = Origins(module, flow, function.parameters)
        self.given = dict(zip(function.parameters, given, strict=True))
        self._own: dict[str, Operand] = {}
        self._addresses: dict[str, int] = {}
        self._written: set[str] = set()
        self.values.named |= {name: Linear.of(self.address(name)) for name in self.given}
        self._names = {
            name: self.debug[v].get("name") for name, v, is_address in function.variables if is_address
        }
        self._restricted = {
            region
            for name, variable, _ in function.variables
            if "DW_TAG_restrict_type" in self.debug.bare(self.debug[variable].get("type"))[1]
            for region in self.origins.of(Use(WORD, name))
        }

    def operands(self) -> Iterator[Operand]:
        """Yields the operands that were given, and then the kernel's own data."""
        for region, operand in (self.given | self._own).items():
            role: Role = "state" if operand.role == "constant" and region in self._written else operand.role
            may_alias = region in self.given and region not in self._restricted and operand.role != "scalar"
            yield replace(operand, role=role, may_alias=may_alias and operand.in_memory, padded=False)

    def address(self, region: str) -> int:
        return self._addresses.setdefault(region, SPACING * (1 + len(self._addresses)))

    def slot(self, name: str, of: Type, initial: Held | None = None) -> Slot:
        """Returns a variable for a value. A pointer into one region is held as its offset there."""
        return Slot(self.values, self.values.kind(Use(of, name)), self.base(Use(of, name)), initial)

    def base(self, use: Use) -> int:
        regions = self.origins.of(use) if use.type.kind == "pointer" else set()
        return self.address(*regions) if len(regions) == 1 else 0

    def load(self, pointer: Use, of: Type, alignment: int, offset: Linear | None = None) -> Held:
        def read(access: Access, index: tuple[Register, ...]) -> Register:
            kind = Kind(int8) if of.bits == 1 else kind_of(of)
            # Memory holds an accumulator as a vector.
            stored = self._rec.register(
                *kind._replace(dtype=DTYPES["int32"]) if kind.dtype.name == "acc32" else kind
            )
            self._rec.record("load", stored, index, access=access)
            fit = convert.resize if of.bits == 1 else convert.view
            return fit(self._rec, stored, kind_of(of).dtype)

        if pieces := _odd_pieces(of):
            whole = kind_of(of).dtype
            joined = self.values.number(0, whole)
            for start, piece in pieces:
                part = self.values.register(self.load(pointer, piece, 1, Linear.of(start)))
                part = convert.resize(self._rec, convert.view(self._rec, part, unsigned(part.dtype)), whole)
                part = scalars.binary(self._rec, "shift_left", part, self.values.number(8 * start))
                joined = scalars.binary(self._rec, "or", joined, part)
            return joined
        if len(regions := self.origins.of(pointer)) == 1:
            return read(*self._access(min(regions), self._start(pointer, offset), of, alignment))
        loaded = Slot(self.values, kind_of(of))
        self._in_each_region(pointer, offset, of, alignment, lambda *place: loaded.set(read(*place)))
        return loaded.get()

    def store(
        self, pointer: Use, of: Type, alignment: int, data: Register, offset: Linear | None = None
    ) -> None:
        if pieces := _odd_pieces(of):
            for start, piece in pieces:
                part = scalars.binary(self._rec, "shift_right", data, self.values.number(8 * start))
                self.store(
                    pointer, piece, 1, convert.resize(self._rec, part, kind_of(piece).dtype), Linear.of(start)
                )
            return
        if data.file == "accumulator":
            data = convert.view(self._rec, data, uint32)
        elif of.bits == 1:
            data = convert.resize(self._rec, data, int8)

        def write(access: Access, index: tuple[Register, ...]) -> None:
            self._rec.record("store", None, (data, *index), access=access)

        self._written |= self.origins.of(pointer)
        self._in_each_region(pointer, offset, of, alignment, write)

    def lookup(self, pointer: Use, indices: Register, result: Kind, stride: int) -> Register:
        regions, start = self.origins.of(pointer), self.values.linear(pointer)
        if len(regions) != 1 or start.register:
            raise unmodelled("a lookup in a table that is chosen at run time")
        found, address = self._rec.register(*result), start.shifted(-self.address(*regions)).affine
        access = Access(self._operand(*regions).name, result.dtype.bytes, address, scale=stride)
        self._rec.record("lookup", found, (indices,), access=access)
        return found

    def load_blocks(self, pointer: Use, kind: Kind) -> Register:
        blocks = self._rec.register(*kind)
        access, index = self._block_access(pointer, blocks)
        self._rec.record("load", blocks, index, access=access)
        return blocks

    def store_blocks(self, pointer: Use, blocks: Register) -> None:
        access, index = self._block_access(pointer, blocks)
        self._written |= self.origins.of(pointer)
        self._rec.record("store", None, (blocks, *index), access=access)

    def _block_access(self, pointer: Use, blocks: Register) -> tuple[Access, tuple[Register, ...]]:
        if len(regions := self.origins.of(pointer)) != 1:
            raise unmodelled("a stream of blocks over a buffer that is chosen at run time")
        span = Type("vector", members=(Type("int", 8),), length=stored_bytes(blocks.dtype, blocks.lanes))
        return self._access(min(regions), self.values.linear(pointer), span, 1)

    def copy(self, target: Use, source: Use, length: Use, may_overlap: bool) -> None:
        alignment = min(target.alignment, source.alignment)

        def move(piece: Type, offset: Linear) -> None:
            data = self.values.register(self.load(source, piece, alignment, offset))
            self.store(target, piece, alignment, data, offset)

        if may_overlap and self.origins.of(target) & self.origins.of(source):
            self._copy_within(target, source, length)
        else:
            self._piece_by_piece(length, alignment, move)

    def _copy_within(self, target: Use, source: Use, length: Use) -> None:
        """A copy to a higher address runs from the end."""
        values, byte = self.values, Type("int", 8)
        is_upward = scalars.binary(self._rec, ">", values.read(target, uint32), values.read(source, uint32))

        def move(_: Type, offset: Linear) -> None:
            mirrored = values.add(values.linear(length).shifted(-1), offset.times(-1))
            place = scalars.select(self._rec, is_upward, values.register(mirrored), values.register(offset))
            offset = Linear(Affine(0), place, 1)
            self.store(target, byte, 1, values.register(self.load(source, byte, 1, offset)), offset)

        self._piece_by_piece(length, 1, move)

    def fill(self, target: Use, byte: Use, length: Use) -> None:
        def put(piece: Type, offset: Linear) -> None:
            if isinstance(byte.value, int):
                data = self.values.literal(self.values.bytes_of(byte) * piece.size, kind_of(piece))
            else:
                data = self.values.read(byte)
            self.store(target, piece, target.alignment, data, offset)

        self._piece_by_piece(length, target.alignment if isinstance(byte.value, int) else 1, put)

    def _piece_by_piece(self, length: Use, alignment: int, move: Callable[[Type, Linear], None]) -> None:
        """Covers so many bytes with the widest accesses that their alignment allows."""
        core, total, done = self._rec.core, self.values.constant(length), 0
        if total is None:
            with control.loop(self._rec, self.values.read(length)) as counter:
                move(Type("int", 8), Linear(Affine(0, ((counter, 1),))))
            return
        for size in (core.access_bits // 8, core.alignment(1), 4, 2, 1):
            if alignment < (core.alignment(size) if size > 4 else size):
                continue
            piece = Type("vector", members=(WORD,), length=size // 4) if size > 4 else Type("int", 8 * size)
            pieces = (total - done) // size
            if pieces > _MOST_UNROLLED:
                with control.loop(self._rec, pieces) as counter:
                    move(piece, Linear(Affine(done, ((counter, size),))))
            else:
                for number in range(pieces):
                    move(piece, Linear.of(done + number * size))
            done += pieces * size

    def _start(self, pointer: Use, offset: Linear | None) -> Linear:
        start = self.values.linear(pointer)
        return self.values.add(start, offset) if offset else start

    def _in_each_region(
        self,
        pointer: Use,
        offset: Linear | None,
        of: Type,
        alignment: int,
        use: Callable[[Access, tuple[Register, ...]], object],
    ) -> None:
        """An access names one operand. So a pointer that may be into several branches on which it is."""
        regions, start, rec = sorted(self.origins.of(pointer)), self._start(pointer, offset), self._rec
        if len(regions) == 1:
            use(*self._access(regions[0], start, of, alignment))
            return
        values, found = self.values, self.values.number(0)
        nearest = (values.register(start.shifted(SPACING // 2)), values.number(SPACING.bit_length() - 1))
        number = scalars.binary(rec, "shift_right", *nearest)
        for region in regions:
            is_here = scalars.binary(rec, "==", number, values.number(self.address(region) // SPACING))
            found = scalars.binary(rec, "or", found, is_here)
            with control.branch(rec, is_here, 1 / len(regions)):
                use(*self._access(region, start, of, alignment))
        control.check(
            rec, found, "kernel-bounds", "this pointer is into none of the kernel's buffers or arrays"
        )

    def _access(
        self, region: str, start: Linear, of: Type, promised: int
    ) -> tuple[Access, tuple[Register, ...]]:
        """It must be aligned as the core needs, unless its C++ type promises less."""
        operand, size = self._operand(region), of.size
        if not operand.in_memory:
            raise Mistake("kernel-port", f"`{operand.name}` is a {operand.role} port, and is used as memory")
        if kind_of(of).dtype == bfp16:
            raise unmodelled("a block vector in memory, outside a buffer stream")
        if of.kind == "int" and of.bits != 1 and of.bits not in (8 * size, 128, 256, 512):
            raise unmodelled(f"an access of {of.bits} bits")
        needed = (
            min(size, 4)
            if kind_of(of).scalar or size < self._rec.core.alignment(1)
            else self._rec.core.alignment(size)
        )
        alignment = needed if promised >= needed else min(promised, kind_of(of).dtype.bytes)
        address, index, scale = start.shifted(-self.address(region))
        low, high = address.extremes
        is_inside = low >= 0 and high + size <= operand.nbytes  # once unrolled, LLVM would drop what is not
        if (
            operand.role == "scratch"
            and region in self._own
            and operand.nbytes <= _MOST_HELD * size
            and is_inside
        ):
            self.values.worth_unrolling.update(counter for counter, _ in address.terms)
        return Access(operand.name, size, address, alignment, scale), (index,) if index else ()

    def _operand(self, region: str) -> Operand:
        if region not in self.given and region not in self._own:
            self._own[region] = self._declared(region)
        return self.given.get(region) or self._own[region]

    def _declared(self, region: str) -> Operand:
        if region in self._flow.definitions:
            alloca = self._flow.definitions[region]
            length = self.values.constant(alloca.operands[0]) if alloca.operands else 1
            if length is None:
                raise unmodelled("an array whose length is known only at run time")
            held = Type("array", members=(alloca.source,), length=length)
            return self._named(self._names.get(region) or "stack", "scratch", held, None)
        variable = self._module.variable(region)
        if not (variable and variable.initial):
            raise Mistake("cpp", f"`{region[1:]}` is not defined; name the file that has it with `--kernel`")
        described = self.debug[self.debug[variable.metadata.get("dbg")].get("var")]
        name = self.debug.qualified(described) if "name" in described else "table"
        role: Role = "state" if variable.is_shared else "constant"
        return self._named(name, role, variable.type, self.values.bytes_of(variable.initial))

    def _named(self, name: str, role: Role, held: Type, initial: bytes | None) -> Operand:
        taken = {operand.name for operand in (self.given | self._own).values()}
        unique = next(each for n in count(1) if (each := f"{name}_{n}" if n > 1 else name) not in taken)
        element = held
        while element.kind in ("array", "vector"):
            element = element.element
        dtype = kind_of(element).dtype if 8 <= element.bits <= 32 and element.kind != "struct" else uint8
        if held.size > SPACING // 2:
            raise Mistake(
                "kernel-bounds", f"`{name}` takes {held.size:,} B, which is far more than a tile has"
            )
        return Operand(unique, role, dtype, held.size // dtype.bytes, held.size, initial)
