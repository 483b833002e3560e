"""This module lists a kernel's schedule, bundle by bundle, for `tilesim kernel`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from textwrap import shorten
from typing import Any

from tilesim.kernel.ir import Branch, Loop
from tilesim.kernel.schedule import Schedule
from tilesim.kernel.schedule.loops import loops
from tilesim.kernel.schedule.segments import Issue, Piece, Segment, segments

Json = dict[str, Any]

_BOUNDS = {
    "slot": "the slot {what}",
    "bank": "the bank of `{what}`",
    "recurrence": "a recurrence through {what}",
    "registers": "the {what} registers",
    "packing": "how its instructions pack",
    "unpipelined": "running one pass at a time",
    "count": "how few passes the compiler can count on",
    "compiler": "how {what} pipelines",
    "given": "the interval given for {what}",
}


def describe(schedule: Schedule) -> Json:
    """Cycles are for one call, without locks and with no two operands in one bank pair."""
    program, cost = schedule.program, schedule.ideal_cost
    return {
        "name": program.name,
        "cycles": cost.busy,
        "entry_cycles": schedule.entry_cycles,
        "span_cycles": schedule.span(None, 0),
        "loops": [loop._asdict() for loop in loops(schedule)],
        "macs": cost.macs,
        "peak_macs": schedule.peak_macs,
        "multiplier_cycles": cost.multiplier,
        "program_bytes": schedule.program_bytes,
        "program_memory": schedule.core.program_memory,
        "stack_bytes": schedule.stack_bytes,
        "assumption": schedule.assumption,
        "notes": list(program.notes),
        "operands": [
            {
                "name": each.name,
                "role": each.role,
                "dtype": each.dtype.name,
                "size": each.size,
                "bytes": each.nbytes,
            }
            for each in program.operands
        ],
        "conflicts": [
            {"operands": list(pair), "cycles": cycles} for pair, cycles in schedule.conflicts.items()
        ],
        "slots": list(schedule.core.slots),
        "code": _code(schedule.pieces),
    }


def _code(pieces: Sequence[Piece]) -> list[Json]:
    return [
        _piece(piece) for piece in pieces if not isinstance(piece, Segment) or piece.issues or piece.cycles
    ]


def _piece(piece: Piece) -> Json:
    if not isinstance(piece, Segment):
        kind, source = piece.compound.kind, piece.compound.source
        head: Json = {"kind": "branch", "taken": 1}
        if isinstance(source, Branch):
            head["taken"] = source.taken if kind == "branch" else 1 - source.taken
        elif kind == "loop":
            head = {"kind": "loop", "trips": piece.trips or source.expected, "varies": source.varies}
        return {**head, "file": source.location.file, "line": source.location.line, "code": _code(piece.body)}
    bundles: list[Json] = [{} for _ in range(piece.interval)]
    for issue in (each for each in piece.issues if each.slot):
        bundles[issue.time % piece.interval][issue.slot] = _instruction(issue, piece.interval)
    overlap = max(0, -piece.wait)
    if not piece.block.counters:
        return {"kind": "straight", "cycles": piece.cycles, "overlap": overlap, "bundles": bundles}
    loop = piece.block.source
    trips = loop.expected if isinstance(loop, Loop) and loop.varies else piece.trips
    return {
        "kind": "hardware_loop",
        "varies": piece.block.passes is not None,
        "file": piece.block.location.file,
        "line": piece.block.location.line,
        "trips": trips,
        "interval": piece.interval,
        "pass_cycles": piece.length,
        "cycles": piece.cycles + (trips - piece.trips) * piece.interval,
        "overlap": overlap,
        "bounds": [bound._asdict() for bound in piece.bounds],
        "bundles": bundles,
    }


def _instruction(issue: Issue, interval: int) -> Json:
    instruction = issue.instruction
    return {
        "kind": instruction.kind,
        "purpose": instruction.purpose,
        "operand": instruction.touch.operand if instruction.touch else instruction.port,
        "stage": issue.time // interval,
        "file": instruction.location.file,
        "line": instruction.location.line,
    }


def render(schedule: Schedule) -> str:
    facts = describe(schedule)
    files = Counter(
        issue.instruction.location.file for each in segments(schedule.pieces) for issue in each.issues
    )
    ((main, _),) = files.most_common(1)
    key = [
        f"Each cell is an instruction and its :line in {PurePath(main).name}.",
        "In a hardware loop, +n marks work for the pass that began n intervals earlier.",
    ]
    sources = {file: _lines_of(file) for file in files if schedule.program.compiled}
    body = _listing(facts["code"], facts["slots"], main, sources, "")
    return "\n".join([*_summary(facts), "", *key, *body]) + "\n"


def _lines_of(file: str) -> list[str]:
    try:
        return Path(file).read_text("utf-8-sig", errors="replace").split("\n")
    except OSError:
        return []


def _summary(facts: Json) -> Iterator[str]:
    cycles = facts["cycles"]
    yield f"{facts['name']}: {cycles:,} cycles a call ({facts['entry_cycles']} to enter it), before locks and stalls"
    if facts["macs"] and facts["peak_macs"]:
        rate, peak = facts["macs"] / cycles, facts["peak_macs"]
        yield f"  multiplier  {facts['macs']:,} MACs: {rate:.1f} a cycle, {rate / peak:.0%} of the peak of {peak}"
    if facts["span_cycles"] is not None:
        yield f"  span        {facts['span_cycles']:,.0f} cycles from event0() to event1()"
    stack = f"; {facts['stack_bytes']:,} B of spills on the stack" if facts["stack_bytes"] else ""
    yield f"  program     about {facts['program_bytes']:,} B of {facts['program_memory']:,} B{stack}"
    for each in facts["operands"]:
        yield f"  {each['role']:<11} {each['name']}: {each['size']:,} x {each['dtype']}, {each['bytes']:,} B"
    for conflict in facts["conflicts"]:
        yield f"  conflict    {conflict['cycles']:,} stalls if {' and '.join(conflict['operands'])} share a bank pair"
    for note in filter(None, [*facts["notes"], facts["assumption"]]):
        yield f"  note        {note}"


def _listing(
    code: list[Json], slots: list[str], main: str, sources: dict[str, list[str]], indent: str
) -> Iterator[str]:
    for piece in code:
        yield ""
        yield from (indent + line for line in _heading(piece))
        if "code" in piece:
            yield from _listing(piece["code"], slots, main, sources, indent + "    ")
        else:
            yield from (f"{indent}  {row}".rstrip() for row in _table(piece["bundles"], slots, main))
            yield from (f"{indent}  {row}" for row in _quoted(piece["bundles"], main, sources))


def _quoted(bundles: list[Json], main: str, sources: dict[str, list[str]]) -> Iterator[str]:
    """Yields the lines of C++ that these bundles come from."""
    places = {(each["file"], each["line"]) for bundle in bundles for each in bundle.values()}
    for file, line in sorted((file, line) for file, line in places if line and file in sources):
        for text in sources[file][line - 1 : line]:
            shown = "".join(filter(str.isprintable, " ".join(text.split())))
            yield f"{'' if file == main else PurePath(file).name}:{line}  {shorten(shown, 110, placeholder=' ...')}"


def _heading(piece: Json) -> list[str]:
    shared = f", after {piece['overlap']:,} shared with the code before" if piece.get("overlap") else ""
    if piece["kind"] == "straight" and piece["cycles"] < 0:
        return [f"straight-line code, which starts {piece['overlap']:,} cycles before the last pass ends"]
    if piece["kind"] == "straight":
        return [f"straight-line code, {piece['cycles']:,} cycle{'s' * (piece['cycles'] != 1)}{shared}"]
    where = f"{PurePath(piece['file']).name}:{piece['line']}"
    if piece["kind"] == "branch":
        return [f"branch at {where}"]
    trips = f"{piece['trips']:,} passes{' (assumed)' * piece['varies']}"
    if piece["kind"] == "loop":
        return [f"{'loop' if piece['varies'] else 'outer loop'} at {where}, {trips}"]
    passes = f"{trips} of {piece['pass_cycles']} cycles"
    reasons = [(bound["cycles"], _BOUNDS[bound["kind"]].format(**bound)) for bound in piece["bounds"]]
    others = ", ".join(f"{cycles} for {reason}" for cycles, reason in reasons[1:3])
    return [
        f"hardware loop at {where}, {passes}, {piece['cycles']:,} in all{shared}",
        f"initiation interval {piece['interval']}, bound by {reasons[0][1]}",
        *([f"next: {others}"] if others else []),
    ]


def _table(bundles: list[Json], slots: list[str], main: str) -> Iterator[str]:
    used = [slot for slot in slots if any(slot in bundle for bundle in bundles)]
    rows = [["", *used]]
    rows += [
        [str(n), *(_cell(b[slot], main) if slot in b else "." for slot in used)]
        for n, b in enumerate(bundles)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))


def _cell(instruction: Json, main: str) -> str:
    """A general kind, such as `vector`, says less than the operation that it serves."""
    is_general = instruction["kind"] in ("scalar", "immediate", "jump", "vector", "xor", "compare_float32")
    name = instruction["purpose" if is_general else "kind"]
    stage = f"+{instruction['stage']}" if instruction["stage"] else None
    file = "" if instruction["file"] == main else PurePath(instruction["file"]).name
    return " ".join(filter(None, [name, instruction["operand"], f"{file}:{instruction['line']}", stage]))
