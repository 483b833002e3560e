"""This module makes code fit the register files in program order, by keeping some values on the stack.

The scheduler then overlaps instructions only as far as the registers that are left allow.
"""

from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import pairwise
from typing import Literal, NamedTuple

from tilesim.kernel.ir import Affine, File, Program
from tilesim.kernel.schedule.code import (
    STACK,
    Block,
    Compound,
    Instruction,
    Node,
    Part,
    Touch,
    blocks,
    instructions,
    nodes,
    timing_of,
)
from tilesim.kernel.schedule.order import orders
from tilesim.machine.core import Core
from tilesim.spec.diagnostics import Diagnostic, Refused

MAX_SPILLS = 128

_RELOADS = {"scalar": "load_scalar", "vector": "load", "accumulator": "load_accumulator"}


class Spills(NamedTuple):
    stack_bytes: int
    warnings: tuple[Diagnostic, ...]


class _Crowding(NamedTuple):
    """After this instruction, more parts of one file are live than the file has."""

    block: Block
    position: int
    file: File
    live: list[Part]


def limits(core: Core) -> dict[File, int]:
    files = core.registers
    return {"scalar": files.scalar, "vector": files.vector, "accumulator": files.accumulator}


def landing(instruction: Instruction, part: Part) -> int:
    """Returns the cycles after issue from which a result needs its register. An accumulator is changed in place."""
    in_place = part.file == "accumulator" and any(read.file == part.file for read in instruction.reads)
    return 1 if in_place else instruction.timing.chained or instruction.timing.latency


class RegisterFiles:
    """This hands out registers as a block's instructions are given their cycles, in program order."""

    def __init__(self, block: Block, core: Core) -> None:
        self._code, self._kept = block.instructions, block.live_out
        self._last_reader = {part: index for index, each in enumerate(self._code) for part in each.reads}
        self._free_from: dict[Part, int] = {}
        held = (self._kept | self._last_reader.keys()) - {part for each in self._code for part in each.writes}
        tally = Tally(part.file for part in held)
        self._free = {file: [0] * (limit - tally[file]) for file, limit in limits(core).items()}  # since when
        self._dying: list[Part] = []

    def take(self, index: int) -> int:
        """Returns the first cycle at which the instruction's results have registers: its last inputs', or free ones."""
        instruction, ready = self._code[index], 0
        self._dying = [
            part
            for part in dict.fromkeys(instruction.reads)
            if self._last_reader[part] == index and part not in self._kept
        ]
        for part in instruction.writes:
            if old := next((old for old in self._dying if old.file == part.file), None):
                self._dying.remove(old)
                since = self._free_from.get(old, 0)
            else:
                since = heappop(self._free[part.file]) if self._free[part.file] else 0
            ready = max(ready, since - landing(instruction, part))
        return ready

    def issue(self, index: int, time: int) -> None:
        instruction = self._code[index]
        for part in instruction.reads:
            self._free_from[part] = max(self._free_from.get(part, 0), time + 1)
        for part in self._dying:
            heappush(self._free[part.file], self._free_from[part])
        for part in instruction.writes:
            if part not in self._last_reader and part not in self._kept:
                heappush(self._free[part.file], time + landing(instruction, part) + 1)


