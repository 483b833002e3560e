"""A hazard is data that the wait lists leave to luck. It is found from the order, as timing could hide it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import or_

from tilesim.offload.commands.model import Command, Copy, DeviceBuffer, Launch
from tilesim.offload.lowering.footprints import Footprint, of_command, span
from tilesim.offload.lowering.order import Order
from tilesim.spec.diagnostics import Diagnostic


def hazards(setup: Order, iteration: Order, repeats: bool) -> Iterator[Diagnostic]:
    """Each list ends before the next begins, so only the commands of one list can race."""
    prepared: dict[DeviceBuffer, int] = {}
    for order in setup, iteration:
        uses: dict[DeviceBuffer, dict[Command, Footprint]] = defaultdict(dict)
        for command in order.commands:
            for buffer, footprint in of_command(command).items():
                uses[buffer][command] = footprint
        for buffer, users in uses.items():
            yield from _races(buffer, users, order)
            yield from _stale_reads(buffer, users, prepared.get(buffer, 0), repeats)
            prepared[buffer] = reduce(or_, (footprint.writes for footprint in users.values()))


def _races(buffer: DeviceBuffer, users: Mapping[Command, Footprint], order: Order) -> Iterator[Diagnostic]:
    """A command that waits for one which is already blamed would be mended with it."""
    blamed: dict[Command, list[Command]] = {}  # by what they should have waited for
    for command, own in users.items():
        for earlier, others in reversed(blamed.items()):
            racing = order.unordered(earlier, command) and (clash := _clash(own, users[earlier]))
            if racing and all(order.unordered(other, command) for other in others):
                yield _unordered(command, earlier, buffer, clash)
                others.append(command)
                break
        blamed[command] = []


def _stale_reads(
    buffer: DeviceBuffer, users: Mapping[Command, Footprint], prepared: int, repeats: bool
) -> Iterator[Diagnostic]:
    written = 0
    for command, own in users.items():
        older = own.reads & ~written
        if unwritten := older & ~prepared:
            yield _unwritten(command, buffer, unwritten, bool(unwritten & own.writes))
        elif repeats and older & own.writes:
            yield _carried(command, buffer, older & own.writes)
        written |= own.writes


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
