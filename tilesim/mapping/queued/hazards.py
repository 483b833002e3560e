"""Data that the wait lists leave to luck. It is found from the order alone, as lucky timing would hide it."""

from collections import defaultdict
from collections.abc import Iterator

from tilesim.graph.queued.model import Command, Copy, DeviceBuffer, Launch
from tilesim.mapping.queued.footprints import Footprint, of_command, span
from tilesim.mapping.queued.order import Order
from tilesim.spec.diagnostics import Diagnostic


def hazards(setup: Order, iteration: Order, repeats: bool) -> Iterator[Diagnostic]:
    """Each list ends before the next begins, so only the commands of one list can race."""
    prepared: dict[DeviceBuffer, int] = {}
    for order in setup, iteration:
        written: dict[DeviceBuffer, int] = defaultdict(int)
        users: dict[DeviceBuffer, list[tuple[Command, Footprint]]] = defaultdict(list)
        for command in order.commands:
            for buffer, own in of_command(command).items():
                older = own.reads & ~written[buffer]
                if unwritten := older & ~prepared.get(buffer, 0):
                    yield _unwritten(command, buffer, unwritten, bool(unwritten & own.writes))
                elif repeats and older & own.writes:
                    yield _carried(command, buffer, older & own.writes)
                for earlier, theirs in reversed(users[buffer]):
                    if order.unordered(earlier, command) and (clash := _clash(own, theirs)):
                        yield _unordered(command, earlier, buffer, clash)
                        break
                written[buffer] |= own.writes
                users[buffer].append((command, own))
        prepared = written


def _clash(a: Footprint, b: Footprint) -> int:
    return a.writes & (b.reads | b.writes) | a.reads & b.writes


def _unwritten(command: Command, buffer: DeviceBuffer, chosen: int, updates: bool) -> Diagnostic:
    place = f"{span(chosen)} of `{buffer.name}`"
    message = f"`{command.name}` reads {place}, which no earlier command writes"
    if updates:
        message = (
            f"`{command.name}` adds into or updates {place}, which no earlier command zeroes or writes; "
            f"for a sum, first `{{upload: zeros, to: {buffer.name}}}`"
        )
    return Diagnostic("unwritten", message, command.location)


def _carried(command: Command, buffer: DeviceBuffer, chosen: int) -> Diagnostic:
    message = (
        f"`{command.name}` adds into or updates {span(chosen)} of `{buffer.name}`, which only `setup` resets, "
        "so each iteration goes on from the result of the last"
    )
    return Diagnostic("unwritten", message, command.location, severity="warning")


def _unordered(command: Command, earlier: Command, buffer: DeviceBuffer, chosen: int) -> Diagnostic:
    if isinstance(earlier, Launch):
        what, event = "the launch", earlier.kernel.name
    else:
        assert isinstance(earlier, Copy)
        what, event = ("the upload", buffer.name) if earlier.upward else ("the download", earlier.port.name)
    message = (
        f"`{command.name}` doesn't wait for {what} `{earlier.name}` of line {earlier.location.line}, and they "
        f"share {span(chosen)} of `{buffer.name}`; add `{event}` to its `after`"
    )
    return Diagnostic("unordered", message, command.location)