def fit(code: list[Node], program: Program, core: Core) -> Spills:
    """Spills what doesn't fit, hoists what does, and leaves each block's `live_out` set."""
    spiller = _Spiller(code, program, core)
    warnings: dict[File, Diagnostic] = {}
    if core.has_vendor_compiler:
        _reorder_crowded(code, core)
    while crowding := _worst_crowding(code, core):
        warnings.setdefault(crowding.file, spiller.report(crowding, spilled=True))
        spiller.relieve(crowding)
    _hoist_invariants(code, core)
    _mark_live(code, set())
    return Spills(spiller.slots * core.access_bits // 8, tuple(warnings.values()))


def _mark_live(code: Sequence[Node], live: set[Part]) -> set[Part]:
    """Sets each block's `live_out`, given what is live after `code`. Returns what is live before it."""
    for node in reversed(code):
        merged = {phi.part for phi in node.phis}
        is_branch = isinstance(node, Compound) and node.kind != "loop"
        is_loop = bool(node.counters) if isinstance(node, Block) else not is_branch
        passing = live - merged if is_branch else live
        at_end = passing | {phi.after for phi in node.phis} | (_from_outside(node) if is_loop else set())
        if isinstance(node, Block):
            node.live_out = frozenset(at_end)
            for instruction in reversed(node.instructions):
                at_end.difference_update(instruction.writes)
                at_end.update(instruction.reads)
        else:
            at_end = _mark_live(node.body, at_end)
        live = (at_end - merged) | {phi.before for phi in node.phis}
    return live


def _from_outside(node: Node) -> set[Part]:
    phis = [phi for inner in nodes([node]) for phi in inner.phis]
    read = {part for instruction in instructions([node]) for part in instruction.reads}
    read |= {phi.after for phi in phis} | {phi.before for phi in phis if phi not in node.phis}
    written = {part for instruction in instructions([node]) for part in instruction.writes}
    return read - written - {phi.part for phi in phis}


def pressures(block: Block) -> Iterator[tuple[int, set[Part], Tally[File]]]:
    """Yields what is live after each instruction, and how much of each file that is, from the last one up."""
    live = set(block.live_out)
    tally = Tally(part.file for part in live)
    for position, instruction in reversed(list(enumerate(block.instructions))):
        yield position, live, tally
        for part in live.intersection(instruction.writes):
            live.remove(part)
            tally[part.file] -= 1
        for part in set(instruction.reads) - live:
            live.add(part)
            tally[part.file] += 1


def _reorder_crowded(code: list[Node], core: Core) -> None:
    _mark_live(code, set())
    available = limits(core)

    def excess(block: Block) -> int:
        return sum(
            max(0, tally[file] - limit) for *_, tally in pressures(block) for file, limit in available.items()
        )

    for block in blocks(code):
        if excess(block):
            others = [replace(block, instructions=order) for order in orders(block, core)]
            block.instructions = min(block, *others, key=excess).instructions


def _worst_crowding(code: list[Node], core: Core) -> _Crowding | None:
    _mark_live(code, set())
    worst, excess, available = None, 0, limits(core)
    for block in blocks(code):
        for position, live, tally in pressures(block):
            for file, limit in available.items():
                if tally[file] - limit > excess:
                    excess = tally[file] - limit
                    worst = _Crowding(block, position, file, [part for part in live if part.file == file])
    return worst


class _Spiller:
    def __init__(self, code: list[Node], program: Program, core: Core) -> None:
        self._code, self._program, self._core = code, program, core
        self._in_transit: set[Part] = set()  # on its way to or from the stack, so no use to spill
        self.slots = 0

    def relieve(self, crowding: _Crowding) -> None:
        """Spills the part that is next read furthest ahead."""
        block, position, _, live = crowding
        ahead = block.instructions[position + 1 :]
        next_read = {part: at for at, each in reversed(list(enumerate(ahead))) for part in each.reads}
        written = [part for each in instructions(self._code) for part in each.writes]
        age = {
            part: rank for rank, part in enumerate([*self._phi_parts(), *written])
        }  # breaks ties repeatably
        candidates = [part for part in live if part not in self._in_transit and next_read.get(part) != 0]
        if not candidates or self.slots == MAX_SPILLS:
            raise Refused(self.report(crowding, spilled=False))
        self._spill(
            self._web(max(candidates, key=lambda part: (next_read.get(part, len(ahead)), -age[part])))
        )

    def report(self, crowding: _Crowding, spilled: bool) -> Diagnostic:
        block, position, file, live = crowding
        available = limits(self._core)[file]
        width = "" if file == "scalar" else f" of {self._core.access_bits} bits"
        outcome = (
            "some are kept on the stack, which costs cycles" if spilled else "the stack cannot make it up"
        )
        message = (
            f"`{self._program.name}` needs {len(live)} {file} registers{width} at once, and the core has "
            f"{available}: {outcome}; keep fewer values live, or load each just before its use"
        )
        location = self._program.blame(block.instructions[position].location)
        severity: Literal["warning", "error"] = "warning" if spilled else "error"
        return Diagnostic("kernel-registers", message, location, len(live), available, "registers", severity)

    def _phi_parts(self) -> list[Part]:
        return [phi.part for node in nodes(self._code) for phi in node.phis]

    def _web(self, part: Part) -> set[Part]:
        """Returns every part that is the same variable at another time: they share a place on the stack."""
        web, phis = {part}, [phi for node in nodes(self._code) for phi in node.phis]
        while touching := [phi for phi in phis if web.intersection(phi) and not web.issuperset(phi)]:
            web.update(*touching)
        return web

    def _spill(self, web: set[Part]) -> None:
        word = self._core.access_bits // 8
        slot = Touch(STACK, Affine(self.slots * word), word, False)
        self.slots += 1
        self._in_transit |= web
        for node in nodes(self._code):
            node.phis = [phi for phi in node.phis if phi.part not in web]
        for block in blocks(self._code):
            block.instructions = [
                new for old in block.instructions for new in self._via_stack(old, web, slot)
            ]

    def _via_stack(self, instruction: Instruction, web: set[Part], slot: Touch) -> Iterator[Instruction]:
        def access(kind: str, reads: tuple[Part, ...], writes: tuple[Part, ...]) -> Instruction:
            timing = timing_of(self._core, kind, self._program.location)
            touch = slot._replace(writes=not writes)
            return Instruction(kind, timing, "spill", instruction.location, reads, writes, touch)

        reloaded = {part: Part(part.file) for part in instruction.reads if part in web}
        self._in_transit.update(reloaded.values())
        yield from (access(_RELOADS[part.file], (), (part,)) for part in reloaded.values())
        instruction.reads = tuple(reloaded.get(part, part) for part in instruction.reads)
        yield instruction
        yield from (access("store", (part,), ()) for part in instruction.writes if part in web)


def _hoist_invariants(code: list[Node], core: Core) -> None:
    """Moves what a hardware loop would only repeat in front of it, using at most half the spare registers."""
    sequence = list(blocks(code))
    for entry, loop in pairwise(sequence):
        if not loop.counters:
            continue
        busiest: Tally[File] = Tally()
        for block in (entry, loop):
            for _, _, tally in pressures(block):
                busiest |= tally
        room = {file: (limit - busiest[file]) // 2 for file, limit in limits(core).items()}
        varying, kept = {phi.part for phi in loop.phis}, []
        for each in loop.instructions:
            is_pure = each.writes and not (each.touch or each.port or each.purpose == "index")
            if is_pure and varying.isdisjoint(each.reads) and len(each.writes) <= room[each.writes[0].file]:
                room[each.writes[0].file] -= len(each.writes)
                entry.instructions.append(each)
            else:
                varying.update(each.writes)
                kept.append(each)
        loop.instructions = kept
