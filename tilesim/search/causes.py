"""When an output misses its `expect`, the usual causes are tried: layout, saturation and rounding."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from tilesim.analysis.expectations import Comparison
from tilesim.design.tables import Design, HostArray
from tilesim.formats.arrays import Supplied
from tilesim.graph.model import Kernel
from tilesim.kernel.elements import MODES, Mode
from tilesim.kernel.ir import Branch, Loop, Op, Program, Statement, operations
from tilesim.machine.model import Machine
from tilesim.search.candidate import Candidate, Mapped
from tilesim.search.evaluate import Evaluation, evaluate
from tilesim.search.rewrites.orders import divisors
from tilesim.spec import document
from tilesim.spec.diagnostics import Diagnostic, Location, Rejected, listing
from tilesim.spec.document import Table

MAX_RUNS = 24
MAX_WORK = 200_000  # lock operations and thousands of elements, over all the runs
MAX_PROGRAMS = 16  # that are compiled for other modes

_LIKELIEST = "conv_even", "positive_inf", "symmetric_inf", "floor", "symmetric_floor", "saturate", "none"
_SMALL = 0.05  # of the expected values' size: rounding makes no larger error in most elements


class _Guess(NamedTuple):
    text: str
    location: Location
    make: Callable[[], Candidate | Mapped]


def find_cause(failed: Evaluation, candidate: Candidate) -> Diagnostic | None:
    """Names a cause that accounts for every wrong element, if one of the usual ones does."""
    wrong = _mismatches(failed, failed)
    if not wrong:
        return None
    if text := _misplaced(wrong[0]) or _clipped(wrong[0]):
        return Diagnostic("cause", text, wrong[0].row.location, severity="note")
    mapped, run = failed.mapped, failed.run
    kinds: list[Mode] = ["rounding", "saturation"] if all(map(_is_small, wrong)) else ["saturation"]
    guesses = chain(
        _other_modes(mapped, kinds), _other_layouts(mapped, candidate), _transposed_inputs(mapped)
    )
    elements = mapped.design.iterations * sum(array.size for array in mapped.design.arrays.values())
    work = sum(lock.acquires for lock in run.locks.values()) + elements // 1000
    for guess in islice(guesses, min(MAX_RUNS, MAX_WORK // max(1, work))):
        with suppress(Rejected):
            trial = evaluate(guess.make(), values=True)
            if trial.arrays.keys() == failed.arrays.keys() and not _mismatches(trial, failed):
                return Diagnostic(
                    "cause", f"every element matches {guess.text}", guess.location, severity="note"
                )
    return None


def _mismatches(trial: Evaluation, failed: Evaluation) -> list[Comparison]:
    rows, expected = failed.mapped.design.arrays, failed.expected or {}
    compared = (Comparison.of(rows[n], trial.arrays[n], expected[n]) for n in expected if n in trial.arrays)
    return [each for each in compared if len(each.wrong)]


def _misplaced(compared: Comparison) -> str | None:
    """The output may hold the right values in another order."""
    row, parts = compared.row, compared.got.shape[1:]
    got, wanted = (values.reshape(-1, row.size, *parts) for values in (compared.got, compared.wanted))
    flat = (-1, *parts)
    if len(
        compared._replace(got=np.sort(got, 1).reshape(flat), wanted=np.sort(wanted, 1).reshape(flat)).wrong
    ):
        return None
    for rows in divisors(row.size)[1:-1]:
        transposed = got.reshape(len(got), rows, -1, *parts).swapaxes(1, 2).reshape(flat)
        if not len(compared._replace(got=transposed).wrong):
            return f"the layout differs: `{row.name}`, as {rows:,} x {row.size // rows:,}, is its `expect` transposed"
    return f"the layout differs: `{row.name}` holds the expected values in another order, so look at its patterns"


def _clipped(compared: Comparison) -> str | None:
    """One side may have stopped at the end of the type's range, where the other wrapped round."""
    if compared.row.dtype.is_float:
        return None
    limits, differ = np.iinfo(compared.got.dtype), compared.got != compared.wanted
    ends = limits.min, -limits.max, limits.max
    if np.isin(compared.wanted[differ], ends).all():
        return f"saturation fits: wherever `{compared.row.name}` differs, its `expect` is at the end of the range"
    if np.isin(compared.got[differ], ends).all():
        return f"saturation fits: wherever `{compared.row.name}` differs, it is at the end of the range"
    return None


def _is_small(compared: Comparison) -> bool:
    wanted = np.nan_to_num(compared.wanted.astype(np.float64), posinf=0, neginf=0)
    step = 0 if compared.row.dtype.is_float else 1
    return bool(np.median(compared.errors[compared.wrong]) <= max(step, _SMALL * np.sqrt(np.mean(wanted**2))))


