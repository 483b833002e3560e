"""This module collects a kernel's statements.

The Python language and the readers of other languages all record here.
"""

import sys
from collections import Counter as Tally
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, cast

from tilesim.kernel.elements import ACCUMULATORS, mask
from tilesim.kernel.estimates import with_estimates
from tilesim.kernel.ir import (
    INSTRUCTION,
    UNBOUNDED,
    Access,
    Affine,
    Counter,
    File,
    Op,
    Operand,
    Program,
    Register,
    Statement,
)
from tilesim.kernel.liveness import pruned
from tilesim.kernel.precision import with_precisions
from tilesim.machine.core import Core
from tilesim.machine.device import Datapath
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, Refused, Rejected

if TYPE_CHECKING:
    from tilesim.machine.accelerators import Slice

Target = Core | Datapath  # what a kernel is traced for

MAX_STATEMENTS = 50_000
MAX_LOOP_DEPTH = 16  # Python compiles no more than 20 nested loops
MAX_DEPTH = 90  # nor 100 levels of indentation
MAX_BITS = 8192

_LANGUAGE = str(Path(__file__).parent)
_CARRY_HINT = "keep it in `k.variable(...)` and change it with `.set(...)`"


class Mistake(Exception):
    """A Mistake is a fault in a kernel. `trace` finds its line from the traceback."""

    def __init__(
        self,
        code: str,
        message: str,
        verdict: type[Rejected] = Invalid,
        figures: tuple[int, int, str] | tuple[()] = (),  # needed, available, and their unit
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.verdict, self.figures = code, message, verdict, figures

    def at(self, location: Location) -> Rejected:
        return self.verdict(Diagnostic(self.code, self.message, location, *self.figures))


def mistyped(message: str) -> Mistake:
    return Mistake("kernel-type", message)


def unsupported(message: str) -> Mistake:
    return Mistake("kernel-unsupported", message, Refused)


def past_limit(code: str, message: str, needed: int, available: int, unit: str) -> Mistake:
    return Mistake(code, message, Refused, (needed, available, unit))


def misplaced(message: str) -> Mistake:
    return Mistake("kernel-control", message)


def uncarried(name: str) -> Mistake:
    return misplaced(f"`{name}` changes in this loop, whose body is traced only once; {_CARRY_HINT}")


def caller() -> FrameType:
    """Returns the innermost frame that is neither the language's own nor in a module that asks to be hidden."""
    frame = sys._getframe(1)
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_LANGUAGE)
        or frame.f_globals.get("__name__") == "contextlib"
        or "__tracebackhide__" in frame.f_globals
    ):
        frame = frame.f_back
    return frame


_location = lru_cache(maxsize=4096)(Location)


def here() -> Location:
    frame = caller()
    return _location(frame.f_code.co_filename, frame.f_lineno)


@dataclass(eq=False)
class Region:
    """A Region is the kernel's top level, or the body of a loop or a branch."""

    location: Location
    runs: int = 1  # times in a call, if every branch is taken
    conditional: bool = False  # whether the data decides how often it runs
    counter: Counter | None = None
    single_passes: int = 0  # the loops of one pass that are open in it, which are written straight into it
    statements: list[Statement] = field(default_factory=list)
    known: dict[Any, Register] = field(default_factory=dict)  # results, so that none is computed twice


