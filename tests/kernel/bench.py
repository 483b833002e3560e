"""Runs one kernel by itself, as the simulator would."""

from dataclasses import dataclass
from functools import cache, cached_property

import ml_dtypes
import numpy as np

from tilesim.dsl import Kernel, bfloat16, kernel
from tilesim.dsl.trace import trace
from tilesim.kernel import vector
from tilesim.kernel.library import LIBRARY
from tilesim.kernel.schedule import schedule
from tilesim.machine.load import load_machine
from tilesim.spec.diagnostics import Location
from tilesim.spec.document import Text

USED_AT = Location("workload.yaml", 7)
STALE = 0xFF  # a NaN in any float, so that reading padding or stale data shows
GUARD = 64


@cache
def core(machine="aie", **overrides):
    """A machine's core. `registers__vector=8` overrides `core.registers.vector`."""
    values = {"core." + key.replace("__", "."): Text(str(value), USED_AT) for key, value in overrides.items()}
    return load_machine(machine, values).core


@dataclass
class Given:
    """An `Array` argument."""

    values: np.ndarray

    def read(self, dtype, shape):
        return dtype.unpack(dtype.pack(self.values)).reshape(dtype.shaped(shape))

    def length(self, dtype):
        return np.size(self.values) // dtype.parts


def random(dtype, *shape, seed=0, most=None):
    """Values of `dtype`: floats in -1..1, and integers over their whole range or up to `most`."""
    generator = np.random.default_rng([seed, *shape])
    if dtype.is_float:
        values = generator.uniform(-1, 1, shape).astype(np.float32)
        return values.astype(ml_dtypes.bfloat16).astype(np.float32) if dtype == bfloat16 else values
    info = np.iinfo(dtype.array)
    low, high = (info.min, info.max) if most is None else (max(info.min, -most), min(info.max, most))
    return generator.integers(low, high, dtype.shaped(shape), dtype.array, endpoint=True)


class Bench:
    def __init__(self, which, on=None, /, **arguments):
        chosen = LIBRARY[which] if isinstance(which, str) else which
        self.core = on or core()
        arguments = {name: Given(v) if isinstance(v, np.ndarray) else v for name, v in arguments.items()}
        self.program = trace(
            chosen if isinstance(chosen, Kernel) else kernel(chosen), self.core, arguments, USED_AT
        )
        self.operands = {operand.name: operand for operand in self.program.operands}
        self.counts = None

    @cached_property
    def schedule(self):
        return schedule(self.program, self.core)

    @property
    def cycles(self):
        return self.schedule.ideal_cost.busy

    @cached_property
    def memories(self):
        return {name: _region(operand) for name, operand in self.operands.items() if operand.in_memory}

    @cached_property
    def compiled(self):
        return vector.load(self.program)

    def __call__(self, *inputs):
        """One call. Takes an array for each input port, in order, and returns one for each output port."""
        ins = [o for o in self.program.operands if o.role == "in" or o.role.endswith("_in")]
        data = {o.name: o.dtype.pack(values) for o, values in zip(ins, inputs, strict=True)}
        for name in data.keys() & self.memories.keys():
            self.memories[name][: self.operands[name].nbytes] = data.pop(name)
        if len(self.memories) == len(self.operands):
            self.counts = self.compiled.bind(list(self.memories.values()))()
        else:
            data = self._stream(data)
        for memory in self.memories.values():
            assert (memory.base[:GUARD] == STALE).all() and (memory.base[-GUARD:] == STALE).all()
        outs = [o for o in self.program.operands if o.role.endswith("out")]
        results = [o.dtype.unpack((data | self.memories)[o.name][: o.nbytes].copy()) for o in outs]
        return results[0] if len(results) == 1 else results

    def _stream(self, data):
        """Feed and take one word or beat at a time, in the order of the schedule's timeline."""
        call = self.compiled.start(list(self.memories.values()))
        taken = {name: [] for name, operand in self.operands.items() if operand.role.endswith("_out")}
        for port, size in (
            (step.port, step.nbytes) for step in flat(self.schedule.timeline) if hasattr(step, "port")
        ):
            if port in taken:
                taken[port].append(call.take(port, size))
            else:
                call.feed(port, data[port][:size])
                data[port] = data[port][size:]
        assert not any(len(rest) for rest in data.values())
        self.counts = call.finish()
        return {port: np.concatenate(pieces) for port, pieces in taken.items()}


def _region(operand):
    memory = np.full(operand.padded_bytes + 2 * GUARD, STALE, np.uint8)[GUARD:-GUARD]
    if operand.role in ("constant", "state"):
        memory[: operand.nbytes] = np.frombuffer(operand.initial or bytes(operand.nbytes), np.uint8)
    return memory


def flat(timeline):
    for step in timeline:
        yield from list(flat(step.steps)) * step.count if hasattr(step, "steps") else [step]


def moves(timeline):
    """The cycle and port of each move."""
    now = 0
    for step in flat(timeline):
        if hasattr(step, "port"):
            yield now, step.port
        else:
            now += step.cycles
