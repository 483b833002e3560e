"""`convert` takes the importer's steps in order."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from os.path import realpath
from pathlib import Path
from typing import Literal

from tilesim.frontends.onnx import folder, lowering, workload
from tilesim.frontends.onnx.frames import Input, read_frames
from tilesim.frontends.onnx.graph import identifier, read_network
from tilesim.frontends.onnx.model import read_model
from tilesim.frontends.onnx.plan import Planner, check_machine, check_weights
from tilesim.frontends.onnx.sizes import fix_sizes
from tilesim.frontends.onnx.slicing import slice_long_sums
from tilesim.frontends.onnx.stem import read_grey_inputs_directly
from tilesim.machine.load import load_machine
from tilesim.search.importer.fitting import Fit, Fitter
from tilesim.search.importer.turns import Turns, take_turns
from tilesim.spec.diagnostics import Location, Refused, Rejected
from tilesim.spec.document import Table

Schedule = Literal["auto", "pipeline", "layers"]


def convert(
    model: Path,
    machine: str | Table,
    out: Path,
    inputs: Sequence[Path] = (),
    tiles: int | None = None,
    rate: float | None = None,
    force: bool = False,
    dims: Mapping[str, int] | None = None,
    seed: int | None = None,
    schedule: Schedule = "auto",
) -> Fit | Turns:
    """This writes `out`/workload.yaml and its arrays. If it raises Invalid or Refused, it has written nothing."""
    where, device = Location(str(model)), load_machine(machine)
    proto = read_model(model, seed)
    fix_sizes(proto, dims or {}, where)
    name, title = identifier(model.stem), f"{model.name!a}, imported for {device.name!a}"

    def pipeline() -> Fit:
        network = read_network(proto, device.dma.word, where)
        frames = read_frames([Input(p.name, p.shape, p.tensor.dtype) for p in network.inputs], inputs)
        check_machine(device, where)
        lowering.assign_types(network)
        check_weights(network, device, where)
        lowering.stand_rows_upright(network)
        slice_long_sums(network, device)
        read_grey_inputs_directly(network, device.dma.word)
        lowering.add_skip_buffers(network)
        write = partial(workload.write, name=name, title=title, data=frames)
        return Fitter(Planner(network, device, where), device, machine, write, where).fit(tiles, rate)

    def layers() -> Turns:
        return take_turns(
            proto, machine, inputs, {"name": name} | ({"tiles": tiles} if tiles else {}), title, rate, where
        )

    weights = sum(prod(tensor.dims) for tensor in proto.graph.initializer)
    on_chip = device.columns * device.compute.rows * device.compute.memory
    made: Fit | Turns
    if schedule == "auto" and weights <= on_chip:
        made = _first_that_fits(pipeline, layers)
    else:
        made = pipeline() if schedule == "pipeline" else layers()
    files = made.workload.files
    names = made.inputs if isinstance(made, Turns) else [port.name for port in made.plan.network.inputs]
    for port, path in zip(names, inputs, strict=False):
        if realpath(out / workload.frames_file(port)) == realpath(path):  # it lies where its copy would go
            del files[workload.frames_file(port)]
    folder.save(files, out, inputs, force)
    return made


def _first_that_fits(pipeline: Callable[[], Fit], layers: Callable[[], Turns]) -> Fit | Turns:
    """A pipeline keeps its weights on the chip, so it is preferred. If both fail, the nearer miss is reported."""
    try:
        return pipeline()
    except Rejected as first:
        # After a node that it lacks, a pipeline may take another for malformed.
        lacks_node = any(fault.code == "onnx-unsupported" for fault in first.diagnostics)
        if not (lacks_node or isinstance(first, Refused)):
            raise
        try:
            return layers()
        except Refused as second:
            if lacks_node:
                raise
            rates = [
                [fault.available or 0 for fault in each.diagnostics if fault.code == "import-rate"]
                for each in (first, second)
            ]
            raise (second if rates[1] > rates[0] else first) from None
