"""A session runs a Design a piece at a time, for a program outside it that provides its data as it goes.

Each kernel, and each array that is named, waits at a gate: a lock that only the session releases.
"""

from collections.abc import Mapping
from dataclasses import replace

from tilesim.design.ops import Acquire, Call, Descriptor, Loop, Op, Task, Transfer, contiguous, rewrite
from tilesim.design.tables import Actor, Design, Lock
from tilesim.native.primitives import Bytes
from tilesim.sim.actor import WORDS
from tilesim.sim.callsite import Kernel
from tilesim.sim.engine import assemble
from tilesim.sim.reference import SimPyEngine
from tilesim.sim.run import Run
from tilesim.sim.state import NEVER


class Session:
    def __init__(self, design: Design, steps: Mapping[str, int]) -> None:
        """An array in `steps` passes its gate so many bytes at a time."""
        self.design, self.steps = design, steps
        self._gates: dict[str, list[str]] = {name: [] for name in (*steps, *design.kernels)}
        self._allowed = dict.fromkeys(self._gates, 0)
        self._locks = dict(design.locks)
        actors = {name: self._gated(actor) for name, actor in design.actors.items()}
        self._world = assemble(replace(design, actors=actors, locks=self._locks), True, None)
        self._engine = SimPyEngine(self._world)

    def allow(self, name: str, total: int) -> None:
        """Lets a kernel make so many calls, or an array take so many steps, in all."""
        if (more := total - self._allowed[name]) > 0:
            self._allowed[name] = total
            self._world.inputs.forget()
            for gate in (self._world.locks[each] for each in self._gates[name]):
                gate.credits += [self._world.now] * more
                gate.serve(self._world.actors)

    def advance(self) -> None:
        """Runs until nothing can move."""
        while self._engine.due() != NEVER:
            self._world.until = NEVER
            self._engine.advance()

    def calls(self) -> dict[str, int]:
        return {kernel.row.name: kernel.calls for kernel in self._world.every(Kernel)}

    def moved(self, name: str) -> int:
        """Returns the bytes of an array that have been sent, or have arrived."""
        world, array = self._world, self.design.arrays[name]
        words = {actor: world.actors[world.ranks[actor]].totals[WORDS] for actor in array.shares}
        return min(words[actor] * array.nbytes // share for actor, share in array.shares.items())

    def output(self, name: str) -> Bytes:
        return self._world.outputs.data[name].reshape(-1)

    def record(self) -> Run:
        """Returns the outputs so far and their times, with no accounts."""
        world = self._world
        for log in world.logs:
            log.close()
        return Run(
            design=self.design,
            cycles=world.now,
            finished=True,
            first_input=max(0, world.inputs.first),
            first_words={},
            ends={},
            longest_iteration=0,
            delivered={},
            outputs=world.outputs.data,
            stamps=world.stamps,
            accounts={},
            locks={},
            blocked={},
            hazards=(),
            overflows=(),
            drops=(),
            polls=(),
            rewrites=(),
            pending={},
            kernels={},
        )

    def _gated(self, actor: Actor) -> Actor:
        def gated(op: Op) -> Op:
            if isinstance(op, Call):
                return Loop(1, (self._gate(op.kernel, actor), op))
            if actor.owner not in self.steps or not isinstance(op, Task | Transfer):
                return op
            gate, array = self._gate(actor.owner, actor), self.design.arrays[actor.owner]
            if (step := self.steps[actor.owner]) == array.nbytes:
                return Loop(1, (gate, op))
            whole = op if isinstance(op, Transfer) else op.chain[0].transfer
            assert whole
            words = step // self.design.streams[whole.stream].word
            pieces = [
                replace(whole, access=contiguous(words, n * words)) for n in range(array.nbytes // step)
            ]
            if isinstance(op, Task):
                return Task(tuple(Descriptor(gate, piece) for piece in pieces), len(pieces))
            return Loop(1, tuple(each for piece in pieces for each in (gate, piece)))

        return replace(actor, program=rewrite(actor.program, gated))

    def _gate(self, name: str, actor: Actor) -> Acquire:
        gate = f"the gate of {name} at {actor.name}"
        if gate not in self._locks:
            self._locks[gate] = Lock(name=gate, owner=name, location=actor.location, kind="full", initial=0)
            self._gates[name].append(gate)
        return Acquire(gate)
