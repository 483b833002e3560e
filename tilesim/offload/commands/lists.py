"""This module reads a list of commands: uploads, launches, downloads and `finish`, with their wait lists."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from tilesim.design.patterns import Pattern, PatternEntry, linear
from tilesim.formats.arrays import Zeros
from tilesim.graph.model import Input, Node, Output
from tilesim.offload.commands.entries import (
    CommandEntry,
    CopyEntry,
    DownloadEntry,
    GroupEntry,
    LaunchEntry,
    UploadEntry,
)
from tilesim.offload.commands.model import Command, Copy, DeviceBuffer, DeviceKernel, Finish, Launch
from tilesim.spec import document
from tilesim.spec.diagnostics import Diagnostic, Faults, Invalid, Location, invalid, suggest
from tilesim.spec.document import Table
from tilesim.spec.names import Budget, Namespace, copies
from tilesim.spec.schema import read
from tilesim.spec.scope import Scope

MAX_COMMANDS = 2_000
ZEROS = "zeros"  # stands for an input that fills a buffer with them

N = TypeVar("N", bound=Node)

_VERBS: dict[str, type[CommandEntry]] = {
    "upload": UploadEntry,
    "launch": LaunchEntry,
    "download": DownloadEntry,
}
_NOUNS: dict[type, str] = {Input: "input", Output: "output", DeviceBuffer: "buffer", DeviceKernel: "kernel"}


class Reader:
    def __init__(self, nodes: Mapping[str, Node], names: Namespace, unaligned: Collection[str]) -> None:
        self._nodes, self._names, self._unaligned = nodes, names, unaligned
        self._budget = Budget(MAX_COMMANDS, "commands")
        self._used: Counter[str] = Counter()

    def commands(self, items: Sequence[document.Node], scope: Scope) -> tuple[Command, ...]:
        """A wait list names a kernel for its launches so far, and a buffer or an output for the copies into it."""
        commands: list[Command] = []
        events: dict[str, list[Command]] = defaultdict(list)
        waits: dict[tuple[str, Location], bool] = {}  # whether each has met an earlier command
        faults = Faults()
        for body, inner in self._unrolled(items, scope):
            with faults.gathering():
                if body == "finish":
                    commands.append(Finish(name="finish", family="finish", location=body.location))
                elif (entry := read(_schema(body), body, inner)).when:
                    awaited = self._awaited(entry, inner)
                    waits |= {(name, entry.where("after")): bool(events[name]) for name in awaited}
                    command, event = self._command(entry, inner)
                    after = tuple(earlier for name in awaited for earlier in events[name])
                    commands.append(replace(command, name=self._unique(command.name), after=after))
                    events[event].append(commands[-1])
        faults.raise_if_failed()
        # The first pass of a `for` may have nothing to wait for yet, so only the last counts.
        if early := [(name, where) for (name, where), met in waits.items() if events[name] and not met]:
            raise Invalid(*(_too_early(name, events[name][0], where) for name, where in early))
        return tuple(commands)

    def _unrolled(
        self, items: Sequence[document.Node], scope: Scope
    ) -> Iterator[tuple[document.Node, Scope]]:
        """`for` repeats a command, or the list of them under `do`."""
        for item in items:
            for _, body, inner in copies(item, scope, self._budget):
                if isinstance(body, Table) and "do" in body:
                    group: GroupEntry = read(GroupEntry, body, inner)
                    yield from self._unrolled(group.do if group.when else (), inner)
                else:
                    yield body, inner

    def _unique(self, name: str) -> str:
        """Repeats get an index, so that reports put them on one row."""
        self._used[name] += 1
        return name if self._used[name] == 1 else f"{name}[#{self._used[name]}]"

    def _awaited(self, entry: CommandEntry, scope: Scope) -> list[str]:
        where = entry.where("after")
        found = [pair for text in entry.after for pair in self._names.resolve(text, scope, where)]
        for name, port in found:
            if port or isinstance(self._nodes[name], Input):
                message = f"`after` names kernels, buffers (for their uploads) and outputs, not `{name}"
                raise invalid("wait-list", f"{message}.{port}`" if port else f"{message}`, an input", where)
        return list(dict.fromkeys(name for name, _ in found))

    def node(self, text: str, scope: Scope, where: Location, kind: type[N]) -> N:
        node = self._nodes[self._names.one(text, scope, where, {kind: _NOUNS[kind]})]
        assert isinstance(node, kind)
        return node

    def _command(self, entry: CommandEntry, scope: Scope) -> tuple[Command, str]:
        """The command comes with the name that a wait list knows it by."""
        if isinstance(entry, LaunchEntry):
            kernel = self.node(entry.launch, scope, entry.where("launch"), DeviceKernel)
            family = self._names.families[kernel.name]
            return Launch(name=kernel.name, family=family, location=entry.where(), kernel=kernel), kernel.name
        if isinstance(entry, DownloadEntry):
            buffer = self.node(entry.download, scope, entry.where("download"), DeviceBuffer)
            output = self.node(entry.to, scope, entry.where("to"), Output)
            return self._copy(
                (buffer.name, "->", output.name), entry, output, entry.write, buffer
            ), output.name
        assert isinstance(entry, UploadEntry)
        buffer = self.node(entry.to, scope, entry.where("to"), DeviceBuffer)
        if entry.upload == ZEROS:
            source = _zeros(self._unique(f"{ZEROS} for {buffer.name}"), buffer, entry)
            return self._copy((buffer.name, "<-", ZEROS), entry, source, entry.read, buffer), buffer.name
        source = self.node(entry.upload, scope, entry.where("upload"), Input)
        return self._copy((buffer.name, "<-", source.name), entry, source, entry.read, buffer), buffer.name

    def _copy(
        self,
        words: tuple[str, ...],
        entry: CopyEntry,
        port: Input | Output,
        written: PatternEntry | None,
        buffer: DeviceBuffer,
    ) -> Copy:
        where = entry.where()
        if port.dtype not in (None, buffer.dtype):
            message = f"`{port.name}` is {port.dtype} and `{buffer.name}` is {buffer.dtype}; a copy converts nothing"
            raise invalid("type", message, where)
        size = port.size if isinstance(port, Input) else port.size.count if port.size else None
        whole = size or max(1, buffer.size - entry.offset)
        pattern = written.over(size) if written else linear(whole, where)
        if any(tiling.overhang() is not None for tiling in pattern.tilings):
            raise invalid("bounds", "this pattern leaves its `buffer_dimension`, and a copy can't pad", where)
        _check_reach(port.name, pattern.extent, size or pattern.extent, pattern)
        _check_reach(buffer.name, entry.offset + pattern.count, buffer.size, pattern)
        return Copy(
            name="".join(words),
            family="".join(self._names.families.get(word, word) for word in words),
            location=where,
            port=port,
            pattern=pattern,
            aligned=port.name not in self._unaligned,
            buffer=buffer,
            offset=entry.offset,
        )


def _schema(body: document.Node) -> type[CommandEntry]:
    verbs = [verb for verb in _VERBS if verb in body] if isinstance(body, Table) else []
    if len(verbs) != 1:
        word = next(iter(body), "") if isinstance(body, Table) else body
        hint = suggest(str(word), [*_VERBS, "finish"]) if not verbs and word != "finish" else ""
        message = "a command is the word `finish`, or a mapping with one of `upload`, `launch` and `download`"
        raise invalid("value", message + hint * hint.endswith("?"), body.location)
    return _VERBS[verbs[0]]


def _too_early(name: str, first: Command, where: Location) -> Diagnostic:
    message = f"a command waits for earlier ones, and line {first.location.line} is the first that `{name}` stands for"
    return Diagnostic("wait-list", message, where)


def _zeros(name: str, buffer: DeviceBuffer, entry: UploadEntry) -> Input:
    source, size = Zeros(entry.where()), max(1, buffer.size - entry.offset)
    series = source.series(buffer.dtype)
    return Input(
        name=name,
        location=source.location,
        via="dram",
        dtype=buffer.dtype,
        size=size,
        source=source,
        series=series,
    )


def _check_reach(name: str, needed: int, size: int, pattern: Pattern) -> None:
    if needed > size:
        message = f"this copy needs {needed:,} elements of `{name}`, which has {size:,}"
        raise Invalid(Diagnostic("bounds", message, pattern.location, needed, size, "elements"))
