"""This module finds which commands of a list are sure to have ended before which others start."""

from collections.abc import Callable, Sequence

from tilesim.offload.commands.model import Command, Finish, Launch


class Order:
    """`host_waits` are waited for before a command is even issued, and `queue_waits` after that."""

    def __init__(self, commands: Sequence[Command], in_order: bool, unit: Callable[[Command], str]) -> None:
        self.commands = [command for command in commands if not isinstance(command, Finish)]
        self.host_waits: dict[Command, list[Command]] = {}
        self.queue_waits: dict[Command, tuple[Command, ...]] = {}
        self._before: dict[Command, frozenset[Command]] = {}
        pending: list[Command] = []  # issued, and not yet waited for by the host
        due: list[Command] = []
        ended = frozenset[Command]()
        for command in commands:
            if isinstance(command, Finish):
                due, pending = due + pending, []
                continue
            if in_order:
                due += [each for each in pending if each in command.after or unit(each) == unit(command)]
                pending = [each for each in pending if each not in due]
            ended = self._through(ended, due)
            self.host_waits[command], due = due, []
            self.queue_waits[command] = tuple(each for each in command.after if each not in ended)
            self._before[command] = self._through(ended, self.queue_waits[command])
            pending.append(command)
        self.last_waits = due + pending

    def _through(self, ended: frozenset[Command], waits: Sequence[Command]) -> frozenset[Command]:
        for command in reversed(waits):
            if command not in ended:
                ended = ended | self._before[command] | {command}
        return ended

    @property
    def launches(self) -> list[Launch]:
        return [command for command in self.commands if isinstance(command, Launch)]

    def unordered(self, a: Command, b: Command) -> bool:
        return a is not b and a not in self._before[b] and b not in self._before[a]
