"""A kernel scheduled on a VLIW core, and what a call of it costs."""

from collections import Counter as Tally
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import mul

from tilesim.kernel.ir import Branch, Program, walk
from tilesim.kernel.schedule import registers
from tilesim.kernel.schedule.code import instructions
from tilesim.kernel.schedule.cost import Account, Cost, accounts, conflicts
from tilesim.kernel.schedule.lowering import lower
from tilesim.kernel.schedule.segments import Piece, Segment, Sequencer, segments
from tilesim.kernel.schedule.timeline import Step, timeline
from tilesim.machine.core import Core
from tilesim.spec.diagnostics import Diagnostic, Refused


@dataclass(frozen=True, eq=False)
class Schedule:
    program: Program
    core: Core
    pieces: tuple[Piece, ...]
    entry_cycles: int  # the caller's share: setting up each port, and the call with its delay slots
    conflicts: Mapping[tuple[str, str], int]  # cycles a call in which two operands are accessed together
    assumption: str | None  # what `cost` assumes without branch counts, if they matter
    program_bytes: int
    stack_bytes: int
    warnings: tuple[Diagnostic, ...]
    timeline: tuple[Step, ...]
    _accounts: Sequence[Account]
    _costs: dict[object, list[tuple[int, ...]]] = field(default_factory=dict)
    dma_stalls: int = 0  # cycles that a call expects to lose to DMA channels, once it has been placed

    @property
    def peak_macs(self) -> int:
        return self.program.peak_macs

    def bank_use(self, operand: str) -> float:
        """The cycles of a call in which it holds each bank of its pair. A short access holds one of the two."""
        return sum(account.assumed * account.accesses[operand] for account in self._accounts) / 2

    def cost(self, layout: Mapping[str, range], region: int, counts: Sequence[int] | None = None) -> Cost:
        """One call with its operands at `layout`, where addresses with equal `address // region` conflict.

        `counts` say how often the call took each branch.
        """
        key = (region, *layout.items())
        if key not in self._costs:
            self._costs[key] = list(
                zip(*(account.cost(layout, region) for account in self._accounts), strict=True)
            )
        runs = [account.assumed for account in self._accounts] if counts is None else [1, *counts]
        return self._total(*(round(sum(map(mul, column, runs))) for column in self._costs[key]))

    @property
    def ideal_cost(self) -> Cost:
        """One call in which no two operands share a bank pair."""
        apart = {operand.name: range(index, index + 1) for index, operand in enumerate(self.program.operands)}
        return self.cost(apart, region=1)

    def _total(self, cycles: int, memory: int, macs: int, multiplier: int) -> Cost:
        useful = self.program.useful_macs
        macs = macs if useful is None else min(useful, macs)
        return Cost(self.entry_cycles + cycles, memory + self.dma_stalls, macs, multiplier)


def schedule(program: Program, core: Core) -> Schedule:
    """Raises Refused if the core lacks an instruction, the registers or the program memory."""
    code = lower(program, core)
    densest = -(-sum(1 for _ in instructions(code)) // len(core.slots)) * core.bundle_bits.most // 8
    _check_size(program, core, densest, "at least")
    spills = registers.fit(code, program, core)
    pieces = Sequencer(core).place(code)
    size = sum(code_bytes(segment, core) for segment in segments(pieces))
    _check_size(program, core, size, "about")
    ports = sum(operand.role in ("in", "out") for operand in program.operands)
    entry = ports * core.control.port_setup + 1 + core.control.delay_slots
    ledger = accounts(pieces, core)
    return Schedule(
        program=program,
        core=core,
        pieces=pieces,
        entry_cycles=entry,
        conflicts=conflicts(ledger),
        assumption=_assumption(program),
        program_bytes=size,
        stack_bytes=spills.stack_bytes,
        warnings=spills.warnings,
        timeline=timeline(pieces, entry),
        _accounts=ledger,
    )


def code_bytes(segment: Segment, core: Core) -> int:
    """An estimate: a bundle grows from the least size to the most with the slots that it fills."""
    least, most = core.bundle_bits.least, core.bundle_bits.most
    bits = segment.wait * least
    for phase in segment.phases([(issue.time, issue) for issue in segment.issues]):
        filled = Tally(time for time, _ in phase.events).values()
        extra = sum(-(-count * (most - least) // (len(core.slots) * least)) for count in filled)
        is_steady = len(phase.events) == len(segment.issues)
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
    shares = sorted({statement.taken for statement in walk(program.body) if isinstance(statement, Branch)})
    if not shares:
        return None
    often = " or ".join(f"{share:.0%}" for share in shares)
    return f"`{program.name}` branches on its data; without data, a branch is taken {often} of the time"
