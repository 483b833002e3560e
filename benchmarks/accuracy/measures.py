"""Runs a case, and takes each figure from the run in the way that its source did."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, median

from benchmarks.accuracy.cases import Case, Figure
from tilesim.analysis.recording import Recording, Span
from tilesim.analysis.timing import KernelTime, measure
from tilesim.analysis.topology import Topology
from tilesim.design.ops import Loop, Transfer, contiguous
from tilesim.design.tables import Actor
from tilesim.kernel.schedule import Schedule
from tilesim.kernel.schedule.segments import Segment, segments
from tilesim.search.candidate import prepare
from tilesim.sim.engine import simulate

_OF_WHOLE_RUNS = "steady_rate", "launch_time", "launch_rate"
_SCALES = {"us": 1e-6, "ms": 1e-3, "GB/s": 1e9, "GFLOPS": 1e9, "TFLOPS": 1e12, "tokens/s": 1}


class Trace:
    """A case's run, with what each actor did in it."""

    def __init__(self, case: Case) -> None:
        mapped = prepare(case.machine, case.workload, case.settings)
        self.machine = mapped.machine
        actors = {name: _first_word_apart(actor) for name, actor in mapped.design.actors.items()}
        self.design = replace(mapped.design, actors=actors)
        # A figure of a whole run needs no trace, so fast-forward can shorten it.
        is_whole = all(figure.measure in _OF_WHOLE_RUNS for figure in case.figures)
        recording = None if is_whole else Recording(self.design)
        run = simulate(self.design, values=False, sink=recording)
        self.intervals = {name: list(recording.spans(name)) for name in actors} if recording else {}
        assert run.finished, f"{case.name} deadlocks"
        self.timing, self.clock, self.ends = (
            measure(run, Topology(self.design)),
            float(self.design.clock),
            run.ends,
        )

    def transfers(self, actor: str) -> list[Span]:
        """A DRAM channel has one for each burst."""
        return [each for each in self.intervals[actor] if isinstance(each.activity.line, Transfer)]

    def first_words(self, way: str) -> list[int]:
        """The cycle of each steady iteration's first word, at the first port that runs this way."""
        port = next(a for a in self.design.actors.values() if a.kind == "port" and a.way == way)
        count = self.design.iterations
        return [each.end for each in self.transfers(port.name)[::2]][count // 2 : count - count // 8]

    @property
    def schedule(self) -> Schedule:
        return next(kernel.schedule for kernel in self.design.kernels.values() if kernel.schedule)

    @property
    def kernel(self) -> KernelTime:
        """The one kernel of the case, or the core that calls it."""
        return self.timing.kernels.get("main") or next(iter(self.timing.kernels.values()))

    @property
    def loop(self) -> Segment:
        """The hardware loop that takes longest."""
        return max((s for s in segments(self.schedule.pieces) if s.trips > 1), key=lambda s: s.cycles)

    @property
    def return_cycles(self) -> int:
        return 1 + self.machine.core.control.delay_slots


def _first_word_apart(actor: Actor) -> Actor:
    """A PLIO doesn't pause between transfers, so this shows when an iteration starts and changes no time."""
    match actor.kind, actor.program:
        case "port", (Loop(count, (Transfer() as whole,)),) if whole.access.words > 1:
            pieces = contiguous(1), contiguous(whole.access.words - 1, 1)
            return replace(actor, program=(Loop(count, tuple(replace(whole, access=a) for a in pieces)),))
    return actor


Measure = Callable[[Trace, Figure], float]
MEASURES: dict[str, Measure] = {}


def _measure(function: Measure) -> Measure:
    MEASURES[function.__name__] = function
    return function


@_measure
def samples(trace: Trace, figure: Figure) -> float:
    """MSa/s, from the spacing of the iterations' first input samples."""
    starts = trace.first_words("mm2s")
    return figure.work * trace.clock / 1e6 * (len(starts) - 1) / (starts[-1] - starts[0])


@_measure
def latency(trace: Trace, _: Figure) -> float:
    """Nanoseconds from an iteration's first input sample to its first output sample."""
    pairs = zip(trace.first_words("mm2s"), trace.first_words("s2mm"), strict=True)
    return fmean(out - start for start, out in pairs) / trace.clock * 1e9


@_measure
def steady_rate(trace: Trace, figure: Figure) -> float:
    """Of a run so long that its start doesn't matter. `work` is that of an iteration."""
    assert trace.timing.period_cycles
    return figure.work * trace.clock / trace.timing.period_cycles / _SCALES[figure.unit]


def _host_seconds(trace: Trace, figure: Figure) -> float:
    """Each iteration after the first takes a period."""
    assert trace.timing.period_cycles and trace.machine.host.launch_time
    cycles = trace.ends[0] + (figure.repeats - 1) * trace.timing.period_cycles
    return cycles / trace.clock + float(trace.machine.host.launch_time)


@_measure
def launch_time(trace: Trace, figure: Figure) -> float:
    """Of one launch, by the host's clock."""
    return _host_seconds(trace, figure) / _SCALES[figure.unit]


@_measure
def launch_rate(trace: Trace, figure: Figure) -> float:
    """`work` is that of the whole launch."""
    return figure.work / _host_seconds(trace, figure) / _SCALES[figure.unit]


@_measure
def call_cycles(trace: Trace, _: Figure) -> float:
    """From one call to the next."""
    assert trace.kernel.cycles_per_call
    return trace.kernel.cycles_per_call


@_measure
def flops(trace: Trace, figure: Figure) -> float:
    """GFLOP/s of calls in a row."""
    assert trace.kernel.cycles_per_call
    return figure.work * trace.clock / 1e9 / trace.kernel.cycles_per_call


@_measure
def kernel_cycles(trace: Trace, _: Figure) -> float:
    """Inside the function, as a profile counts."""
    assert trace.kernel.cycles_per_call
    return trace.kernel.cycles_per_call - trace.schedule.entry_cycles


@_measure
def body_cycles(trace: Trace, figure: Figure) -> float:
    """Between markers at the two ends of the function's body."""
    return kernel_cycles(trace, figure) - trace.return_cycles


@_measure
def program_cycles(trace: Trace, _: Figure) -> float:
    """From reset to the end of a program whose statements are inline."""
    calls = trace.kernel.calls and trace.kernel.calls * (trace.schedule.entry_cycles + trace.return_cycles)
    return (
        max([trace.design.actors["main"].timing.wake, *(each.end for each in trace.intervals["main"])])
        - calls
    )


@_measure
def ii(trace: Trace, _: Figure) -> float:
    return trace.loop.interval


@_measure
def core_busy(trace: Trace, _: Figure) -> float:
    return 100 * fmean(kernel.steady_busy or 0 for kernel in trace.timing.kernels.values())


@_measure
def core_stall_cycles(trace: Trace, _: Figure) -> float:
    """Over the whole run, whose last call the last output may overtake."""
    return _stalls_per_call(trace) * trace.design.iterations


@_measure
def stalls_per_pass(trace: Trace, _: Figure) -> float:
    return _stalls_per_call(trace) / trace.loop.trips


def _stalls_per_call(trace: Trace) -> float:
    first = next(each for each in trace.intervals["main"] if each.busy)
    return first.end - first.start - first.busy


@_measure
def transfer_cycles(trace: Trace, figure: Figure) -> float:
    """From the end of the wait for the lock to the end of the descriptor."""
    return median(each.end - each.start for each in trace.transfers(figure.of))


@_measure
def active_cycles(trace: Trace, figure: Figure) -> float:
    """In which a block's words are moving."""
    return trace.transfers(figure.of)[0].busy - trace.machine.dma.descriptor_gap


@_measure
def task_cycles(trace: Trace, figure: Figure) -> float:
    """Of a DRAM channel's task, which starts once the other end has the data or the room."""
    timing, last = trace.design.actors[figure.of].timing, trace.transfers(figure.of)[-1]
    if not timing.drain:
        return last.end
    sender = next(name for name, op, _ in trace.design.operations() if _sends_on(op, last))
    return last.end + timing.drain - trace.transfers(sender)[0].start


def _sends_on(op: object, interval: Span) -> bool:
    assert isinstance(interval.activity.line, Transfer)
    return isinstance(op, Transfer) and op.stream == interval.activity.line.stream and op.end == 0


@_measure
def delivery_cycles(trace: Trace, figure: Figure) -> float:
    """From when the sender has its lock until the receiver has the last word."""
    return trace.transfers("receive")[-1].end - trace.transfers(figure.of)[0].start


def _hops(trace: Trace, figure: Figure) -> int:
    sender, receiver = (trace.design.actors[name].tile for name in (figure.of, "receive"))
    assert sender and receiver
    return sender.distance(receiver)


@_measure
def hop_latency(trace: Trace, figure: Figure) -> float:
    """The last word's time on the way, less its last step, for each switch."""
    on_the_way = trace.transfers("receive")[-1].end - trace.transfers(figure.of)[-1].end
    return (on_the_way - trace.machine.stream.local_latency) / _hops(trace, figure)


@_measure
def gap_cycles(trace: Trace, figure: Figure) -> float:
    """What the last descriptor of a chain takes beyond its words."""
    last = trace.transfers(figure.of)[-1]
    assert isinstance(last.activity.line, Transfer)
    return last.end - last.start - last.activity.line.access.words


@_measure
def backpressure_delay(trace: Trace, figure: Figure) -> float:
    """Words that left the sender while the receiver's lock was shut, less those that the switches hold."""
    sent, received, switch = (
        trace.transfers(figure.of)[0],
        trace.transfers("receive")[0],
        trace.machine.stream,
    )
    assert isinstance(sent.activity.line, Transfer)
    afterwards = sent.end - received.start - trace.machine.dma.descriptor_gap - 1
    return (
        sent.activity.line.access.words
        - afterwards
        - _hops(trace, figure) * switch.hop_beats
        - switch.local_beats
    )
