"""A kernel whose puts lead to what it gets is scheduled again, so that it never waits for a reply too soon."""

from collections import defaultdict
from dataclasses import replace

from tilesim.design.builder import call_body
from tilesim.design.ops import Call, Load, Move, Op, Store, Transfer, rewrite, walk
from tilesim.design.tables import Design
from tilesim.kernel.schedule import Schedule, schedule

Node = tuple[str, str]  # a kind of row, and its name


def with_feedback_in_order(design: Design) -> Design:
    """Any other kernel may read ahead of its writes, as a pipelined loop must to run at full speed."""
    flows = _flows(design)
    ordered = {
        name: schedule(old.program, old.core, in_order=True)
        for name, kernel in design.kernels.items()
        if isinstance(old := kernel.schedule, Schedule)
        and old.timeline
        and _feeds_itself(("kernel", name), flows)
    }
    if not ordered:
        return design
    word = {connection.stream: connection.word for connection in design.connections.values()}

    def retimed(op: Op) -> Op:
        if not (isinstance(op, Call) and op.kernel in ordered):
            return op
        moves = {move.operand: move for move, _ in walk(op.body) if isinstance(move, Move)}

        def move(port: str, nbytes: int) -> Op:
            return replace(moves[port], words=nbytes // word[moves[port].stream])

        return replace(op, body=call_body(ordered[op.kernel].timeline, move))

    return replace(
        design,
        kernels={
            **design.kernels,
            **{name: replace(design.kernels[name], schedule=ordered[name]) for name in ordered},
        },
        actors={
            name: replace(actor, program=rewrite(actor.program, retimed))
            for name, actor in design.actors.items()
        },
    )


def _flows(design: Design) -> dict[Node, set[Node]]:
    """Says where the data of each stream, memory, kernel and core goes next."""
    flows: dict[Node, set[Node]] = defaultdict(set)

    def join(user: Node, other: Node, writes: bool) -> None:
        source, target = (user, other) if writes else (other, user)
        flows[source].add(target)

    in_calls: set[Move] = set()
    for actor, op, _ in design.operations():
        if isinstance(op, Transfer):
            join(("memory", op.memory), ("stream", op.stream), not op.end)
        elif isinstance(op, Load | Store):
            join(("actor", actor), ("memory", op.memory), isinstance(op, Store))
        elif isinstance(op, Move) and op not in in_calls:
            join(("actor", actor), ("stream", op.stream), not op.end)
        elif isinstance(op, Call):
            in_calls = {move for move, _ in walk(op.body) if isinstance(move, Move)}
            for move in in_calls:
                join(("kernel", op.kernel), ("stream", move.stream), not move.end)
            for binding in design.operands(op):
                for copy in binding.copies:
                    for writes in {"in": [False], "out": [True]}.get(binding.role, [False, True]):
                        join(("kernel", op.kernel), ("memory", copy), writes)
    return flows


def _feeds_itself(kernel: Node, flows: dict[Node, set[Node]]) -> bool:
    """Says whether a stream that the kernel writes leads to one that it reads."""
    waiting = [node for node in flows[kernel] if node[0] == "stream"]
    seen = {kernel, *waiting}
    while waiting:
        node = waiting.pop()
        if node[0] == "stream" and kernel in flows[node]:
            return True
        waiting += flows[node] - seen
        seen |= flows[node]
    return False
