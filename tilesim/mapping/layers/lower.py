"""A network becomes a Design in which its layers take turns."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.backend import finish
from tilesim.design.builder import HOST, Builder
from tilesim.design.ops import Copy, Delay, Op, Turn
from tilesim.design.tables import Design, HostArray, LayerPlan, Memory, Origin
from tilesim.formats.arrays import Series
from tilesim.machine.dtypes import bfloat16
from tilesim.machine.model import Machine
from tilesim.mapping.layers.grid import Grid
from tilesim.mapping.layers.host import Host, memory_of
from tilesim.mapping.layers.network import (
    ELEMENT,
    Constant,
    Join,
    Layer,
    Network,
    OnHost,
    Product,
    RowWise,
    Window,
)
from tilesim.mapping.layers.plan import Plan, Target
from tilesim.mapping.layers.products import Products
from tilesim.mapping.layers.programs import Programs, stages_of
from tilesim.mapping.layers.rows import plan_rows, plan_windows
from tilesim.mapping.layers.storage import Buffer, Storage
from tilesim.spec.diagnostics import Faults, invalid


def lower(network: Network, machine: Machine, faults: Faults) -> Design:
    """It raises Refused, with every layer that doesn't fit."""
    where, target, storage = (
        network.location,
        Target(machine, network.tiles, network.location),
        Storage(network),
    )
    plans = list(_plans(storage, target, faults))
    faults.raise_if_failed()
    if not plans:
        raise invalid("missing-key", "no layer gives the array anything to compute", where)
    builder, setups = (
        Builder(machine, network.name, network.iterations, faults),
        [plan.setup for plan in plans],
    )
    grid = Grid(builder, target, setups, where)
    programs = Programs(builder, grid, target, stages_of(setups, target), where)
    programs.load(network.iterations)
    host, changeovers = Host(grid, target), programs.changeovers()
    launch: list[Op] = [*_inputs(storage, builder)]
    for plan, cycles in zip(plans, changeovers, strict=True):
        launch += Turn(plan.layer.name), Delay(cycles), *host.layer(plan)
    launch += _outputs(network, storage, builder)
    builder.host(where, tuple(launch))
    hosted = [_hosted(layer) for layer in storage.layers if isinstance(layer, OnHost) and not layer.is_input]
    design = replace(
        builder.build(),
        origins={name: Origin(name, family) for name, family in grid.families.items()},
        expectations=network.expectations,
        tokens=network.tokens,
        layers=(*hosted, *map(partial(_facts, target), plans, changeovers)),
    )
    return finish(design, machine, faults)


def _plans(storage: Storage, target: Target, faults: Faults) -> Iterator[Plan]:
    products = Products(storage, target)
    for layer in storage.layers:
        with faults.gathering():
            match layer:
                case Product():
                    yield products.plan(layer)
                case RowWise():
                    yield plan_rows(layer, storage, target)
                case Window():
                    yield plan_windows(layer, storage, target)


class _Contents(Series):
    """The host lays its tensors out in a buffer, once for each iteration."""

    def __init__(self, buffer: Buffer) -> None:
        self._buffer = buffer

    def take(self, start: int, count: int) -> NDArray[Any]:
        size = self._buffer.size
        iterations = range(start // size, (start + count - 1) // size + 1)
        return np.concatenate([*map(self._buffer.contents, iterations)])[start % size :][:count]


def _inputs(storage: Storage, builder: Builder) -> Iterator[Copy]:
    """Every buffer becomes a memory, and the host copies into those that hold its tensors."""
    for buffer in storage.buffers:
        name, where, nbytes = memory_of(buffer), buffer.owner.location, buffer.size * ELEMENT
        initial = buffer.packed or partial(_first_contents, buffer)
        builder.add(
            Memory(
                name=name,
                owner=buffer.name,
                location=where,
                dtype=bfloat16,
                nbytes=nbytes,
                in_dram=True,
                initial=initial,
                trackable=False,
            )
        )
        if buffer.holds(OnHost):
            array = _array(f"{buffer.name}.host", buffer, builder)
            builder.add(replace(array, feed=_Contents(buffer)))
            yield Copy(array.name, name)


def _first_contents(buffer: Buffer) -> bytes:
    if buffer.holds(OnHost) or not (buffer.holds(Constant) or buffer.holds(Join)):
        return bytes(buffer.size * ELEMENT)
    return bfloat16.pack(buffer.contents(0)).tobytes()


def _outputs(network: Network, storage: Storage, builder: Builder) -> Iterator[Copy]:
    """The host copies the buffer that holds an output, and picks the output's elements from it."""
    for output in network.outputs:
        buffer, loops = storage.locate(output.view)
        array = _array(output.name, buffer, builder)
        builder.add(
            replace(
                array,
                location=output.location,
                shape=loops.sizes,
                picks=(loops.offset, loops.strides),
                port=output.port,
            )
        )
        yield Copy(output.name, memory_of(buffer))


def _array(name: str, buffer: Buffer, builder: Builder) -> HostArray:
    nbytes = buffer.size * ELEMENT
    return HostArray(
        name=name,
        owner=name,
        location=buffer.owner.location,
        dtype=bfloat16,
        shape=(buffer.size,),
        nbytes=nbytes,
        shares={HOST: nbytes // builder.machine.dma.word},
    )


def _hosted(layer: Layer) -> LayerPlan:
    return LayerPlan(
        layer.name, layer.family, layer.kind, layer.shape, host_bytes=prod(layer.shape) * ELEMENT
    )


def _facts(target: Target, plan: Plan, changeover: int) -> LayerPlan:
    layer, setup = plan.layer, plan.setup
    start, each, last = (
        step.code.ideal_cost.busy if step else 0 for step in (setup.start, setup.each, setup.finish)
    )
    reads = [sum(part.nbytes for part in traffic.parts) for traffic in (*plan.rows, *plan.columns)]
    writes = [sum(part.nbytes for part in traffic.parts) for traffic in plan.results]
    relays = [relay.reads[0].count for relay in (setup.row, setup.column) if relay]
    streamed = max(max(relays) * setup.chunks * len(setup.rounds) * ELEMENT, *reads, *writes)
    return LayerPlan(
        layer.name,
        layer.family,
        layer.kind,
        layer.shape,
        cores=max(map(prod, setup.rounds)),
        macs=plan.macs,
        peak_macs=target.peak_macs,
        dram_read=sum(reads),
        dram_written=sum(writes),
        core_cycles=len(setup.rounds) * (start + setup.chunks * each + last),
        stream_cycles=round(streamed / ELEMENT / target.stream_rate),
        changeover_cycles=changeover,
    )
