"""A Schedule is a kernel placed on a VLIW core's slots. It says what a call costs."""

from collections import Counter as Tally
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace
from operator import mul

from tilesim.kernel.counting import known_counts
from tilesim.kernel.ir import Branch, Loop, Program, operations
from tilesim.kernel.schedule import registers
from tilesim.kernel.schedule.code import blocks, instructions
from tilesim.kernel.schedule.cost import Account, Cost, accounts, assumed_counts, conflicts
from tilesim.kernel.schedule.lowering import lower
from tilesim.kernel.schedule.outer import overlapped
from tilesim.kernel.schedule.segments import Piece, Segment, Sequencer, segments
from tilesim.kernel.schedule.timeline import Step, timeline
from tilesim.machine.core import Core
from tilesim.spec.diagnostics import Diagnostic, Refused
from tilesim.spec.frozen import frozen


@frozen(eq=False)
class Schedule:
    program: Program
    core: Core
    pieces: tuple[Piece, ...]
    entry_cycles: int  # the caller's share: setting up each port, and the call with its delay slots
    conflicts: Mapping[tuple[str, str], int]  # cycles a call in which two operands are accessed together
    assumption: str | None  # what `cost` assumes without counts, if they matter
    program_bytes: int
    stack_bytes: int
    warnings: tuple[Diagnostic, ...]
    timeline: tuple[Step, ...]
    assumed_counts: Sequence[float]
    _accounts: Sequence[Account]
    _costs: dict[object, list[tuple[int, ...]]] = field(default_factory=dict)
    dma_stalls: int = 0  # cycles that a call expects to lose to DMA channels, once it has been placed

    @property
    def peak_macs(self) -> int:
        return self.program.peak_macs

    def bank_use(self, operand: str) -> float:
        """Returns the cycles of a call in which it holds each bank of its pair.

        A short access holds one of the two.
        """
        return sum(each.runs.at(self.assumed_counts) * each.accesses[operand] for each in self._accounts) / 2

    def cost(self, layout: Mapping[str, range], region: int, counts: Sequence[int] | None = None) -> Cost:
        """Returns the cost of a call with its operands at `layout`. Addresses with equal `address // region` conflict.

        `counts` are those that the call returned: see `Program.counts`.
        """
        key = (region, *layout.items())
        if key not in self._costs:
            self._costs[key] = list(
                zip(*(account.cost(layout, region) for account in self._accounts), strict=True)
            )
        runs = [account.runs.at(counts or self.assumed_counts) for account in self._accounts]
        return self._total(*(round(sum(map(mul, column, runs))) for column in self._costs[key]))

    @property
    def ideal_cost(self) -> Cost:
        """Returns the cost of a call in which no two operands share a bank pair."""
        apart = {operand.name: range(index, index + 1) for index, operand in enumerate(self.program.operands)}
        return self.cost(apart, region=1)

    def span(self, counts: Sequence[float] | None, stalls: float) -> float | None:
        """Returns the cycles of a call from event 0 to event 1, with their share of its memory `stalls`."""
        if not any(op.opcode == "event" for op in operations(self.program.body)):
            return None
        runs = [(each, each.runs.at(counts or self.assumed_counts)) for each in self._accounts]
        accesses = sum(count * each.accesses.total() for each, count in runs) or 1
        return sum(
            count * (each.cycles + stalls * each.accesses.total() / accesses)
            for each, count in runs
            if each.in_span
        )

    def _total(self, cycles: int, memory: int, macs: int, multiplier: int) -> Cost:
        useful = self.program.useful_macs
        macs = macs if useful is None else min(useful, macs)
        return Cost(self.entry_cycles + cycles, memory + self.dma_stalls, macs, multiplier)


def schedule(program: Program, core: Core, in_order: bool = False) -> Schedule:
    """Raises Refused if the core lacks an instruction, the registers or the program memory.

    `in_order` is for a kernel whose puts may lead to what it gets. It then gets nothing ahead of an earlier put.
    """
    building = core.building(program.compiled)
    if program.as_built and building.has_vendor_compiler:
        counts = known_counts(program.as_built)
        with suppress(Refused):  # Our estimate of code that never runs is no reason to refuse a kernel.
            if counts is not None:
                built = _schedule(program.as_built, building, in_order, counts)
                return replace(built, program=program, assumption=None)
    return _schedule(program, building, in_order, assumed_counts(program))


def _schedule(program: Program, core: Core, in_order: bool, assumed: Sequence[float]) -> Schedule:
    code = lower(program, core)
    for block in blocks(code):
        block.in_order, block.compiled = in_order, program.compiled
    densest = -(-sum(1 for _ in instructions(code)) // len(core.slots)) * core.bundle_bits.most // 8
    _check_size(program, core, densest, "at least")
    spills = registers.fit(code, program, core)
    pieces = Sequencer(core).place(code)
    if core.scheduling in ("chess", "compiler"):
        pieces = overlapped(pieces)
    size = sum(code_bytes(segment, core) for segment in segments(pieces))
    _check_size(program, core, size, "about")
    ports = sum(operand.role in ("in", "out", "inout") for operand in program.operands)
    entry = ports * core.control.port_setup + 1 + core.control.delay_slots
    ledger = accounts(pieces, core)
    return Schedule(
        program=program,
        core=core,
        pieces=pieces,
        entry_cycles=entry,
        conflicts=conflicts(ledger, assumed),
        assumption=_assumption(program),
        program_bytes=size,
        stack_bytes=spills.stack_bytes,
        warnings=spills.warnings,
        timeline=timeline(pieces, entry),
        assumed_counts=assumed,
        _accounts=ledger,
    )


def code_bytes(segment: Segment, core: Core) -> int:
    """Estimates the size. A bundle grows from the least to the most with the slots that it fills."""
    least, most = core.bundle_bits.least, core.bundle_bits.most
    bits = segment.wait * least
    issued = [issue for issue in segment.issues if issue.slot]
    stages = -(-segment.length // segment.interval) if segment.block.passes else None
    for phase in segment.phases([(issue.time, issue) for issue in issued], stages):
        filled = Tally(time for time, _ in phase.events).values()
        extra = sum(-(-count * (most - least) // (len(core.slots) * least)) for count in filled)
        is_steady = len(phase.events) == len(issued)
        bits += (phase.cycles + extra) * least * (1 if is_steady else phase.repeats)
    return -(-bits // 8)


def _check_size(program: Program, core: Core, size: int, how_sure: str) -> None:
    if size > core.program_memory:
        message = (
            f"`{program.name}` takes {how_sure} {size:,} B of program memory, and a core has "
            f"{core.program_memory:,} B; unroll less: `range` copies its body, and `k.loop` does not"
        )
        raise Refused(
            Diagnostic("kernel-program-size", message, program.location, size, core.program_memory, "bytes")
        )


def _assumption(program: Program) -> str | None:
    shares = sorted({statement.taken for statement in program.counts if isinstance(statement, Branch)})
    guesses = [f"a branch is taken {' or '.join(f'{share:.0%}' for share in shares)} of the time"] * bool(
        shares
    )
    guesses += [
        f"the loop of line {loop.location.line} makes {loop.expected:,.0f} pass{'es' * (loop.expected != 1)}"
        for loop in program.counts
        if isinstance(loop, Loop)
    ]
    return (
        f"`{program.name}` branches on its data; without data, {', and '.join(dict.fromkeys(guesses))}"
        if guesses
        else None
    )
