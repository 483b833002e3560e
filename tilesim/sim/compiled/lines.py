"""An actor's code as instructions for the native loop, with every name looked up."""

from typing import NamedTuple

from tilesim.design.ops import Acquire, Call, Delay, Move, Push, Release, Transfer, Turn, Wait
from tilesim.sim.actor import Actor, Counter
from tilesim.sim.channel import Channel
from tilesim.sim.code import Again, Done, Fetch, Finish, Line, Return, Serve
from tilesim.sim.core import Core
from tilesim.sim.host import Host
from tilesim.sim.kernel import Kernel
from tilesim.sim.lock import Claim
from tilesim.sim.stream import Pipe
from tilesim.sim.tally import Tally
from tilesim.sim.transfer import Job
from tilesim.sim.world import TaskQueue

ACQUIRE, RELEASE, START, FINISH, CALL, AGAIN, DELAY, MOVE, TURN, PUSH, WAIT, SERVE, DONE, PASS, END = range(
    15
)


class Instruction(NamedTuple):
    op: int
    amount: int = 0  # credits, words or cycles; or the line to go to
    other: int = 0  # the credits whose hold a release ends, or the end of a stream
    reason: int = 0
    counter: Counter | None = None
    claim: Claim | None = None
    held: Claim | None = None
    job: Job | None = None
    pipe: Pipe | None = None
    kernel: Kernel | None = None
    queue: TaskQueue | None = None
    tally: Tally | None = None


def instructions(actor: Actor) -> list[Instruction]:
    return [*(_instruction(actor, line, index) for index, line in enumerate(actor.code)), Instruction(END)]


def _instruction(actor: Actor, line: Line, index: int) -> Instruction:
    counter, world = actor.counters.get(index), actor.world
    match line:
        case Acquire():
            return Instruction(ACQUIRE, line.count, 0, actor.lock_reason(line), counter, actor.claims[index])
        case Release():
            held, ended = actor.hold_ended(line)
            reason, claim = actor.lock_reason(line), actor.claims[index]
            return Instruction(RELEASE, line.count, ended, reason, counter, claim, held)
        case Again():
            return Instruction(AGAIN, line.start, counter=counter)
        case Delay():
            return Instruction(DELAY, line.cycles, reason=actor.delay_reason)
        case Fetch():
            return Instruction(DELAY, line.cycles, reason=actor.dram_reason)
        case Serve() | Done():
            return Instruction(SERVE if isinstance(line, Serve) else DONE, queue=world.queues[actor.name])
        case Transfer() if isinstance(actor, Channel):
            return Instruction(START, job=actor.jobs[index])
        case Finish() if isinstance(actor, Channel):
            return Instruction(FINISH, job=actor.jobs[index - 1])
        case Push() if isinstance(actor, Host):
            return Instruction(PUSH, actor.entry(line), queue=world.queues[line.channel])
        case Wait():
            return Instruction(WAIT, queue=world.queues[line.channel])
    assert isinstance(actor, Core)
    return _core_instruction(actor, line)


def _core_instruction(core: Core, line: Line) -> Instruction:
    match line:
        case Call() if not line.body:
            return Instruction(CALL, kernel=core.kernels[line.kernel])
        case Return():
            return Instruction(CALL, line.spent, kernel=core.kernels[line.kernel])
        case Move():
            pipe = core.world.pipes[line.stream]
            return Instruction(MOVE, line.words, line.end, core.move_reason(line), pipe=pipe)
        case Turn():
            return Instruction(TURN, tally=core.tallies[line.kernel])
    assert isinstance(line, Call | Finish)  # what is left moves only values
    return Instruction(PASS)
