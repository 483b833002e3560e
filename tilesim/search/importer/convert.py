"""The importer's steps, in order."""

from collections.abc import Mapping, Sequence
from os.path import realpath
from pathlib import Path

from tilesim.frontends.onnx import folder, lowering, workload
from tilesim.frontends.onnx.frames import read_frames
from tilesim.frontends.onnx.graph import identifier, read_network
from tilesim.frontends.onnx.model import read_model
from tilesim.frontends.onnx.plan import Plan, Planner, check_machine, check_weights
from tilesim.frontends.onnx.sizes import fix_sizes
from tilesim.frontends.onnx.slicing import slice_long_sums
from tilesim.machine.load import load_machine
from tilesim.search.importer.fitting import Fit, Fitter
from tilesim.spec.diagnostics import Location
from tilesim.spec.document import Table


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
) -> Fit:
    """Writes `out`/workload.yaml and its arrays. If it raises Invalid or Refused, it has written nothing."""
    where, device = Location(str(model)), load_machine(machine)
    proto = read_model(model, seed)
    fix_sizes(proto, dims or {}, where)
    network = read_network(proto, device.dma.word, where)
    frames = read_frames(network.inputs, inputs)
    check_machine(device, where)
    lowering.assign_types(network)
    check_weights(network, device, where)
    lowering.stand_rows_upright(network)
    slice_long_sums(network, device)
    lowering.add_skip_buffers(network)

    def write(plan: Plan) -> workload.Workload:
        return workload.write(
            plan, identifier(model.stem), f"{model.name!a}, imported for {device.name!a}", frames
        )

    fit = Fitter(Planner(network, device, where), device, machine, write, where).fit(tiles, rate)
    files = fit.workload.files
    for port, path in zip(network.inputs, inputs, strict=False):
        if realpath(out / workload.frames_file(port)) == realpath(path):  # it lies where its copy would go
            del files[workload.frames_file(port)]
    folder.save(files, out, inputs, force)
    return fit
