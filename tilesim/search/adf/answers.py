"""The calls of `main` that wait are answered here. Each public method takes one kind of message."""

from collections.abc import Callable, Iterator
from functools import partial
from math import ceil
from typing import Any, NamedTuple

from tilesim.analysis.outputs import arrays_of
from tilesim.design.tables import Design
from tilesim.frontends.adf.netlist import Pin, pin_of
from tilesim.frontends.adf.runs import Runs
from tilesim.frontends.adf.script import Hang, Script
from tilesim.frontends.adf.supplies import Queue, Supply
from tilesim.report.files import write_outputs
from tilesim.search.adf.rehearsal import Rehearsal
from tilesim.sim.session import Session
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid

QUESTIONS = "wait", "end", "wait_port", "read", "profile", "count", "no_address"

_MOST_REWRITES = 16  # of the output files at a `wait`, as each writes them whole; `end` always does
_NO_COUNTER = -1


class Answer(NamedTuple):
    result: int = 0
    writes: tuple[tuple[int, bytes], ...] = ()  # to the program's memory


class Stalled(Exception):
    """The graph has all that it needs from `main`, and still can't go on. The run for the report finds why."""


class _Counter(NamedTuple):
    what: str
    runs: Runs
    port: str
    first: int  # the word at which it started
    words: int


class Answers:
    def __init__(self, script: Script, mapped: Callable[[Runs, int], Design], opens_files: bool) -> None:
        self._script, self._mapped, self._opens_files = script, mapped, opens_files
        self._rehearsals: dict[Runs, Rehearsal] = {}
        self._counters: list[_Counter] = []
        self._rewrites = 0

    def wait(self, where: Location, graph: int, cycles: int, is_last: bool = False) -> Answer:
        runs = self._script.runs_of(graph, where)
        if cycles:
            message = "tilesim does not stop a graph after so many cycles; it runs until its iterations or inputs end"
            self._script.warn(Diagnostic("adf-timing", message, where))
        if not (iterations := runs.total() if runs.asked is None else runs.asked):
            return Answer()
        self._rewrites += 1
        writes_files = self._opens_files and (is_last or self._rewrites <= _MOST_REWRITES)
        drains = any(isinstance(s, Queue) and not s.boundary.is_input for s in runs.supplies.values())
        if not (writes_files or drains):
            # Nothing that `main` can see depends on the run.
            runs.check_files(iterations)
            if reasons := runs.shortfalls(iterations):
                raise Hang.at(where, reasons)
            runs.awaited = iterations
            return Answer()
        session = self._until(
            runs, iterations, where, lambda s: self._rehearsal(runs).has_finished(s, iterations)
        )
        if writes_files:
            _write_files(session, iterations)
        return Answer(0, tuple(_arrived(runs, session)))

    def end(self, where: Location, graph: int, cycles: int) -> Answer:
        answer = self.wait(where, graph, cycles, is_last=True)
        self._script.ended(graph)
        return answer

    def wait_port(self, where: Location, node: int) -> Answer:
        runs, supply = self._script.supply_at(pin_of([node], where), where)
        return self._drained(runs, supply, where)

    def read(self, where: Location, graph: int, port: list[Any], address: int, nbytes: int) -> Answer:
        """A synchronous parameter gives each call's value in turn, and an asynchronous one the latest."""
        self._script.runs_of(graph, where)
        runs, supply = self._script.parameters(port, False, where)[0]
        parameter = supply.boundary
        if nbytes != (needed := parameter.block * parameter.dtype.bytes):
            message = f"`{parameter.name}` holds {needed:,} bytes, and this reads {nbytes:,}"
            raise Invalid(Diagnostic("data-length", message, where, needed, nbytes, "bytes"))
        if isinstance(supply, Queue):
            supply.receive(address, nbytes)
            return self._drained(runs, supply, where)
        if runs.is_running:
            message = (
                f"`{parameter.name}` is read while the graph runs, so on the chip it is a race; here it has the "
                "value of the last iteration that `main` has waited for, or zeros"
            )
            self._script.warn(Diagnostic("adf-race", message, where))
        session = self._rehearsal(runs).advance(runs.awaited)
        stop = min(runs.awaited * parameter.nbytes, session.moved(parameter.name))
        return Answer(
            0,
            (
                (
                    address,
                    session.output(parameter.name)[stop - nbytes : stop].tobytes() if stop else bytes(nbytes),
                ),
            ),
        )

    def profile(self, where: Location, what: str, node: int, nbytes: int) -> Answer:
        runs, supply = self._script.supply_at(Pin(node), where)
        port, word = supply.boundary, self._script.application.machine.dma.word
        if port.is_input or what == "other" or (what == "latency" and runs.awaited):
            self._script.warn(
                Diagnostic("adf-timing", "tilesim has no such counter, so this gives `invalid_handle`", where)
            )
            return Answer(_NO_COUNTER)
        self._rehearsal(runs).stamped.add(port.name)
        self._counters.append(
            _Counter(what, runs, port.name, runs.awaited * port.nbytes // word, nbytes // word)
        )
        return Answer(len(self._counters) - 1)

    def count(self, where: Location, handle: int) -> Answer:
        if not 0 <= handle < len(self._counters):
            raise invalid("adf-graph", "this is not a handle that `start_profiling` gave", where)
        what, runs, port, first, words = self._counters[handle]
        run = self._rehearsal(runs).advance(runs.awaited).record()
        times = list(run.stamps[port].cycles(first))
        if what == "words" or not times:
            return Answer(len(times))
        return Answer(
            ceil(
                times[0] - run.first_input if what == "latency" else times[: words or None][-1] - times[0] + 1
            )
        )

    def no_address(self, where: Location) -> Answer:
        raise invalid("adf-graph", "`main` starts a transfer before the buffer's `setAddress`", where)

    def _drained(self, runs: Runs, supply: Supply, where: Location) -> Answer:
        """Waits until all that `main` has queued at a port has moved."""
        assert isinstance(supply, Queue)
        port = supply.boundary

        def has_moved(session: Session) -> bool:
            return session.moved(port.name) >= supply.total

        iterations = 1 if port.once else -(-supply.total // port.nbytes)
        # An input may fit in the buffers, with no iteration run.
        if not (port.is_input and has_moved(session := self._rehearsal(runs).advance(iterations))):
            session = self._until(runs, iterations, where, has_moved)
        return Answer(0, tuple(_arrived(runs, session)))

    def _until(
        self, runs: Runs, iterations: int, where: Location, is_done: Callable[[Session], bool]
    ) -> Session:
        runs.awaited = max(runs.awaited, iterations if runs.asked is None else min(iterations, runs.asked))
        runs.check_files(runs.awaited)
        if is_done(session := self._rehearsal(runs).advance(iterations)):
            return session
        if reasons := runs.shortfalls(iterations):
            raise Hang.at(where, reasons)
        raise Stalled

    def _rehearsal(self, runs: Runs) -> Rehearsal:
        if runs not in self._rehearsals:
            self._rehearsals[runs] = Rehearsal(self._script.application, runs, partial(self._mapped, runs))
        return self._rehearsals[runs]


def _arrived(runs: Runs, session: Session) -> Iterator[tuple[int, bytes]]:
    for supply in runs.supplies.values():
        if isinstance(supply, Queue) and supply.receipts:
            name = supply.boundary.name
            for address, start, stop in supply.completed(session.moved(name)):
                yield address, session.output(name)[start:stop].tobytes()


def _write_files(session: Session, iterations: int) -> None:
    run = session.record()
    write_outputs(run, {name: values[:iterations] for name, values in arrays_of(run).items()})
