"""Takes a device through the stages of AMD's compiler, and builds its Design."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

from tilesim.design import tables
from tilesim.design.builder import Builder, unused
from tilesim.design.ops import AcquireEqual, Op, SetLock, Task
from tilesim.frontends.mlir import turns
from tilesim.frontends.mlir.addresses import assign_addresses
from tilesim.frontends.mlir.arguments import Arguments
from tilesim.frontends.mlir.calls import Calls, Code, core_name
from tilesim.frontends.mlir.channels import Channels
from tilesim.frontends.mlir.code import Body, reads, walk
from tilesim.frontends.mlir.commands import Host
from tilesim.frontends.mlir.cores import lower_core
from tilesim.frontends.mlir.decode import decode
from tilesim.frontends.mlir.functions import Functions
from tilesim.frontends.mlir.host import lower_command, signalling
from tilesim.frontends.mlir.model import Await, Buffer, Command, Core, Device, Function, Place, Start, Write
from tilesim.frontends.mlir.placement import place_tiles
from tilesim.frontends.mlir.pools import lower_fifos
from tilesim.frontends.mlir.scope import Scope
from tilesim.frontends.mlir.sequence import run_sequence
from tilesim.frontends.mlir.syntax import Operation
from tilesim.frontends.mlir.watching import with_watches
from tilesim.frontends.source import Source
from tilesim.spec.diagnostics import Diagnostic, Faults, Refused, invalid


def build_design(device: Device, sequence: Operation, source: Source, builder: Builder) -> tables.Design:
    faults = builder.faults
    bodies = _decode_cores(device, faults)
    uses = [(core.place, each) for core, body in bodies.items() for each in reads(body.statements)]
    borrowed = [(place, b) for place, b in uses if isinstance(b, Buffer) and b.place is not place]
    place_tiles(device, [(place, buffer.place) for place, buffer in borrowed if buffer.place])
    _check_cores(device, borrowed)
    lower_fifos(
        device,
        [
            (c.place, s.detail)
            for c, body in bodies.items()
            for s in walk(body.statements)
            if s.kind == "acquire"
        ],
    )
    assign_addresses(device)
    arguments = Arguments(sequence, source)
    host = _run_host(device, sequence, arguments, faults)
    commands, written = host.commands, [*host.commands, *host.unstarted]

    _add_buffers_and_locks(device, builder)
    copies_in, copies_out = arguments.add(
        builder, [command for command in written if isinstance(command, Start)], _divides_by_data(bodies)
    )
    programs = [program for program in device.programs if not device.traces_into(program.channel)]
    driven = [
        (command.channel, command.location) for command in written if isinstance(command, Start | Await)
    ]
    channels = Channels(
        builder, device, [*((program.channel, program.location) for program in programs), *driven]
    )
    faults.raise_if_failed()
    tasks: dict[str, list[Task]] = defaultdict(list)
    for program in (program for program in programs if program.chain.bds):
        with faults.gathering():
            tasks[channels.name(program.channel)] += channels.tasks(program.channel, program.chain)
    for name, own in tasks.items():
        builder.program(name, tuple(own))
    launch = _add_cores(device, bodies, source, builder, channels, commands)
    for command in commands:
        with faults.gathering():
            if isinstance(command, Start | Await) and (name := channels.name(command.channel)) in tasks:
                message = (
                    f"tilesim doesn't model a host that drives `{name}`, which has descriptors of its own"
                )
                raise invalid("unsupported", message, command.location)
            launch += lower_command(command, channels)
    for start in host.unstarted:
        message = "the sequence configures this task, and never starts it"
        faults.add(Diagnostic("unfinished", message, start.location, severity="warning"))
        with faults.gathering():
            list(channels.tasks(start.channel, start.chain))
    builder.host(sequence.location, (*copies_in, *launch, *copies_out))
    if device.traced:
        message = "trace is not modelled, so its set-up is skipped; the report and its timelines show the same events"
        faults.add(Diagnostic("trace", message, device.traced, severity="note"))
    suspects = (note for core, body in bodies.items() for note in turns.suspects(body, core.place.tile))
    design = with_watches(builder.build(), {fifo.name for fifo in device.fifos if fifo.synchronized})
    return replace(design, origins=dict(_origins(builder, bodies)), suspects=tuple(suspects))


def _divides_by_data(bodies: dict[Core, Body]) -> bool:
    """Tells whether a core takes an integer that it has just loaded as a divisor."""
    statements = [each for body in bodies.values() for each in walk(body.statements)]
    loaded = {each.results[0] for each in statements if each.kind == "load"}
    divisors = (each.operands[1] for each in statements if each.kind == "binary" and each.detail.sign in "/%")
    return any(divisor in loaded and not divisor.type.is_float for divisor in divisors)


def _origins(builder: Builder, bodies: dict[Core, Body]) -> Iterator[tuple[str, tables.Origin]]:
    """Cores that call the same functions are a family, and so are the kernels of one function."""
    for core, body in bodies.items():
        called = dict.fromkeys(each.detail.name for each in walk(body.statements) if each.kind == "call")
        yield core_name(core), tables.Origin(core_name(core), "+".join(called) or core_name(core))
    for kernel in builder.kernels.values():
        yield kernel.name, tables.Origin(kernel.owner, kernel.program.name if kernel.program else kernel.name)


def _decode_cores(device: Device, faults: Faults) -> dict[Core, Body]:
    bodies = {}
    for core in device.cores:
        with faults.gathering():
            scope = Scope(device, core.op, core.place)
            bodies[core] = decode(scope, core.op)
            for buffer in scope.owned.values():
                buffer.name = buffer.owner = unused(
                    buffer.name.removeprefix("%"), {b.name for b in device.buffers}
                )
                device.buffers.append(buffer)
    faults.raise_if_failed()
    return bodies


def _check_cores(device: Device, borrowed: list[tuple[Place, Buffer]]) -> None:
    first: dict[object, Core] = {}
    for core in device.cores:
        if (other := first.setdefault(core.place.tile, core)) is not core:
            message = f"tile {core.place.tile} has a core already, at line {other.op.location.line}"
            raise Refused(Diagnostic("placement", message, core.op.location))
    for place, buffer in borrowed:
        if buffer.place and buffer.place.tile not in device.reach(place.tile):
            message = (
                f"the core at {place.tile} uses `{buffer.name}`, and can't reach tile {buffer.place.tile}"
            )
            raise Refused(Diagnostic("reach", message, first[place.tile].op.location))


def _run_host(device: Device, sequence: Operation, arguments: Arguments, faults: Faults) -> Host:
    scope, host = Scope(device, sequence, None), Host(device, arguments.buffers, faults)
    scope.names.update(arguments.names)
    run_sequence(decode(scope, sequence), host, arguments.scalars, arguments.unset, faults)
    return host


def _add_buffers_and_locks(device: Device, builder: Builder) -> None:
    for buffer in device.buffers:
        assert buffer.place
        builder.add(
            tables.Memory(
                name=buffer.name,
                owner=buffer.owner,
                location=buffer.location,
                tile=buffer.place.tile,
                dtype=buffer.type.dtype,
                nbytes=buffer.type.nbytes,
                address=buffer.address,
                initial=buffer.initial,
            )
        )
    for lock in device.locks:
        kind = lock.kind or ("free" if lock.initial else "full")
        builder.add(
            tables.Lock(
                name=lock.name,
                owner=lock.owner,
                location=lock.location,
                tile=lock.place.tile,
                kind=kind,
                initial=lock.initial,
                id=lock.id,
            )
        )


def _add_cores(
    device: Device,
    bodies: dict[Core, Body],
    source: Source,
    builder: Builder,
    channels: Channels,
    commands: list[Command],
) -> list[Op]:
    """Returns the host's waits for the cores that must have started before it does."""
    declared = [key for key, symbol in device.symbols.items() if isinstance(symbol, Function)]
    functions, code = Functions(source, declared, device.machine, builder.faults), dict[Hashable, Code]()
    written, waits = {command.buffer.name for command in commands if isinstance(command, Write)}, list[Op]()
    for core, body in bodies.items():
        name, tile, where = core_name(core), core.place.tile, core.op.location
        calls = Calls(builder, device, core, functions, channels.ports[tile], code)
        builder.core(name, where, tile, (), core.stack)
        builder.faults.diagnostics += turns.overreleases(body, tile)
        with builder.faults.gathering():
            program, started = lower_core(device, core, body, calls), f"{name}.started"
            if signalled := signalling(program, written, SetLock(started, 1)):
                builder.add(
                    tables.Lock(
                        name=started, owner=started, location=where, tile=tile, kind="full", initial=0
                    )
                )
                waits.append(AcquireEqual(started, 1, location=where))
            builder.core(name, where, tile, signalled or program, max(0, core.stack - calls.stacked))
    return waits
