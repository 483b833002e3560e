"""Finds the cause of a deadlock, by following the waits from an output that is still owed."""

from collections import defaultdict
from typing import Literal

from tilesim.analysis.hazards import copies_out
from tilesim.analysis.shortfall import find_shortfall
from tilesim.design.ops import Acquire, AcquireEqual, Located, Move, Push, Transfer, Wait, While
from tilesim.design.tables import Design, Lock
from tilesim.machine.model import Tile
from tilesim.sim.run import Blocked, Run
from tilesim.spec.diagnostics import Diagnostic, Location, listing
from tilesim.spec.frozen import frozen

_NOUNS = {"core": "core ", "dma": "channel ", "port": "port ", "host": "the "}
_SHOWN_VICTIMS = 8


@frozen
class Hop:
    actor: str
    text: str
    file: str
    line: int | None


@frozen
class Deadlock:
    kind: Literal["cycle", "finished"]
    cause: list[Hop]  # a wait cycle, each for the next; or what has finished, and then who waits for that
    victims: list[Hop]
    full: list[str]  # the buffers and kernel ports in the cause that have no room


@frozen
class Cure:
    """These depths end a deadlock."""

    depths: dict[str, int]  # by family, as the copies that one `for` makes change together
    fits: bool
    cycles: int  # of the run that proves it
    refusal: str | None


def find_cause(run: Run) -> Deadlock:
    current: str | None = _furthest_behind(run)
    trail: list[str] = []
    while current and current not in trail:
        trail.append(current)
        current = _awaited(current, run)
    # The trail runs from the output toward the cause.
    cause = trail[trail.index(current) :] if current else trail[:-3:-1]
    if current:
        cause = _from_fullest(cause, run)
    victims = [name for name in dict.fromkeys([*reversed(trail), *run.blocked]) if name not in cause]
    full = [owner for name in cause if (owner := _lacks_room(name, run))] if current else []
    hops = [[_hop(name, run) for name in names] for names in (cause, victims)]
    return Deadlock("cycle" if current else "finished", hops[0], hops[1], full)


def _furthest_behind(run: Run) -> str:
    """Returns the writer that owes most of an output or, if all have arrived, the host that is stuck."""
    design = run.design
    if _all_arrived(run):
        return next(name for name in run.blocked if design.actors[name].kind == "host")
    whole = {array.name: sum(array.shares.values()) for array in design.outputs}
    owed = min(design.outputs, key=lambda array: run.delivered[array.name] / whole[array.name])
    return min(owed.shares, key=lambda name: run.accounts[name][name].words / owed.shares[name])


def _all_arrived(run: Run) -> bool:
    return run.design.iterations - 1 in run.ends


def _awaited(name: str, run: Run) -> str | None:
    """Whom an actor waits for: one who still could help, or else one who has finished."""
    if name not in run.blocked or not run.blocked[name].needs:
        return None
    wait = run.blocked[name]
    need = min(wait.needs, key=lambda need: bool(need.able))
    helpers = [other for other in need.able if other != name] or need.able or need.ever
    if isinstance(wait.op, Acquire):
        record = run.locks[wait.op.lock]
        if run.design.locks[wait.op.lock].kind == "arbiter" and record.holders:
            return next(iter(record.holders))
        return min(helpers, key=lambda other: record.released.get(other, 0), default=None)
    return next(iter(helpers), None)


def _lacks_room(name: str, run: Run) -> str | None:
    op = run.blocked[name].op
    lock = run.design.locks[op.lock] if isinstance(op, Acquire) else None
    return lock.owner if lock and lock.kind == "free" else None


def _from_fullest(cycle: list[str], run: Run) -> list[str]:
    """A cycle reads best from where something has no room, as that is usually what to change."""
    start = next((n for n, name in enumerate(cycle) if _lacks_room(name, run)), 0)
    return cycle[start:] + cycle[:start]


def _hop(name: str, run: Run) -> Hop:
    actor = run.design.actors[name]
    if name in run.blocked:
        state = _waiting(name, run.blocked[name], run)
    else:
        accounts = run.accounts[name].values()
        calls, nbytes = sum(a.calls for a in accounts), sum(a.words for a in accounts) * run.design.word
        state = "has finished" + (
            f", after {calls:,} calls" if calls else f", after {nbytes:,} bytes" if nbytes else ""
        )
    label = "the host" if actor.kind == "host" else f"{_NOUNS[actor.kind]}`{name}`"
    op = run.blocked[name].op if name in run.blocked else None
    where = (isinstance(op, Located | Push) and op.location) or actor.location
    return Hop(name, f"{label} {state}", where.file, where.line)


