"""This module chooses the instructions for each operation, and fuses those that the core does in one."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice, product

from tilesim.kernel.elements import bfp16, int64
from tilesim.kernel.ir import (
    JUNK,
    SPLIT,
    Affine,
    File,
    Op,
    Program,
    Register,
    Shifting,
    operations,
    reads,
    walk,
)
from tilesim.kernel.schedule.code import Base, Instruction, Part, Parts, Touch, timing_of
from tilesim.machine.core import Core
from tilesim.machine.dtypes import int16, int32
from tilesim.spec.diagnostics import Location

CLEARS = "clear", "clear_float"


def share(parts: Parts, index: int, count: int) -> Parts:
    """Returns the parts that overlap the `index`th of `count` equal slices of a value."""
    return parts[index * len(parts) // count : -(-(index + 1) * len(parts) // count)]


def joined(groups: Iterable[Parts]) -> Parts:
    return tuple(dict.fromkeys(part for group in groups for part in group))


def _only_moves_lanes(instruction: Instruction) -> bool:
    is_shuffle = instruction.kind == "shuffle" and instruction.purpose in ("permute", "load")
    return is_shuffle and all(part.file == "vector" for part in instruction.reads)


class Selector:
    """A Selector appends instructions to `code`. `parts` says where each register's value now lies."""

    def __init__(self, program: Program, core: Core) -> None:
        self.program, self.core = program, core
        self.parts: dict[Register, Parts] = {}
        self.code: list[Instruction] = []
        self.maker: dict[Part, Instruction] = {}
        self._operands = {operand.name: operand for operand in program.operands}
        self._recent: set[Register | None] = set()  # the registers that this block has written
        self._variables = {op.result for op in operations(program.body) if op.opcode == "copy"}
        self._offsets: dict[Parts, Parts] = {}  # the indices that this block has moved to offset registers
        self._uses = Tally(register for statement in walk(program.body) for register in reads(statement))
        self._loaded: dict[Part, Touch] = {}  # what this block has read, and no store has since changed
        self._moved: dict[Part, Part] = {}  # for each vector part that this block copied out, its accumulator
        self._pieces: set[Register] = set()  # of wider vectors
        self._split: set[Register | None] = set()  # factors that lie in a register for each of their pieces
        self._copies: dict[Parts, Parts] = {}  # that this block has padded
        self._sums: dict[object, Parts] = {}  # this block's products, by their factors, accumulator and terms
        self._widened: dict[Parts, Parts] = {}  # for an accumulator, the vector that it was made from
        self._twins: dict[Parts, Parts] = {}  # for the second result of a butterfly, the first
        self._narrowed: dict[Part, tuple[str, Parts]] = {}  # a store that could take the accumulator instead

    def take_code(self) -> list[Instruction]:
        """Ends the block. Nothing is fused across its end."""
        code, self.code = self.code, []
        self._loaded, self._narrowed, self._moved, self._offsets, self._recent = {}, {}, {}, {}, set()
        self._copies, self._sums, self._twins = {}, {}, {}
        return code

    def fresh(self, file: File, bits: int) -> Parts:
        return tuple(Part(file) for _ in range(1 if file == "scalar" else -(-bits // self.core.access_bits)))

    def emit(self, kind: str, purpose: str, location: Location, reads: Parts, writes: Parts) -> Instruction:
        timing = timing_of(self.core, kind, self.program.blame(location))
        if timing.routine:  # its result is moved from the register in which it returns
            self.code.append(Instruction(kind, timing, purpose, location, reads))
            return self.emit("scalar", purpose, location, (), writes)
        for left in reversed(range(timing.repeat)):
            results = tuple(Part(part.file) for part in writes) if left else writes
            self.code.append(Instruction(kind, timing, purpose, location, reads, results))
            reads = results
        self.maker.update(dict.fromkeys(writes, self.code[-1]))
        return self.code[-1]

    def select(self, op: Op) -> None:
        inputs = [self.parts[register] for register in op.inputs]
        if isinstance(op.detail, Shifting):  # the modes are in control registers
            inputs = inputs[: 1 + (op.detail.shift is None)]
        result = getattr(self, f"_{op.opcode}", self._compute)(op, inputs)
        if op.result:
            self.parts[op.result] = result
            self._recent.add(op.result)

    def _emit(self, op: Op, kind: str, reads: Parts, writes: Parts = ()) -> Instruction:
        return self.emit(kind, op.opcode, op.location, reads, writes)

    def _kind(self, kind: str, op: Op) -> str:
        """A core's table may give floats a kind of their own."""
        is_float = op.result and op.result.dtype.is_float
        return f"{kind}_float" if is_float and f"{kind}_float" in self.core.instructions else kind

    def _compute(self, op: Op, inputs: list[Parts]) -> Parts:
        """Emits the operation's chain of instructions, once for each slice that they can hold."""
        if not op.result:
            self._emit(op, op.instructions[0], joined(inputs))
            return ()
        if not op.instructions:
            return self._free(op, op.result, inputs)
        widest = max(register.bits for register in (op.result, *op.inputs))
        width = timing_of(self.core, op.instructions[-1], self.program.blame(op.location)).bits or widest
        slices = -(-widest // width)
        result = self.fresh(op.result.file, op.result.bits)
        written: dict[Part, Part] = {}
        for index in range(slices):
            sources = joined(share(parts, index, slices) for parts in inputs)
            targets = share(result, index, slices)
            earlier = tuple(
                written[part] for part in targets if part in written
            )  # slices share a narrow result
            written.update({part: Part(part.file) for part in targets})
            self._chain(op, sources + earlier, tuple(written[part] for part in targets))
        self.code[-1].macs = op.macs
        result = tuple(written[part] for part in result)
        self._offer_to_stores(op, inputs, result)
        return result

    def _free(self, op: Op, result: Register, inputs: list[Parts]) -> Parts:
        """A result of no instruction lies where an input does. A scalar with no input is in no register."""
        fresh = self.fresh(result.file, result.bits)
        if same := next((parts for parts in inputs if len(parts) == len(fresh)), ()):
            return same
        return () if result.file == "scalar" else self._emit(op, "immediate", joined(inputs), fresh).writes

    def _in_register(self, op: Op, parts: Parts) -> Parts:
        return parts or self._emit(op, "immediate", (), (Part("scalar"),)).writes

    def _constant(self, op: Op, inputs: list[Parts]) -> Parts:
        is_clear = op.instructions == ("clear",)
        return self._compute(op._replace(instructions=(self._kind("clear", op),)) if is_clear else op, inputs)

    def _copy(self, op: Op, inputs: list[Parts]) -> Parts:
        return self._in_register(op, inputs[0])

    def _chain(self, op: Op, sources: Parts, targets: Parts) -> None:
        for kind in op.instructions[:-1]:
            between = (Part("scalar"),) if kind == "immediate" else tuple(Part(part.file) for part in targets)
            self._emit(op, kind, sources, between)
            sources = between
        self._emit(op, op.instructions[-1], sources, targets)

    def _offer_to_stores(self, op: Op, inputs: list[Parts], result: Parts) -> None:
        if (
            op.opcode in ("narrow", "view")
            and len(op.instructions) == 1
            and op.inputs[0].file == "accumulator"
        ):
            kind = "store" if op.opcode == "view" else self._kind("store_narrow", op)
            for index, part in enumerate(result):
                self._narrowed[part] = kind, joined([share(inputs[0], index, len(result)), *inputs[1:]])

    def _products(self, op: Op, inputs: list[Parts]) -> Parts:
        """The multiplier can ignore its accumulator, always or on a flag, so clearing it is free."""
        maker = self.maker.get(inputs[-1][0]) if len(inputs) % 2 else None
        if maker and maker.kind in CLEARS:
            inputs = inputs[:-1]
        elif maker and maker.writes == inputs[-1] and self._joins_a_multiply(maker, op):
            inputs = [*inputs[:-1], maker.reads]
        count = len(op.inputs) // 2 * 2
        factors = [self._selected(parts) for parts in inputs[:count]]
        if self.program.compiled and count == 2 and op.instructions == ("mac_float",):
            factors = [self._padded(op, *each) for each in zip(op.inputs, factors, strict=False)]
        if self._split.intersection(op.inputs):
            return self._in_passes(op, factors, joined(inputs[count:]))
        if not self.core.butterfly or op.instructions[-1] != "mac":
            return self._compute(op, [*factors, *inputs[count:]])
        return self._butterfly(op, factors, joined(inputs[count:]))

    def _in_passes(self, op: Op, factors: list[Parts], total: Parts) -> Parts:
        """Each instruction of an emulated product takes its own piece of a factor that was split.

        Integer passes shift their sum up as they go, so the last of them adds the accumulator.
        """
        assert op.result
        step, passes = self.core.vector_bits // self.core.access_bits, len(op.instructions)
        adding = 0 if op.result.dtype.is_float else passes - 1
        result: Parts = ()
        for index, kind in enumerate(op.instructions):
            pieces = [
                share(parts, index * len(parts) // step // passes, len(parts) // step)
                if factor in self._split
                else parts
                for factor, parts in zip(op.inputs, factors, strict=False)
            ]
            sources = joined([*pieces, result, total if index == adding else ()])
            result = self.fresh("accumulator", op.result.bits)
            self._emit(op, kind, sources, result).macs = op.macs // passes
        return result

    def _joins_a_multiply(self, maker: Instruction, op: Op) -> bool:
        """Says whether the multiply can itself make the accumulator that it starts from: choose it, or add two."""
        is_sum = (
            self.core.second_accumulator and maker.kind == "accumulate" and self._uses[op.inputs[-1]] == 1
        )
        return (is_sum or maker.purpose == "select") and maker in self.code

    def _padded(self, op: Op, factor: Register, parts: Parts) -> Parts:
        """The AIE API gives an unused second product zeros, so a piece of a wider vector is copied beside some."""
        core = self.core
        if (
            factor not in self._pieces
            or core.operand_select_bits
            or not factor.bits == core.access_bits < core.vector_bits
        ):
            return parts
        if parts not in self._copies:
            self._copies[parts] = self._emit(op, "move", parts, self.fresh("vector", factor.bits)).writes
        return self._copies[parts]

    def _butterfly(self, op: Op, factors: list[Parts], acc: Parts) -> Parts:
        """A product that this block has already added is subtracted by the same instruction, or the reverse."""
        assert op.result
        opposite = tuple(term._replace(signs=tuple(-sign for sign in term.signs)) for term in op.detail)
        keys = [(*factors, each, opposite) for each in (acc, self._twins.get(acc))]
        other = next((self._sums.pop(key) for key in keys if key in self._sums), None)
        if other is None:
            result = self._sums[(*factors, acc, op.detail)] = self._compute(op, [*factors, acc])
            return result
        result, maker = self.fresh("accumulator", op.result.bits), self.maker[other[0]]
        maker.reads, maker.writes = joined([maker.reads, acc]), maker.writes + result
        if acc in self._widened and len(op.instructions) == 1:
            # It shifts a vector up for itself, so it needs no accumulator until its results land.
            maker.reads = joined([*factors, self._selected(self._widened[acc])])
            maker.timing = maker.timing.model_copy(update={"chained": None})
        self.maker.update(dict.fromkeys(result, maker))
        self._twins[result] = other
        return result

    def _selected(self, factor: Parts) -> Parts:
        """Returns the registers from which a multiplier that picks its own lanes would take a shuffled factor."""
        most = self.core.operand_select_bits // self.core.access_bits
        while most:
            makers = [self.maker.get(part) for part in factor]
            sources = joined(
                maker.reads if maker and _only_moves_lanes(maker) else (part,)
                for part, maker in zip(factor, makers, strict=True)
            )
            if sources == factor or len(sources) > most:
                break
            factor = sources
        return factor

    def _select(self, op: Op, inputs: list[Parts]) -> Parts:
        return self._compute(op, inputs[:2] if op.inputs[1].file == "accumulator" else inputs)

    def _widen(self, op: Op, inputs: list[Parts]) -> Parts:
        assert op.result
        if op.result.file == "vector":
            is_unpack = op.inputs[0].dtype.bits < op.result.dtype.bits <= int16.bits
            fuses = is_unpack and "load_unpack" in self.core.instructions
            return (self._load_again(op, inputs, "load_unpack") if fuses else ()) or self._compute(op, inputs)
        result = self._load_again(op, inputs, self._kind("load_widen", op)) or self._compute(op, inputs)
        self._widened[result] = inputs[0]
        return result

    def _narrow(self, op: Op, inputs: list[Parts]) -> Parts:
        """A function such as `tanh` takes its floats from an accumulator."""
        return self._compute(op, [tuple(self._moved.get(part, part) for part in inputs[0]), *inputs[1:]])

    def _view(self, op: Op, inputs: list[Parts]) -> Parts:
        """What was copied out of an accumulator is still there."""
        assert op.result
        if op.detail == (SPLIT, len(op.instructions)):
            return self._split_up(op, inputs[0])
        is_move_back = op.result.file == "accumulator" and op.instructions == ("move",)
        if is_move_back and all(part in self._moved for part in inputs[0]):
            return tuple(self._moved[part] for part in inputs[0])
        loaded = self._load_again(op, inputs, "load_accumulator") if op.result.file == "accumulator" else ()
        result = loaded or self._compute(op, inputs)
        if (op.inputs[0].file, op.result.file) == ("accumulator", "vector") and len(result) == len(inputs[0]):
            self._moved.update(zip(result, inputs[0], strict=True))
        return result

    def _split_up(self, op: Op, factor: Parts) -> Parts:
        """Under AMD's compilers each piece has a register. Otherwise they take turns in the factor's room."""
        self._split.add(op.result)
        step, is_kept = self.core.vector_bits // self.core.access_bits, self.core.has_vendor_compiler
        pieces = [] if is_kept else [factor[start : start + step] for start in range(0, len(factor), step)]
        for _ in op.instructions:
            source = factor if is_kept else pieces.pop(0)
            pieces.append(self.fresh("vector", self.core.vector_bits))
            self._emit(op, "shuffle", source, pieces[-1])
        return joined(pieces)

    def _load_again(self, op: Op, inputs: list[Parts], kind: str) -> Parts:
        """Converts in the load itself, if nothing else wants the loaded vector."""
        assert op.result
        if op.result.file == "scalar" or len(op.instructions) != 1 or self._uses[op.inputs[0]] != 1:
            return ()
        result = self.fresh(op.result.file, op.result.bits)
        if len(result) % len(inputs[0]):
            return ()
        if all(part in self._loaded for part in inputs[0]):
            for index, part in enumerate(inputs[0]):
                load = self._emit(op, kind, joined(inputs[1:]), share(result, index, len(inputs[0])))
                load.touch = self._loaded[part]
            return result
        loads = [self.maker.get(part) for part in inputs[0]]
        if any(inputs[1:]) or not all(each and each.kind == "load" and each in self.code for each in loads):
            return ()
        for index, first in enumerate(filter(None, loads)):  # A store may have come since, so it goes back.
            self._emit(op, kind, first.reads, share(result, index, len(loads))).touch = first.touch
            self.code.insert(self.code.index(first), self.code.pop())
        return result

    def _permute(self, op: Op, inputs: list[Parts]) -> Parts:
        """A part that only changes its name is free; the others are shuffled, a register at a time."""
        assert op.result
        source, every = op.inputs[0], [part for parts in inputs for part in self._in_register(op, parts)]
        if op.result.bits < source.bits:
            self._pieces.add(op.result)
        if self._joins_halves(op, every):
            return (self._halves(every),)
        per_part = max(1, self.core.access_bits // source.dtype.bits)
        plan = _sources(op.detail, source.lanes, per_part)
        if "scalar" in (source.file, op.result.file):
            plan = tuple((False, origins) for _, origins in plan)
        per_register = self.core.vector_bits // self.core.access_bits
        result: list[Part] = []
        wanted: dict[Parts, list[Parts]] = defaultdict(list)  # registers to make, by their sources
        for start in range(0, len(plan), per_register):
            register = plan[start : start + per_register]
            moved = [origins for in_place, origins in register if not in_place]
            made = [Part(op.result.file) for _ in moved]
            if moved:
                wanted[joined(tuple(every[i] for i in origins) for origins in moved)].append(tuple(made))
            result += [every[origins[0]] if in_place else made.pop(0) for in_place, origins in register]
        for sources, targets in wanted.items():
            self._network(op, sources, targets)
        return tuple(result)

    def _joins_halves(self, op: Op, halves: list[Part]) -> bool:
        """Says whether two results could have been written to the two halves of one register."""
        assert op.result
        makers = [self.maker.get(part) for part in halves]
        shuffle = timing_of(self.core, "shuffle", op.location).latency
        return (
            op.result.bits == self.core.access_bits == self.core.vector_bits
            and len(set(halves)) == 2
            and op.detail == tuple(range(2 * op.inputs[0].lanes))
            and all(self._uses[each] == 1 for each in op.inputs)
            and all(
                each and len(each.writes) == 1 and each.timing.latency <= shuffle and each in self.code
                for each in makers
            )
        )

    def _halves(self, halves: list[Part]) -> Part:
        """The register is whole once the later of its halves is written."""
        *earlier, last = sorted(halves, key=lambda part: self.code.index(self.maker[part]))
        if earlier:
            self.maker[last].reads += tuple(earlier)
            self._narrowed.pop(last, None)
        return last

    def _network(self, op: Op, sources: Parts, targets: list[Parts]) -> None:
        """Registers that each take a slice of the same many sources share shuffles, as a transposition does."""
        reach = 2 * self.core.vector_bits // self.core.access_bits
        pairs = [sources[start : start + reach] for start in range(0, len(sources), reach)]
        if len(pairs) < 2 or not 2 <= len(targets) <= 2 * len(pairs) or targets[0][0].file != "vector":
            for target in targets:
                self._shuffle(op, sources, target)
            return
        halves = targets[: len(targets) // 2], targets[len(targets) // 2 :]
        merged: tuple[list[Parts], ...] = [], []
        for pair, stage in product(pairs, merged):
            stage.append(self.fresh("vector", self.core.vector_bits))
            self._emit(op, "shuffle", pair, stage[-1])
        for stage, half in zip(merged, halves, strict=True):
            self._network(op, joined(stage), half)

    def _shuffle(self, op: Op, sources: Parts, targets: Parts) -> None:
        """One shuffle reads two vector registers; more sources make a tree of them."""
        if targets[0].file == "accumulator":
            there, back = (tuple(Part("vector") for _ in parts) for parts in (sources, targets))
            self._emit(op, "move", sources, there)
            self._shuffle(op, there, back)
            self._emit(op, "move", back, targets)
            return
        reach = 2 * self.core.vector_bits // self.core.access_bits
        while len(sources) > reach:
            merged = self.fresh("vector", self.core.vector_bits)
            self._emit(op, "shuffle", sources[:reach], merged)
            sources = sources[reach:] + merged
        self._emit(op, "shuffle", sources, targets)

    def _load(self, op: Op, inputs: list[Parts]) -> Parts:
        assert op.result and op.access
        if self._operands[op.access.operand].role == "scalar":  # the caller moves it to a register
            return self._in_register(op, ())
        offset = self._offset(op, inputs)
        touches, in_place = self._touches(op, writes=False)
        if op.result.file == "scalar":
            return (self._read(op, "load_scalar", touches[0], offset),)
        words = tuple(self._read(op, "load", touch, offset) for touch in touches)
        return words if in_place else self._realigned(op, words, self.fresh("vector", op.result.bits))

    def _read(self, op: Op, kind: str, touch: Touch, offset: Parts) -> Part:
        reusable = kind == "load" and touch.base is None
        # Reusing an older load would hold its register for longer than loading again is worth.
        for part, earlier in islice(reversed(self._loaded.items()), self.core.registers.vector // 4):
            if reusable and earlier == touch:
                return part
        part = Part("scalar" if kind == "load_scalar" else "vector")
        self._emit(op, kind, offset, (part,)).touch = touch
        if reusable:
            self._loaded[part] = touch
        return part

    def _realigned(self, op: Op, sources: Parts, targets: Parts) -> Parts:
        step = self.core.vector_bits // self.core.access_bits
        for start in range(0, len(targets), step):
            reached = sources[min(start, len(sources) - 1) : start + step + 1]
            self._emit(op, "shuffle", reached, targets[start : start + step])
        return targets

    def _store(self, op: Op, inputs: list[Parts]) -> None:
        assert op.access
        value, offset = self._in_register(op, inputs[0]), self._offset(op, inputs[1:])
        touches, in_place = self._touches(op, writes=True)
        if op.inputs[0].file == "scalar":
            self._emit(
                op, "store" if op.access.nbytes >= int32.bytes else "store_subword", value + offset
            ).touch = touches[0]
        else:
            if not in_place:
                value = self._realigned(op, value, tuple(Part("vector") for _ in touches))
            for index, (part, touch) in enumerate(zip(value, touches, strict=True)):
                if not in_place or (index == len(value) - 1 and self._ends_inside_a_word(op)):
                    old, new, part = (
                        self._read(op, "load", touch._replace(writes=False), offset),
                        part,
                        Part("vector"),
                    )
                    self._emit(op, "vector", (old, new), (part,))
                kind, sources = self._narrowed.get(part, ("store", (part,)))
                self._emit(op, kind, sources + offset).touch = touch
        self._loaded = {part: t for part, t in self._loaded.items() if t.memory != touches[0].memory}

    def _ends_inside_a_word(self, op: Op) -> bool:
        """Says whether a store must keep the bytes after its own. An operand's padding need not be kept."""
        assert op.access
        operand, nbytes = op.access.operand, op.access.nbytes
        is_last = op.access.fixed == Affine(self._operands[operand].nbytes - nbytes)
        return nbytes % self.core.alignment(1) != 0 and not is_last and op.inputs[0].dtype != bfp16

    def _offset(self, op: Op, index: Sequence[Parts]) -> Parts:
        """An index of elements is scaled for each access. One of bytes goes to an offset register once."""
        assert op.access
        if not (index and index[0]):
            return ()
        if op.access.scale != 1 or index[0] not in self._offsets:
            self._offsets[index[0]] = self._emit(op, "address", index[0], (Part("scalar"),)).writes
        return self._offsets[index[0]]

    def _touch(self, op: Op, writes: bool) -> Touch:
        assert op.access
        operand, nbytes, address, _, scale = op.access
        index = op.inputs[-1] if scale else None
        base = Base((index, self.parts[index], scale), self._varies(index)) if index else None
        return Touch(operand, address, nbytes, writes, base, self._operands[operand].may_alias)

    def _varies(self, index: Register) -> bool:
        return index in self._recent or index in self._variables

    def _touches(self, op: Op, writes: bool) -> tuple[list[Touch], bool]:
        """Returns the aligned accesses that cover an operation's bytes, and whether those start with them."""
        assert op.access
        whole, (_, nbytes, address, alignment, scale) = self._touch(op, writes), op.access
        word, short = self.core.access_bits // 8, self.core.short_access_bits // 8
        data = op.inputs[0] if writes else op.result
        assert data
        if data.file == "scalar" or data.dtype == bfp16:  # blocks go through a FIFO that realigns them
            return [whole], True
        if nbytes <= short and alignment % (least := self.core.alignment(nbytes)) == 0:
            return [whole._replace(nbytes=max(least, nbytes))], True
        grain = self.core.alignment(word)
        if not scale and address.stride % grain == 0:
            lead, reach = address.constant % grain, word
        else:  # the lead varies, so each access may lie anywhere in a wider span
            lead = max(0, grain - alignment)
            reach = word + lead
        starts = range(-lead, nbytes, word)
        return [
            whole._replace(address=address.plus(Affine(start)), nbytes=reach) for start in starts
        ], lead == 0

    def _lookup(self, op: Op, inputs: list[Parts]) -> Parts:
        assert op.result and op.access
        count, step = (
            -(-op.result.lanes // self.core.lookup_lanes),
            self.core.vector_bits // self.core.access_bits,
        )
        touch, keys = self._touch(op, writes=False), inputs[0]
        addresses = tuple(Part("vector") for _ in keys)
        for start in range(0, len(keys), step):
            self._emit(op, "vector", keys[start : start + step], addresses[start : start + step])
        found = tuple(
            self._read(op, "lookup", touch, share(addresses, index, count)) for index in range(count)
        )
        result = self.fresh("vector", op.result.bits)
        if op.result.dtype.bits == int64.bits:  # Entries arrive in lanes of this width.
            return tuple(self._halves(list(share(found, n, len(result)))) for n in range(len(result)))
        for index, part in enumerate(result):
            self._shuffle(op, share(found, index, len(result)), (part,))
        return result

    def _get(self, op: Op, inputs: list[Parts]) -> Parts:
        assert op.result
        result, beats = self.fresh(op.result.file, op.result.bits), self._beats(op)
        if op.result.file == "scalar" or beats <= len(result):
            for beat in range(beats):
                self._move(op, beat, (), share(result, beat, beats) if beat < len(result) else ())
            return result
        filling: dict[Part, Parts] = {}
        for beat in range(beats):  # each word is pushed into its place in the vector
            target, word = share(result, beat, beats)[0], (Part("scalar"),)
            if words := self._wide_words(op):
                is_last = (beat + 1) % words == 0
                move = self._move(op, beat, filling.get(target, ()), (Part(target.file),) * is_last, is_last)
                filling[target] = move.writes or filling.get(target, ())
                continue
            self._move(op, beat, (), word)
            filling[target] = self._emit(
                op, "shuffle", word + filling.get(target, ()), (Part(target.file),)
            ).writes
        return joined(filling.values())

    def _put(self, op: Op, inputs: list[Parts]) -> None:
        value, beats = self._in_register(op, inputs[0]), self._beats(op)
        for beat in range(beats):
            sources = share(value, beat, beats)
            if words := self._wide_words(op):
                self._move(op, beat, sources * (beat % words == 0), (), beat % words == 0)
                continue
            if op.inputs[0].file != "scalar" and beats > len(value):
                sources = self._emit(op, "shuffle", sources, (Part("scalar"),)).writes
            self._move(op, beat, sources, ())

    def _wide_words(self, op: Op) -> int:
        """Returns how many of a stream's words one instruction moves, if they need no shuffles. Else it is 0."""
        assert op.access
        wide, beat = (self.core.wide_stream_bits or 0) // 8, self._beat_bytes(op)
        return wide // beat if wide > beat and op.access.nbytes % wide == 0 else 0

    def _beat_bytes(self, op: Op) -> int:
        assert op.access
        is_cascade = self._operands[op.access.operand].role in ("cascade_in", "cascade_out")
        return self.core.cascade_bytes if is_cascade else self.core.stream_bits // 8

    def _beats(self, op: Op) -> int:
        assert op.access
        return -(-op.access.nbytes // self._beat_bytes(op))

    def _move(self, op: Op, beat: int, reads: Parts, writes: Parts, issues: bool = True) -> Instruction:
        """The last beat of a value may be short. One that doesn't issue only passes through the port's FIFO."""
        assert op.access
        move, most = self._emit(op, op.opcode, reads, writes), self._beat_bytes(op)
        move.port, move.nbytes = op.access.operand, min(most, op.access.nbytes - beat * most)
        if not issues:
            move.timing = move.timing.model_copy(update={"slots": ()})
        return move


@lru_cache(maxsize=1024)
def _sources(lanes: tuple[int, ...], each: int, per_part: int) -> tuple[tuple[bool, tuple[int, ...]], ...]:
    """Says for each part of a permutation whether its lanes stay in place, and which parts they come from.

    Every source has `each` lanes, and starts a new part.
    """
    padded = -(-each // per_part) * per_part
    plan = []
    for start in range(0, len(lanes), per_part):
        moves = [
            (place, *divmod(lane // each * padded + lane % each, per_part))
            for place, lane in enumerate(lanes[start : start + per_part])
            if lane != JUNK
        ]
        origins = tuple(dict.fromkeys(part for _, part, _ in moves)) or (0,)
        plan.append((len(origins) == 1 and all(place == lane for place, _, lane in moves), origins))
    return tuple(plan)
