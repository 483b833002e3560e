"""A run leaves behind counters and final states, with no conclusions drawn."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.design.ops import Op, Push
from tilesim.design.tables import Design
from tilesim.sim.stamps import Stamps
from tilesim.spec.diagnostics import Diagnostic
from tilesim.spec.frozen import frozen


@dataclass
class Account:
    """Every cycle of a kernel or a channel has one reason: `busy`, a stall's name, or else it is idle."""

    name: str
    cycles: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    calls: int = 0
    words: int = 0
    macs: int = 0
    peak_cycles: float = 0  # that those would take at the core's peak rate
    dram_wait: int = 0  # of its stalled cycles, those in which DRAM had yet to grant a burst


@frozen
class LockRecord:
    acquires: int
    blocked_acquires: int
    wait_cycles: int
    max_wait: int
    held_cycles: int  # in which some actor held credits from it
    credit_cycles: int  # its value, summed over the cycles
    value: int
    holders: dict[str, int]
    released: dict[str, int]  # credits, by actor
    waited: dict[str, int]  # cycles from each actor's acquires until the releases that they took
    held: dict[str, int]  # cycles in which each actor held credits


class Need(NamedTuple):
    """A need is something that any one of some actors must do."""

    able: tuple[str, ...]  # those whose remaining steps do it
    ever: tuple[str, ...]  # those whose programs do it at all
    end: int | None  # of a stream


class Blocked(NamedTuple):
    op: Op | None  # None if a channel waits for a task
    since: int
    moved: int  # words of the transfer
    needs: tuple[Need, ...]  # all of them


class Hazard(NamedTuple):
    kind: Literal["unwritten", "overwritten", "race"]
    memory: str
    start: int  # bytes
    stop: int
    cycle: int
    actor: str
    others: tuple[str, ...]
    turns: tuple[int, ...]  # which of the actor's transfers or calls did it, from 1; only the first few


class Overflow(NamedTuple):
    lock: str
    actor: str
    cycle: int
    value: int


class Drop(NamedTuple):
    push: Push
    number: int  # among the pushes to its channel, from 1
    cycle: int


class Poll(NamedTuple):
    """The host had to wait for room in a channel's queue."""

    push: Push
    cycle: int


class Rewrite(NamedTuple):
    """The host wrote a descriptor that a task in a queue had yet to use."""

    push: Push
    id: int
    cycle: int


@dataclass
class Notices:
    """The instructions note these as they happen. Only the first poll or rewrite of each kind is kept."""

    overflows: list[Overflow] = field(default_factory=list)
    drops: list[Drop] = field(default_factory=list)
    polls: dict[str, Poll] = field(default_factory=dict)
    rewrites: dict[tuple[str, int], Rewrite] = field(default_factory=dict)


class KernelRecord(NamedTuple):
    calls: int
    counts: tuple[int, ...] | None  # that its calls returned, summed; None if they returned none
    cycles: int  # of all its calls, with their stalls
    longest: int


@frozen
class Run:
    design: Design
    cycles: int
    finished: bool  # whether every output arrived, and the host came to its end
    first_input: int  # cycle
    first_words: Mapping[
        tuple[str, int], int
    ]  # the cycle after the first word passed each end of each stream
    ends: Mapping[int, int]  # the cycles at which the first, the middle and the last iteration ended
    longest_iteration: int
    delivered: Mapping[str, int]  # bytes of each output
    outputs: Mapping[str, NDArray[np.uint8]] | None  # a row an iteration; None if only time was simulated
    stamps: Mapping[str, Stamps]  # of the outputs that keep them
    accounts: Mapping[str, Mapping[str, Account]]  # by actor, then by the kernel that it ran or its own name
    locks: Mapping[str, LockRecord]
    blocked: Mapping[str, Blocked]
    hazards: tuple[Hazard, ...]
    overflows: tuple[Overflow, ...]
    drops: tuple[Drop, ...]
    polls: tuple[Poll, ...]
    rewrites: tuple[Rewrite, ...]
    pending: Mapping[str, int]  # the pushed tasks that each channel has yet to finish, if any
    kernels: Mapping[str, KernelRecord]
    engine: str = "simpy"
    notes: tuple[Diagnostic, ...] = ()  # how it was run, where a user should know
