"""A rehearsal simulates one graph as far as `main` has let it go, to answer `main`. The report has a run of its own."""

from collections.abc import Callable
from dataclasses import replace

from tilesim.design.tables import Design
from tilesim.frontends.adf.dataflow import Application
from tilesim.frontends.adf.runs import Runs
from tilesim.frontends.adf.supplies import Live, Queue, Setting, Stored
from tilesim.sim.session import Session

_GROWTH = 4  # A session that is too short gives way to one so many times as long, so the work stays linear.


class Rehearsal:
    def __init__(self, application: Application, runs: Runs, mapped: Callable[[int], Design]) -> None:
        """`mapped` returns the graph's Design for so many iterations."""
        self._application, self._runs, self._mapped = application, runs, mapped
        self._live = {each.boundary.name: each for each in runs.supplies.values() if isinstance(each, Live)}
        self._session: Session | None = None
        self.stamped: set[str] = set()  # outputs whose times `main` asks for

    def advance(self, iterations: int) -> Session:
        """Runs all that can run, with room for at least so many iterations."""
        session, runs = self._with_room(max(1, iterations)), self._runs
        room, limit = session.design.iterations, runs.limit(Stored)
        for number, kernel in runs.flow.kernels.items():
            session.allow(
                kernel.name, min(room, room if limit is None else limit) * self._application.runs[number]
            )
        for name, supply in self._live.items():
            if isinstance(supply, Queue):
                session.allow(name, min(supply.total, room * supply.boundary.nbytes) // supply.step)
            elif isinstance(supply, Setting) and supply.provided() is None:
                session.allow(name, runs.awaited)  # A later iteration's value may yet change.
        session.advance()
        return session

    def has_finished(self, session: Session, iterations: int) -> bool:
        calls, counts = session.calls(), self._application.runs
        kernels = self._runs.flow.kernels.items()
        files = [
            each for each in self._runs.flow.boundaries.values() if each.kind == "plio" and not each.is_input
        ]
        return all(calls[kernel.name] >= iterations * counts[number] for number, kernel in kernels) and all(
            session.moved(each.name) >= iterations * each.nbytes for each in files
        )

    def _with_room(self, iterations: int) -> Session:
        session, steps = self._session, {name: supply.step for name, supply in self._live.items()}
        room = session.design.iterations if session else iterations
        room = room if room >= iterations else max(iterations, _GROWTH * room)
        if not (
            session
            and (session.design.iterations, session.steps) == (room, steps)
            and all(session.design.arrays[name].stamped for name in self.stamped)
        ):
            session = self._session = Session(self._fed(self._mapped(room)), steps)
        return session

    def _fed(self, design: Design) -> Design:
        arrays = dict(design.arrays)
        for name, array in design.arrays.items():
            feed = self._live.get(name, array.feed) if array.feed else None
            arrays[name] = replace(array, feed=feed, stamped=array.stamped or name in self.stamped)
        return replace(design, arrays=arrays)
