"""Each limit of docs/limits.md passes a design that just meets it, and refuses one a step past it.

The numbers are those of aie-rt and MLIR-AIE, not read from the machine files.
"""

from functools import cache
from pathlib import Path

import pytest
import yaml

from tests.helpers import check, errors, found, run
from tilesim.backend import finish
from tilesim.design.builder import Builder
from tilesim.design.descriptors import Bd
from tilesim.design.ops import Acquire, Binding, Call, Load, Loop, Push, Register, Release, SetLock, Wait
from tilesim.design.tables import Endpoint, Kernel, Lock, Memory
from tilesim.machine.dtypes import int8, int32
from tilesim.machine.load import load_device
from tilesim.machine.model import Tile
from tilesim.spec.diagnostics import Faults, Location, Refused

HERE = Location("test", 1)
KB = 1024
machine_called = cache(lambda name: load_device(name, {}))


class Parts(Builder):
    """A builder whose rows name themselves."""

    def __init__(self, machine):
        super().__init__(machine_called(machine), "test", 1, Faults())
        self.tiles = {
            "interface": Tile(2, 0),
            "memory": Tile(2, 1),
            "compute": Tile(2, self.machine.rows - 2),
        }

    def _row(self, kind, table, tile, /, **fields):
        name = f"{kind.__name__}{len(table)}"
        self.add(kind(name=name, owner=name, location=HERE, tile=self.tiles.get(tile, tile), **fields))
        return name

    def memory(self, tile, nbytes, dtype=int32, **fields):
        tile, in_dram = (None, True) if tile == "interface" else (tile, False)
        return self._row(Memory, self.memories, tile, dtype=dtype, nbytes=nbytes, in_dram=in_dram, **fields)

    def lock(self, tile, initial=0, **fields):
        return self._row(Lock, self.locks, tile, kind="full", initial=initial, **fields)

    def sketch(self, tile, *memories, nbytes=None):
        bindings = tuple(Binding(name, "in", (name,), nbytes) for name in memories)
        return self._row(Kernel, self.kernels, tile, bindings=bindings, cycles=1)

    def dma(self, tile, way="mm2s", number=None, chain=()):
        name = f"channel{len(self.actors)}"
        self.channel(name, HERE, self.tiles.get(tile, tile), way, number)
        if chain:
            self.program(name, (self.task(name, chain, len(chain)),))
        return name

    def processor(self, *ops, tile="compute", **fields):
        name = f"core{len(self.actors)}"
        self.core(name, HERE, self.tiles.get(tile, tile), ops, **fields)
        return name

    def link(self, source, *targets, **fields):
        self.connect("link", HERE, Endpoint(source), [Endpoint(target) for target in targets], **fields)

    def push(self, channel, chain, times=1):
        return Push(channel, self.task(channel, chain, len(chain) * times), HERE)

    def codes(self):
        try:
            finish(self.build(), self.machine, self.faults)
        except Refused as refusal:
            return {fault.code for fault in refusal.diagnostics if fault.severity == "error"}
        return set()


LIMITS = []


def limit(code, *cases):
    """A case is a machine, the last value that passes, the first that doesn't, and further arguments."""

    def register(make):
        LIMITS.extend(pytest.param(make, code, *c[:3], c[3:], id=f"{make.__name__}-{c}") for c in cases)
        return make

    return register


def on_each_kind(compute, memory, interface, first=None):
    """Gives the cases of a limit that is a most, for AIE-ML's three kinds of tile and AIE1's compute tile."""
    kinds = [("npu1", compute, "compute"), ("npu1", memory, "memory"), ("npu2", interface, "interface")]
    return [(name, n, n + 1, kind) for name, n, kind in [*kinds, ("aie1", first, "compute")] if n]


def sending(b, tile, words, **fields):
    b.dma(tile, chain=[Bd(HERE, b.memory(tile, 4 * words), **fields)])


@limit("placement", ("npu1", (3, 5), (4, 5)), ("npu1", (3, 5), (3, 6)), ("npu1", (0, 2), (0, 1)))
def core_on_a_compute_tile(b, tile):
    b.processor(tile=Tile(*tile))


@limit("placement", ("aie", 2, 4), ("aie1", 3, 4))
def dma_in_a_column_that_has_one(b, column):
    b.dma(Tile(column, 0))


@limit("placement", ("npu1", 1, 2))
def cores_on_a_tile(b, count):
    for _ in range(count):
        b.processor()


@limit("memory", ("npu1", 63 * KB, 63 * KB + 4, "compute"), ("aie1", 31 * KB, 31 * KB + 4, "compute"))
@limit("memory", ("npu1", 512 * KB, 512 * KB + 4, "memory"))
def memory_beside_a_stack(b, nbytes, tile):
    b.processor()
    b.memory(tile, nbytes)


