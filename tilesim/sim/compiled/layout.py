"""Which fields of the model the native loop sees, and which of its methods it calls."""

from tilesim.sim.actor import Actor, Counter
from tilesim.sim.arrays import Drains, Feeds
from tilesim.sim.channel import Channel
from tilesim.sim.compiled.image import Link, List, Struct
from tilesim.sim.compiled.lines import instructions
from tilesim.sim.core import Core
from tilesim.sim.flow import KEPT, ClosedForm, Flow, Recurrence
from tilesim.sim.kernel import Kernel, Overlap
from tilesim.sim.lock import Semaphore
from tilesim.sim.transfer import Job
from tilesim.sim.world import DramPort

SPARE = 1024  # credits, or finished tasks, by which a list that the design doesn't bound can grow

_FIXED, _CHANGING = List(None), List(None, changes=True)

COUNTER = Struct("Counter", "total", "limit mark", methods=(Counter.wraps,))
LOCK = Struct(
    "Lock",
    "held held_since held_cycles credit_cycles acquires blocked_acquires wait_cycles max_wait",
    links={
        "credits": Link(_CHANGING, room=lambda lock: min(lock.limit, SPARE)),
        "waiting": Link(_CHANGING, room=lambda lock: len(lock.claims)),
    },
    methods=(Semaphore.grant, Semaphore.count_release, Semaphore.end_hold),
)
CLAIM = Struct("Claim", "held released wanted", "latency", {"lock": Link(LOCK)})


def _remembered(flow: Flow) -> int:
    """The most words before an end's latest descriptor that a flow can't yet forget."""
    return 3 * flow.deepest + 2


_FLOW_LISTS = {name: Link(_CHANGING) for name in ("posted", "reach", "firsts")}
STARTS = Struct("Starts", fixed="period", links={"words": Link(_CHANGING), "leads": Link(_CHANGING)})
TERM = Struct("Term", fixed="words ticks", links={"starts": Link(STARTS)})
CLOSED_FORM = Struct(
    "ClosedForm",
    fixed="ticks deepest recall",
    links={
        **_FLOW_LISTS,
        "starts": Link(List(List(STARTS)), room=lambda flow: _remembered(flow) + KEPT),
        "terms": Link(List(List(TERM))),
    },
    methods=(Flow.horizon, ClosedForm.post, ClosedForm.time),
)
RECURRENCE = Struct(
    "Recurrence",
    fixed="ticks deepest recall",
    links={
        **_FLOW_LISTS,
        **{name: Link(_FIXED) for name in ("periods", "latencies", "depths")},
        **{name: Link(_CHANGING) for name in ("begun", "timed")},
        "times": Link(List(_CHANGING), room=lambda flow: 3 * (flow.longest + _remembered(flow))),
    },
    methods=(Flow.horizon, Recurrence.post, Recurrence.earliest, Recurrence.time),
)
PIPE = Struct(
    "Pipe",
    links={
        "waiting": Link(_CHANGING),
        "closed": Link(CLOSED_FORM, lambda pipe: pipe.flow if isinstance(pipe.flow, ClosedForm) else None),
        "shallow": Link(RECURRENCE, lambda pipe: pipe.flow if isinstance(pipe.flow, Recurrence) else None),
    },
)

WRITER = Struct("Writer", "moved owed closed first_end middle_end last_end", "share")
JOB = Struct(
    "Job",
    fixed="end words word period ticks setup work burst feeds",
    links={"pipe": Link(PIPE), "writer": Link(WRITER)},
    methods=(Job.cycles,),
)
KERNEL = Struct(
    "Kernel",
    "calls",
    "weight",
    {
        "wheels": Link(List(Struct("Wheel", fixed="hold copies"))),
        "overlaps": Link(
            List(Struct("Overlap", fixed="hold restart cycles", methods=(Overlap.carries,))),
            lambda kernel: [overlap for overlap, _ in kernel.overlaps],
        ),
        "costs": Link(
            List(Struct("Cost", fixed="busy memory macs")),
            lambda kernel: [kernel.in_phase(phase).assumed for phase in range(kernel.phases)],
        ),
    },
    (Kernel.phase,),
)
QUEUE = Struct(
    "Queue",
    "pushes host",
    "channel awaited limit",
    {
        "tasks": Link(_CHANGING, room=lambda queue: queue.limit),
        "finished": Link(_CHANGING, room=lambda queue: SPARE),
    },
)
INSTRUCTION = Struct(
    "Instruction",
    fixed="op amount other reason",
    links={
        "counter": Link(COUNTER),
        "claim": Link(CLAIM),
        "held": Link(CLAIM),
        "job": Link(JOB),
        "pipe": Link(PIPE),
        "kernel": Link(KERNEL),
        "queue": Link(QUEUE),
        "tally": Link(_CHANGING),
    },
)
ACTOR = Struct(
    "Actor",
    "pc now due reason work dram_wait retry ready next_lock_op last_lap left",
    "rank tail lock_interval lock_stall drain continuous stream_reason dram_reason",
    {"tally": Link(_CHANGING, changes=True), "code": Link(List(INSTRUCTION), instructions)},
    (Actor.settle, Actor.issued, Actor.granted, Channel.burst_granted, Core.charge),
)
LOOP = Struct(
    "Loop",
    "now until end events fault",
    "rank_bits horizon lock_limit",
    {
        "agenda": Link(_CHANGING, room=lambda loop: len(loop.actors)),
        "actors": Link(List(ACTOR)),
        "dram": Link(Struct("Dram", "free", "ticks byte", methods=(DramPort.start,))),
        "feeds": Link(Struct("Feeds", "first", methods=(Feeds.sent,))),
        "drains": Link(Struct("Drains", "owed longest last_end", "iterations", methods=(Drains.received,))),
    },
)

# Why the loop gave up.
OVERFLOW, DROP, FULL, TOO_LATE = range(1, 5)