class Recorder:
    def __init__(self, target: Target, location: Location) -> None:
        self.target = target
        self.location: Location | None = None  # of what is recorded next; by default, the Python line
        self.on_core = isinstance(target, Core)
        self.on_fabric = isinstance(target, Datapath) and target.general
        self.on_slice = not (self.on_core or self.on_fabric)
        self.internal: list[Operand] = []  # the fills of a slice's own memories
        self._open_to_operations = not self.on_slice
        self.regions = [Region(location)]
        self.producer: dict[Register, Op] = {}
        self.work: Tally[int] = Tally()  # multiply-accumulates in a call, by their operand pair's peak rate
        self.notes: dict[str, None] = {}  # for the report, of what is modelled only roughly
        self.precisions: dict[Register, int] = {}  # of the multiplier's results, where the core says
        self.epoch = 0  # advances wherever paths of control part or meet
        self._home: dict[Register, Region] = {}
        self._numbers = count()

    @property
    def region(self) -> Region:
        return self.regions[-1]

    @property
    def core(self) -> Core:
        return self.require_core()

    def require_core(self) -> Core:
        if not isinstance(self.target, Core):
            raise unsupported(
                f"this is for the core of a tile array, and the kernel is on {self.target.noun}"
            )
        return self.target

    @property
    def slice(self) -> "Slice":
        if not self.on_slice:
            noun = self.target.noun if isinstance(self.target, Datapath) else "the core of a tile array"
            raise unsupported(f"this is for a Torq slice, and the kernel is on {noun}")
        return cast("Slice", self.target)

    @contextmanager
    def instruction(self, detail: object) -> Iterator[None]:
        """Records one instruction of a slice. The operations in the block give its values."""
        self._open_to_operations = True
        self.record(INSTRUCTION, None, (), detail=detail)
        yield
        self._open_to_operations = False

    @contextmanager
    def at_top(self, region: Region) -> Iterator[None]:
        """What the block records comes first in `region`, which is still open."""
        regions, later = self.regions, region.statements
        self.regions, region.statements = regions[: regions.index(region) + 1], []
        yield
        self.regions = regions
        region.statements += later

    def here(self) -> Location:
        return self.location or here()

    def number(self) -> int:
        number = next(self._numbers)
        if number > MAX_STATEMENTS:
            message = f"the kernel has over {MAX_STATEMENTS:,} operations; `range` unrolls, `k.loop` does not"
            raise Mistake("kernel-program-size", message, Refused)
        return number

    def register(self, dtype: DType, lanes: int, scalar: bool = False) -> Register:
        if lanes < 1 or lanes * dtype.bits > MAX_BITS:
            raise mistyped(f"a value holds from 1 lane to {MAX_BITS:,} bits, not {lanes:,} lanes of {dtype}")
        file: File = "accumulator" if dtype.name in ACCUMULATORS else "vector"
        register = Register(self.number(), dtype, lanes, "scalar" if scalar or dtype is mask else file)
        self._home[register] = self.region
        return register

    def compute(
        self,
        opcode: str,
        inputs: tuple[Register, ...],
        kind: tuple[DType, int, bool],
        instructions: tuple[str, ...],
        detail: Any = None,
        macs: int = 0,
    ) -> Register:
        """Records an operation with no side effect. `kind` is the result's type, lanes and scalarness."""
        key = (opcode, inputs, kind, kind[0].precision, detail)
        if key not in self.region.known:
            result = self.region.known[key] = self.register(*kind)
            self.producer[result] = self.record(opcode, result, inputs, instructions, detail, macs=macs)
        return self.region.known[key]

    def record(
        self,
        opcode: str,
        result: Register | None,
        inputs: tuple[Register, ...],
        instructions: tuple[str, ...] = (),
        detail: Any = None,
        access: Access | None = None,
        macs: int = 0,
    ) -> Op:
        if not self._open_to_operations:
            raise unsupported(
                "a Torq slice has only its own instructions: a tensor's `load` and `store`, "
                "the product-accumulates and `rescale_clamp`"
            )
        self.check_reach(inputs if result is None else (*inputs, result))
        if result is None:
            self.number()
        op = Op(opcode, result, inputs, detail, instructions, self.here(), access, macs)
        self.region.statements.append(op)
        return op

    def check_reach(self, registers: Iterable[Register]) -> None:
        for register in registers:
            home = self._home.get(register)
            if home is None:
                raise misplaced("this value belongs to another kernel")
            if home not in self.regions:
                line = home.location.line
                raise misplaced(f"this value was made in the loop or branch of line {line}; {_CARRY_HINT}")

    def check_counters(self, affine: Affine) -> None:
        running = [region.counter for region in self.regions]
        if any(counter not in running for counter, _ in affine.terms):
            raise misplaced("this index belongs to a loop that has ended")

    def open(self, counter: Counter | None) -> Region:
        """Begins a loop over `counter`, or else a branch."""
        loops = sum(region.counter is not None for region in self.regions) + (counter is not None)
        if loops > MAX_LOOP_DEPTH or len(self.regions) > MAX_DEPTH:
            raise misplaced(
                f"loops nest at most {MAX_LOOP_DEPTH} deep, and with branches at most {MAX_DEPTH}"
            )
        is_counted = counter is not None and counter.trips < UNBOUNDED
        runs = self.region.runs * (counter.trips if counter and is_counted else 1)
        self.regions.append(Region(self.here(), runs, self.region.conditional or not is_counted, counter))
        self.epoch += 1
        return self.region

    def close(self, region: Region) -> tuple[Statement, ...]:
        if self.region is not region:
            line = self.region.location.line
            raise misplaced(f"the loop of line {line} was left early; to leave a `k.loop`, use `k.break_if`")
        self.epoch += 1
        return tuple(self.regions.pop().statements)

    def program(
        self,
        name: str,
        operands: Iterable[Operand],
        notes: Iterable[str] = (),
        from_library: bool = False,
        useful_macs: int | None = None,
    ) -> Program:
        """Ends the recording."""
        top = self.regions[0]
        operands = (*operands, *self.internal)
        body = with_estimates(pruned(self.close(top)), {operand.name: operand for operand in operands})
        if self.on_core and self.core.accumulator_bits:
            body = with_precisions(body, self.core.accumulator_bits, self.precisions)
        return Program(
            name=name,
            operands=operands,
            notes=(*notes, *self.notes),
            body=body,
            location=top.location,
            from_library=from_library,
            peak_macs=max(self.work, key=self.work.__getitem__, default=0),
            useful_macs=useful_macs,
        )