@limit("address", ("npu1", 4160, 4156, "compute"), ("npu1", 4160, 4156, "memory"))
def overlap(b, address, tile):
    b.memory(tile, 64, address=4096)
    b.memory(tile, 64, address=address)


@limit("address", ("npu1", 2048, 2044), ("npu1", 64 * KB - 64, 64 * KB - 60))
def between_the_stack_and_the_end(b, address):
    b.processor(stack=2048)
    b.memory("compute", 64, address=address)


@limit("address", ("npu1", 3, 4, None), ("npu1", 1, 2, 16 * KB))
def bank(b, number, address):
    b.memory("compute", 64, bank=number, address=address)


@limit("alignment", ("npu1", 4, 2, "compute"), ("npu1", 4, 2, "memory"), ("aie1", 4, 2, "compute"))
def memory_start(b, address, tile):
    b.memory(tile, 64, address=address)


@limit("reach", ("npu1", "west", "east", "memory"), ("npu1", "north", "east", "lock"))
@limit("reach", ("npu1", "south", "east", "load"), ("npu1", "west", "east", "stack"))
def core_reach(b, direction, what):
    tile = b.tiles["compute"].toward(direction)
    uses = {
        "memory": lambda: b.processor(Call(b.sketch("compute", b.memory(tile, 64)))),
        "lock": lambda: b.processor(Release(b.lock(tile))),
        "load": lambda: b.processor(Load(Register("r"), b.memory(tile, 64), 0, int32)),
        "stack": lambda: b.processor(stack_tile=tile),
    }
    uses[what]()


@limit("bounds", ("npu1", 64, 68))
def operand_within_its_memory(b, nbytes):
    b.processor(Call(b.sketch("compute", b.memory("compute", 64), nbytes=nbytes)))


@limit("locks", *on_each_kind(16, 64, 16, 16))
def locks(b, count, tile):
    for _ in range(count):
        b.lock(tile)


@limit("locks", *on_each_kind(15, 63, 15, 15), ("npu1", 1, 0, "compute"))
def lock_id(b, number, tile):
    b.lock(tile, id=0)
    b.lock(tile, id=number)


@limit("lock-value", ("npu1", 63, 64), ("aie1", 1, 2))
def lock_at_reset(b, value):
    b.lock("compute", value)


@limit("lock-value", ("npu1", 63, 64, Acquire), ("npu1", 63, 64, Release), ("npu1", 63, 64, SetLock))
@limit("lock-value", ("aie1", 1, 2, Acquire))
def lock_operand(b, value, kind):
    b.processor(kind(b.lock("compute"), value))


@limit("lock-value", ("aie1", Release, SetLock))
def setting_a_binary_lock(b, kind):
    b.processor(kind(b.lock("compute"), 1))


@limit("locks", ("aie1", "first", "second"))
def one_lock_in_a_descriptor(b, released):
    acquire, release = Acquire(b.lock("compute", binary="first")), Release(b.lock("compute", binary=released))
    sending(b, "compute", 4, acquire=acquire, release=release)


@limit("channels", *on_each_kind(2, 6, 2, 2))
def channels(b, count, tile):
    for way in ["mm2s", "s2mm"] * count:
        b.dma(tile, way)


@limit("channels", *on_each_kind(1, 5, 1, 1), ("npu1", 1, 0, "compute"))
def channel_number(b, number, tile):
    b.dma(tile, number=0)
    b.dma(tile, number=number)


@limit("reach", ("npu1", 3, 4))
def memory_tile_channel_reaching_a_neighbour(b, number):
    b.dma("memory", number=number, chain=[Bd(HERE, b.memory(Tile(3, 1), 64))])


@limit("reach", ("npu1", 2, 1))
def channel_reaching_the_end_of_a_spanning_memory(b, column):
    b.dma(Tile(column, 1), chain=[Bd(HERE, b.memory(Tile(1, 1), 1100 * KB, spans=True), offset=270 * KB)])


@limit("reach", ("npu1", "compute", Tile(1, 4), "compute"), ("npu1", "interface", "memory", "interface"))
def channel_reach(b, tile, home):
    b.dma(tile, chain=[Bd(HERE, b.memory(home, 64))])


def chain_of(b, tile, count):
    memory = b.memory(tile, 16 * count)
    return [Bd(HERE, memory, offset=4 * n, sizes=(4,)) for n in range(count)]


@limit("descriptors", *on_each_kind(16, 24, None, 16))
def descriptors_of_a_chain(b, count, tile):
    b.dma(tile, chain=chain_of(b, tile, count))


@limit("descriptors", ("npu1", 4, 5))
def descriptors_of_queued_tasks(b, last):
    channels = b.dma("interface"), b.dma("interface", "s2mm")
    pushes = [
        b.push(channels[n % 2], chain_of(b, "interface", size)) for n, size in enumerate([4, 4, 4, last])
    ]
    b.host(HERE, (*pushes, *map(Wait, channels)))