def _other_modes(mapped: Mapped, kinds: Sequence[Mode]) -> Iterator[_Guess]:
    """Wherever the kernels narrow in one mode, they are given another."""
    design, compiled = mapped.design, 0
    missing = mapped.machine.core.missing_roundings if isinstance(mapped.machine, Machine) else ()
    modes = [(kind, mode) for kind in kinds for mode in MODES[kind] if mode not in missing]
    for kind, new in sorted(modes, key=lambda pair: (*_LIKELIEST, pair[1]).index(pair[1])):
        used = {k: _modes_of(k.program, kind) for k in design.kernels.values() if k.program}
        for old in sorted(
            set().union(*used.values()) - {new}, key=lambda mode: mode not in (None, MODES[kind][0])
        ):
            kernels = [kernel for kernel, own in used.items() if old in own]
            compiled += len({kernel.program for kernel in kernels})
            if compiled > MAX_PROGRAMS:
                return
            instead = f"`{old}`" if old else "the core's mode, which is set when it runs"
            names = listing(design.family(kernel.name) for kernel in kernels)
            text = f"with the {kind} `{new}` in {names}, instead of {instead}"
            yield _Guess(text, kernels[0].location, partial(_in_mode, mapped, kind, old, new))


def _modes_of(program: Program, kind: Mode) -> set[str | None]:
    return {getattr(op.detail, kind) for op in operations(program.body) if op.opcode == "narrow"}


def _in_mode(mapped: Mapped, kind: Mode, old: str | None, new: str) -> Mapped:
    def changed(statement: Statement) -> Statement:
        if isinstance(statement, Branch):
            statement = replace(statement, otherwise=tuple(map(changed, statement.otherwise)))
        if isinstance(statement, Loop | Branch):
            return replace(statement, body=tuple(map(changed, statement.body)))
        if (
            not isinstance(statement, Op)
            or statement.opcode != "narrow"
            or getattr(statement.detail, kind) != old
        ):
            return statement
        # A field that is None is a further input, which is no longer needed.
        given = ["source", *(field for field, value in statement.detail._asdict().items() if value is None)]
        inputs = tuple(each for field, each in zip(given, statement.inputs, strict=True) if field != kind)
        return statement._replace(inputs=inputs, detail=statement.detail._replace(**{kind: new}))

    kernels = mapped.design.kernels
    programs = {k.program for k in kernels.values() if k.program and old in _modes_of(k.program, kind)}
    new_programs = {program: replace(program, body=tuple(map(changed, program.body))) for program in programs}
    rows = {
        name: replace(k, program=k.program and new_programs.get(k.program, k.program))
        for name, k in kernels.items()
    }
    return replace(mapped, design=replace(mapped.design, kernels=rows))


def _other_layouts(mapped: Mapped, candidate: Candidate) -> Iterator[_Guess]:
    """The library's `matmul` takes its matrices in tiles, unless it is told that they are plain rows."""
    graph = mapped.graph
    users = [k for k in graph.every(Kernel) if k.code and k.code.use == "matmul"] if graph else []
    if graph and users and users[0].code:
        layout = "tiled" if users[0].code.arguments.get("layout") == "rows" else "rows"
        names = list(dict.fromkeys(graph.family(kernel.name) for kernel in users))
        text = f"with `layout: {layout}` for {listing(names)}"
        yield _Guess(text, users[0].location, partial(_with_layout, candidate, names, layout))


def _with_layout(candidate: Candidate, names: Sequence[str], layout: str) -> Candidate:
    def changed(table: object, path: Sequence[str]) -> Table:
        assert isinstance(table, Table)
        new = table.without(*["block"] * (not path))
        new.update(
            {path[0]: changed(table[path[0]], path[1:])}
            if path
            else {"layout": document.of(layout, "layout")}
        )
        return new

    table = candidate.source.table()
    for name in names:
        table = changed(table, ["kernels", name, "with"])
    return replace(candidate, source=replace(candidate.source, design=table))


def _transposed_inputs(mapped: Mapped) -> Iterator[_Guess]:
    """Each input is tried as a matrix of the other orientation, the squarest shapes first."""
    inputs = [array for array in mapped.design.arrays.values() if array.feed and not array.port.pad]
    shapes = [(array, rows, array.size // rows) for array in inputs for rows in divisors(array.size)[1:-1]]
    for array, rows, columns in sorted(shapes, key=lambda shape: max(shape[1:]) / min(shape[1:])):
        text = f"with another layout of `{array.name}`: the transpose of its {rows:,} x {columns:,} elements"
        yield _Guess(text, array.location, partial(_transposed, mapped, array, rows))


def _transposed(mapped: Mapped, array: HostArray, rows: int) -> Mapped:
    design: Design = mapped.design
    assert array.feed
    values = array.feed.take(0, array.size * (1 if array.once else design.iterations))
    turned = values.reshape(-1, rows, array.size // rows, *values.shape[1:]).swapaxes(1, 2)
    fed = replace(array, feed=Supplied(array.location, array.name, turned).series(array.dtype))
    return replace(mapped, design=replace(design, arrays={**design.arrays, array.name: fed}))