def _waiting(name: str, wait: Blocked, run: Run) -> str:
    op, other = wait.op, _awaited(name, run)
    whom = f"`{other}`" if other else "nobody"
    if isinstance(op, Acquire):
        return _on_lock(name, op, other, run)
    if isinstance(op, Transfer):
        stream = run.design.streams[op.stream]
        memory = run.design.memories.get(op.memory) or run.design.arrays[op.memory]
        moved, total = (words * stream.word // memory.dtype.bytes for words in (wait.moved, op.access.words))
        amount = f"{moved:,} of {total:,} elements"
        if not op.end:
            return f"has sent {amount} of `{memory.owner}`, and {whom} takes no more"
        starved = any(need.end == 0 and other in need.ever for need in wait.needs)
        reason = f"waits for {whom} to send more" if starved else f"{whom} holds up the broadcast"
        return f"has received {amount} for `{memory.owner}`, and {reason}"
    if isinstance(op, Move):
        return f"waits at its port `{op.operand}` for {whom}"
    if isinstance(op, AcquireEqual):
        wanted = f"waits for the lock `{op.lock}` to be {op.value}, and it is {run.locks[op.lock].value}"
        return wanted + (f"; {whom} could change it" if other else "; nothing ever changes it")
    if isinstance(op, While):
        return "goes round a loop for ever, as nothing changes its condition"
    if isinstance(op, Push):
        return f"waits for room in the queue of `{op.channel}`"
    if isinstance(op, Wait):
        if op.channel in run.pending:
            return f"waits for `{op.channel}` to finish a task"
        return f"waits for a token from `{op.channel}`, which has no task left to give one"
    return "waits for the host to push a task"


def _on_lock(name: str, op: Acquire, other: str | None, run: Run) -> str:
    lock, record = run.design.locks[op.lock], run.locks[op.lock]
    if lock.kind == "arbiter":
        return f"waits for the arbiter `{lock.owner}`, which `{other}` keeps until its packet ends"
    plural = "s" * (op.count > 1)
    if lock.owner == lock.name:
        wanted = f"{op.count} credit{plural} of the lock `{lock.name}`, which has {record.value}"
    else:
        copies = _depths(run.design)[lock.name]
        wanted = f"{'room in' if lock.kind == 'free' else 'data in'} `{lock.owner}` (depth {copies}"
        wanted += f"; it wants {op.count} and {record.value} are there)" if op.count > 1 else ")"
    siblings = [row.name for row in _locks_beside(lock, run.design) if row is not lock]
    holds = [(actor, n) for key in (lock.name, *siblings) for actor, n in run.locks[key].holders.items()]
    held = "".join(f"; {'it' if actor == name else f'`{actor}`'} holds {count}" for actor, count in holds)
    return f"waits for {wanted}" + (f", from `{other}`" if other else ", and nothing ever releases it") + held


def _locks_beside(lock: Lock, design: Design) -> list[Lock]:
    return [row for row in design.locks.values() if (row.owner, row.tile) == (lock.owner, lock.tile)]


def _depths(design: Design) -> dict[str, int]:
    """Counts the copies that each lock guards. An object FIFO has locks and copies at each of its ends."""
    ends: dict[str, set[Tile | None]] = defaultdict(set)
    copies: dict[str, list[Tile | None]] = defaultdict(list)
    for lock in design.locks.values():
        ends[lock.owner].add(lock.tile)
    for memory in design.memories.values():
        copies[memory.owner].append(memory.tile)
    return {
        name: sum(tile == lock.tile or tile not in ends[lock.owner] for tile in copies[lock.owner])
        for name, lock in design.locks.items()
    }


def least_depths(design: Design) -> dict[str, int]:
    """Returns the depth of each thing that has locks, at its shallowest end."""
    deepest_first = sorted(_depths(design).items(), key=lambda pair: -pair[1])
    return {design.locks[name].owner: depth for name, depth in deepest_first}


def describe_deadlock(deadlock: Deadlock, run: Run) -> Diagnostic:
    design = run.design
    counts = {
        array.name: (
            run.delivered[array.name] // array.dtype.bytes,
            design.iterations * array.nbytes // array.dtype.bytes,
        )
        for array in design.outputs
    }
    short = [name for name, (got, wanted) in counts.items() if got < wanted] or list(counts)
    got, wanted = (sum(counts[name][n] for name in short) for n in (0, 1))
    opening = "Each of these waits for the next:" if deadlock.kind == "cycle" else "The waits end here:"
    arrived = f"{got:,} of the {wanted:,} elements of {listing(short)} arrived"
    if _all_arrived(run):
        arrived = "every output arrived, but the host never gets to the end of its last launch"
    elif copies_out(design):
        launch = 1 + min(run.delivered[array.name] // array.nbytes for array in design.outputs)
        arrived = f"the host is stuck in launch {launch:,} of {design.iterations:,}"
    lines = [f"deadlock in cycle {run.cycles:,}: {arrived}. {opening}"]
    lines += [f"  {hop.text}" for hop in deadlock.cause]
    waiting = [hop.actor for hop in (*deadlock.cause, *deadlock.victims)]
    if deadlock.kind == "cycle":  # more may yet be sent, so only the host's own counts are sure
        waiting = [name for name in waiting if name in run.blocked and isinstance(run.blocked[name].op, Wait)]
    elif (
        deadlock.cause[0].actor in run.blocked
    ):  # It waits for what nobody ever gives, so no count is at fault.
        waiting = [name for name in waiting[:1] if isinstance(run.blocked[name].op, Wait)]
    if lack := find_shortfall(waiting, run):
        actor = design.actors[lack.actor]
        lines.append(
            f"The count of `{actor.name}` ({actor.location}) asks for more than is sent: its {lack.times:,} "
            f"turn{'s' * (lack.times != 1)} would take {lack.wanted:,} {lack.unit}, and {lack.given:,} came."
        )
    if deadlock.victims:
        lines += ["Stuck behind that:", *(f"  {hop.text}" for hop in deadlock.victims[:_SHOWN_VICTIMS])]
    if (more := len(deadlock.victims) - _SHOWN_VICTIMS) > 0:
        lines.append(f"  and {more:,} more")
    first = deadlock.cause[0]
    return Diagnostic("deadlock", "\n".join(lines), Location(first.file, first.line), wanted, got, "elements")