@limit("descriptors", ("npu1", 1, 0))
def descriptors_freed_by_a_wait(b, waits):
    channel = b.dma("interface")
    first, second = (b.push(channel, chain_of(b, "interface", 9)) for _ in range(2))
    b.host(HERE, (first, Loop(waits, (Wait(channel),)), second, Wait(channel)))


@limit("descriptors", *on_each_kind(15, 23, 15, 15), ("npu1", 1, 0, "compute"))
def descriptor_id(b, number, tile):
    b.dma(tile, "s2mm", 0, [Bd(HERE, b.memory(tile, 16), id=0)])
    b.dma(tile, "mm2s", 0, [Bd(HERE, b.memory(tile, 16), id=number)])


@limit("alignment", ("npu1", 4, 2, "compute"), ("npu1", 4, 2, "interface"), ("aie1", 16, 12, "interface"))
def descriptor_start(b, offset, tile):
    b.dma(tile, chain=[Bd(HERE, b.memory(tile, 64, int8), offset, (16,))])


@limit("bounds", ("npu1", 16, 17))
def descriptor_within_its_memory(b, size):
    sending(b, "compute", 16, sizes=(size,))


@limit("field", *on_each_kind(3, 4, 3, 2), ("aie1", 1, 2, "interface"))
def dimensions(b, count, tile):
    bd = Bd(HERE, b.memory(tile, KB), sizes=(2,) * count, strides=tuple(3**n for n in range(count))[::-1])
    b.dma(tile, chain=[bd, bd])


@limit("field", *on_each_kind(2**14 - 1, 2**17 - 1, 2**32 - 1))
def length(b, words, tile):
    sending(b, tile, words)


@limit("field", ("aie1", 128, 129))
def length_on_the_first_generation(b, rows):
    sending(b, "compute", KB, sizes=(rows, 64), strides=(1, 1))


@limit("field", *on_each_kind(2**13, None, 2**20))
def stride(b, words, tile):
    sending(b, tile, words + 2, sizes=(2, 2), strides=(words, 1))


@limit("field", ("npu1", 2**17, 2**17 + 1))
def stride_in_a_memory_tile(b, words):
    memory = b.memory("memory", 4 * words + 8, spans=True)
    b.dma("memory", chain=[Bd(HERE, memory, sizes=(2, 2), strides=(words, 1))])


@limit("field", *on_each_kind(255, 1023, 1023, 256))
def wrap(b, items, tile):
    sending(b, tile, 4 * KB, sizes=(2, items), strides=(2 * KB, 1))


@limit("field", ("npu1", 64, 65))
def advancing_runs(b, runs):
    sending(b, "compute", KB, sizes=(runs, 2, 2, 2), strides=(1, 9, 3, 1))


@limit("field", ("npu1", 256, 257), ("aie1", 1, 2))
def runs_of_a_pushed_task(b, runs):
    b.host(HERE, (b.push(b.dma("interface"), chain_of(b, "interface", 1), runs),))


@limit("padding", *(("npu1", most, most + 1, "memory", n) for n, most in enumerate([63, 31, 15])))
@limit("padding", ("npu1", 0, 1, "compute", 0), ("npu1", 0, 1, "interface", 0))
def padding(b, items, tile, dimension):
    pads = tuple((0, items * (n == dimension)) for n in (2, 1, 0))
    sending(b, tile, 64, sizes=(2, 2, 2), strides=(9, 3, 1), padding=pads)


