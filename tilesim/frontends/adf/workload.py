"""An application's graphs become one workload, with Vitis's defaults stated."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import gcd, prod
from pathlib import Path

from tilesim.frontends.adf import folders
from tilesim.frontends.adf.dataflow import Application, Boundary
from tilesim.frontends.adf.entries import Array, Entry, Located, stated
from tilesim.frontends.adf.netlist import Buffer, Pin, Plio, unsupported
from tilesim.frontends.adf.runs import Runs
from tilesim.frontends.adf.supplies import Queue, Setting, Supply
from tilesim.frontends.adf.wires import End, Wire, element_of
from tilesim.spec.diagnostics import Invalid

_PL_CLOCK_DIVISOR = 4  # Unless it is told otherwise, Vitis runs PLIOs at this fraction of the array's clock.


def workload(
    application: Application,
    counts: Mapping[Runs, int],
    pl_clock: Fraction | None,
    out: Path | None,
    is_final: bool = True,
) -> Entry:
    """Each graph runs its count of iterations. Until the workload `is_final`, it lacks the data that `main` provides.

    Where the counts differ, an iteration of the workload holds several of a graph's.
    """
    iterations = gcd(*counts.values())
    sections: dict[str, Entry] = {"inputs": {}, "buffers": {}, "kernels": {}, "outputs": {}}
    links: list[Located] = []
    for runs, count in counts.items():
        writer = _Writer(application, runs, count, count // iterations, is_final)
        for section, name, entry in writer.nodes(
            pl_clock or application.machine.clock / _PL_CLOCK_DIVISOR, out
        ):
            sections[section][name] = entry
        links += writer.links()
    return stated(
        {"name": application.source.path.stem, "iterations": iterations, **sections, "links": links}
    )


class _Writer:
    def __init__(self, application: Application, runs: Runs, count: int, scale: int, is_final: bool) -> None:
        self._application, self._graph, self._names = application, application.netlist, application.names
        self._runs, self._flow, self._count, self._scale, self._is_final = (
            runs,
            runs.flow,
            count,
            scale,
            is_final,
        )

    def nodes(self, pl_clock: Fraction, out: Path | None) -> Iterator[tuple[str, str, Located]]:
        for supply in self._runs.supplies.values():
            port = supply.boundary
            entry = self._input(supply) if port.is_input else {"size": port.size * self._scale}
            entry = {"dtype": port.dtype.name, **entry, **self._port_keys(supply, pl_clock, out)}
            yield "inputs" if port.is_input else "outputs", port.name, Located(stated(entry), port.location)
        for buffer in self._flow.buffers:
            copies = self._graph.setting("num_buffers", Pin(buffer.number))
            entry = {
                "dtype": element_of(buffer).name,
                "size": prod(buffer.shape),
                "depth": copies and Located(*copies),
                "passes": self._repetitions(buffer.number),
                "via": "dram" if buffer.is_external else None,
            }
            yield (
                "buffers",
                self._names[buffer.number],
                Located(self._placed(entry, buffer.number), buffer.location),
            )
        for number, kernel in self._flow.kernels.items():
            entry = self._placed(kernel.entry | {"firings": self._repetitions(number)}, number)
            yield "kernels", kernel.name, Located(entry, kernel.location)

    def _repetitions(self, number: int) -> Located:
        count = self._graph.setting("repetition_count", Pin(number))
        where = count.location if count else self._graph.nodes[number].location
        return Located(self._application.runs[number] * self._scale, where)

    def _placed(self, entry: Entry, number: int) -> Entry:
        return stated(entry | self._application.places.get(Pin(number), {}))

    def _is_kept(self, supply: Supply) -> bool:
        """Tells whether a parameter has one value for the whole run."""
        return self._is_final and isinstance(supply, Setting) and supply.is_constant(self._count)

    def _input(self, supply: Supply) -> Entry:
        port, is_kept = supply.boundary, self._is_kept(supply)
        data = supply.data(1 if is_kept else self._count) if self._is_final or not supply.is_live else None
        if isinstance(data, Array) and data.values.size == 1:
            data = data.values.tolist()
        return {"size": port.size * (1 if is_kept or port.once else self._scale), "data": data}

    def _port_keys(self, supply: Supply, pl_clock: Fraction, out: Path | None) -> Entry:
        port = supply.boundary
        if port.kind == "parameter":
            return {"via": "rtp"}
        node = self._graph.nodes[port.pin.number]
        if isinstance(node, Plio):
            clock = Fraction(str(node.megahertz)) if node.megahertz else pl_clock / 10**6
            file = out / folders.output_path(node.file) if out and node.file and not port.is_input else None
            keys = {"via": "plio", "bits": node.bits, "clock": f"{float(clock):.9g} MHz", "file": file}
            keys["packets"] = any(
                wire.packet is not None for wire in self._flow.wires if wire.target.node is node
            )
            return self._placed(keys, node.number)
        if isinstance(node, Buffer) and self._scale > 1:
            raise Invalid(
                unsupported("an external buffer in one of several graphs whose runs differ", node.location)
            )
        assert isinstance(supply, Queue)
        # A transfer pays DRAM's latency once, however many iterations it holds.
        is_long = (
            self._is_final
            and not port.once
            and supply.total >= 2 * supply.transfers * port.nbytes * self._scale
        )
        return self._placed({"via": "dram", "continuous": is_long}, node.number)

    def links(self) -> Iterator[Located]:
        """Wires from one port whose keys agree are one broadcast."""
        links: dict[object, Located] = {}
        for wire in self._flow.wires:
            keys = self._link_keys(wire)
            entry = {"from": self._reference(wire.source), "to": [], **keys}
            link = links.setdefault((wire.source.pin, repr(_plain(keys))), Located(entry, wire.location))
            link.value["to"].append(self._reference(wire.target))
        yield from map(_shortened, links.values())
        for supply in self._runs.supplies.values():
            if supply.boundary.kind == "parameter":
                yield _shortened(Located(self._parameter_link(supply), supply.boundary.location))

    def _parameter_link(self, supply: Supply) -> Entry:
        port = supply.boundary
        kernel = self._flow.kernels[port.pin.number]
        inner = f"{kernel.name}.{kernel.ports[port.pin].name}"
        if not port.is_input:
            return {"from": inner, "to": [port.name]}
        calls = self._application.runs[port.pin.number] if port.is_async else 1
        hold = "run" if self._is_kept(supply) else calls if calls > 1 else None
        return stated({"from": port.name, "to": [inner], "hold": hold})

    def _reference(self, end: End) -> str:
        name = self._names[end.node.number]
        return f"{name}.{end.port.name}" if end.port else name

    def _link_keys(self, wire: Wire) -> Entry:
        copies = [end.copies for end in wire.ends]
        return stated(
            {
                "read": self._pattern(wire.source, wire),
                "write": self._pattern(wire.target, wire),
                "depth": copies if set(copies) != {End.copies} else None,
                "overlap": wire.target.margin // wire.dtype.bytes or None,
                "fifo": wire.fifo,
                "packet": wire.packet,
            }
        )

    def _pattern(self, end: End, wire: Wire) -> Located | None:
        """A workload's port makes one pass in an iteration, so an external buffer's tilings are repeated."""
        tilings = end.tilings or Located([], wire.location)
        boundary: Boundary | None = self._flow.boundaries.get(Pin(end.node.number))
        entries = tilings.value
        if (
            boundary
            and isinstance(end.node, Buffer)
            and (passes := self._application.runs[end.node.number]) > 1
        ):
            first, *more = entries or [
                {"buffer_dimension": [boundary.size], "tiling_dimension": [boundary.size]}
            ]
            entries = (
                entries * passes if more else [first | {"repetition": first.get("repetition", 1) * passes}]
            )
        return Located(entries if entries[1:] else entries[0], tilings.location) if entries else None


def _plain(keys: Entry) -> Entry:
    return {key: value.value if isinstance(value, Located) else value for key, value in keys.items()}


def _shortened(link: Located) -> Located:
    entry = link.value
    if entry.keys() == {"from", "to"}:
        return Located(f"{entry['from']} -> {', '.join(entry['to'])}", link.location)
    return Located(entry | {"to": entry["to"] if entry["to"][1:] else entry["to"][0]}, link.location)