@limit("route", ("npu1", 4, 5))
def streams_into_a_memory_tile_from_the_north(b, count):
    b.machine = b.machine.model_copy(update={"columns": 1})
    for n in range(count):
        b.link(b.dma(Tile(0, 2 + n // 2)), b.dma(Tile(0, 1), "s2mm"))


@limit("streams", ("npu1", 1, 2), ("aie1", 2, 3))
def core_stream_ports(b, count):
    kernel = b.sketch("compute")
    for n in range(count):
        b.connect("link", HERE, Endpoint(b.dma(Tile(n, b.machine.rows - 1))), [Endpoint(kernel, f"in{n}")])


@limit("overfed", ("npu1", 1, None))
def a_port_shared_by_packets_alone(b, packet):
    receiver = b.dma("memory", "s2mm")
    b.link(b.dma("compute"), receiver, packet=0)
    b.link(b.dma("compute"), receiver, packet=packet)


@limit("field", ("npu1", 31, 32), ("aie1", 31, 32))
def packet_id(b, packet):
    b.link(b.dma("interface"), b.dma("compute", "s2mm"), packet=packet)


@limit("route", ("npu2", 4, 5))
def packet_rules(b, ways):
    sender = b.dma("interface")
    for packet in range(ways):
        b.link(sender, b.dma("memory", "s2mm"), packet=packet)


@limit("cascade", ("npu1", "south", "north"), ("npu1", "east", "west"), ("aie1", "east", "south"))
def cascade_direction(b, direction):
    b.link(b.processor(), b.processor(tile=b.tiles["compute"].toward(direction)), kind="cascade")


@limit("cascade", ("npu1", ["south"], ["south", "east"]))
def cascade_outputs(b, directions):
    sender = b.processor()
    for direction in directions:
        b.link(sender, b.processor(tile=b.tiles["compute"].toward(direction)), kind="cascade")


@pytest.mark.parametrize(("make", "code", "machine", "within", "past", "more"), LIMITS)
def test_each_side_of_a_limit(make, code, machine, within, past, more):
    for value, wanted in (within, set()), (past, {code}):
        builder = Parts(machine)
        make(builder, value, *more)
        assert builder.codes() == wanted, value


def test_the_backend_numbers_what_is_left_open():
    b = Parts("npu1")
    given, left = b.lock("memory", id=0), b.lock("memory")
    even, odd = (b.dma("memory", number=n, chain=chain_of(b, "memory", 2)) for n in (0, None))
    design = finish(b.build(), b.machine, b.faults)
    assert [design.locks[name].id for name in (given, left)] == [0, 1]
    assert [[bd.id for bd in design.actors[name].program[0].chain] for name in (even, odd)] == [
        [0, 1],
        [24, 25],
    ]
    assert [memory.address for memory in design.memories.values()] == [0, 32]


def in_one_column(plios, channels, direction, **at):
    """PLIOs and DRAM channels on one side of the array, each straight to a PLIO on the other."""
    sides = {"inputs": {}, "outputs": {}}
    for n in range(plios + channels):
        sides["inputs"][f"x{n}"], sides["outputs"][f"y{n}"] = {"dtype": "int32", "size": 8}, {}
        [*sides[direction].values()][-1].update({"via": "plio" if n < plios else "dram", **at})
    return sides | {"links": [f"x{n} -> y{n}" for n in range(plios + channels)]}


@pytest.mark.parametrize(("direction", "most"), [("inputs", 8), ("outputs", 6)])
def test_plios_and_dma_channels_share_a_columns_ports(direction, most, tmp_path):
    assert errors(check(tmp_path, in_one_column(most - 2, 2, direction, at=[6, 0]))) == []
    (fault,) = found(check(tmp_path, in_one_column(most - 1, 2, direction, at=[6, 0])), "port")
    assert (fault["needed"], fault["available"]) == (most + 1, most)
    assert errors(check(tmp_path, in_one_column(most, 2, direction))) == []


def copying(address, **more):
    tile, block = [2, 3], {"dtype": "int32", "size": 64}
    return {
        "inputs": {"x": block},
        "outputs": {"y": {}},
        "links": ["x -> y"],
        "memories": {"a": {"at": tile, "address": address, **block}, "b": {"at": tile, **block}},
        "kernels": {"k": {"use": "copy", "with": block, "memories": {"in": "a", "out": "b"}}},
        "cores": {"c": {"at": tile, "steps": [{"call": "k"}], **more}},
    }


@pytest.mark.parametrize(("machine", "step"), [("aie1", 16), ("aie", 32), ("npu2", 64)])
def test_a_kernels_memory_starts_on_a_vector(machine, step, tmp_path):
    assert errors(check(tmp_path, copying(4096 + step), machine)) == []
    assert errors(check(tmp_path, copying(4096 + step // 2), machine)) == ["alignment"]


def test_the_stack_size_that_the_warning_gives_ends_it(tmp_path):
    source = Path(__file__).parent / "cases/spills-overflow-the-stack"
    workload = yaml.safe_load((source / "workload.yaml").read_text())
    workload["kernels"]["work"]["use"] = f"{source}/kernels.py:hold_all"
    workload["kernels"]["work"]["stack"] = found(check(tmp_path, workload, "npu2"), "stack")[0]["needed"]
    assert "[stack]" not in str(check(tmp_path, workload, "npu2"))


@pytest.mark.parametrize(("pushes", "wanted"), [(4, []), (5, ["dropped"])])
def test_a_queue_that_really_fills_loses_a_task_even_with_a_slow_host(pushes, wanted, tmp_path):
    workload = f"""
        inputs: {{x: {{dtype: int32, size: 100000}}}}
        outputs: {{y: {{size: 400000}}}}
        channels: {{send: {{at: [0, 0], direction: mm2s}}}}
        links: [send -> y]
        host: {{steps: [{{repeat: {pushes}, steps: [{{push: send, descriptors: {{memory: x}}}}]}}]}}
    """
    assert errors(run(tmp_path, workload, "npu1", timing_only=True)) == wanted
