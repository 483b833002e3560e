"""Object FIFOs move the right data, and take what AMD's compiler gives them."""

from collections import Counter

import numpy as np
import pytest

from tests.frontends.mlir.designs import (
    INCREMENT,
    RAMP,
    check,
    core,
    device,
    each,
    each_object,
    fifo,
    for_ever,
    free,
    give,
    link,
    loop,
    memcpy,
    one_core,
    output,
    room,
    same,
    sequence,
    take,
    wait,
)  # fmt: skip
from tests.helpers import errors, found, write
from tilesim.search.candidate import prepare


def built(folder, text):
    return prepare("npu1", write(folder, text, "aie.mlir")).design


def objects(design, name):
    """Counts a FIFO's objects on each tile."""
    return Counter(tuple(memory.tile) for memory in design.memories.values() if memory.owner == name)


def stage(tile, source, target, of="8xi32"):
    return core(
        tile, for_ever(take("%x", source, of), room("%y", target, of), INCREMENT, free(source), give(target))
    )


def test_a_core_works_on_each_object(tmp_path):
    same(output(tmp_path, each_object(INCREMENT)), RAMP + 1)


def test_each_launch_goes_on_with_the_ramp(tmp_path):
    same(output(tmp_path, each_object(INCREMENT), iterations=3), np.arange(96) + 1)


@pytest.mark.parametrize(
    ("second", "attributes", "expected"),
    [
        ("0, 3", "", {(0, 2): 4}),
        ("1, 2", "", {(0, 2): 4}),
        ("0, 3", "via_DMA = true", {(0, 2): 2, (0, 3): 2}),
        ("0, 4", "", {(0, 2): 2, (0, 4): 2}),
    ],
)
def test_neighbours_share_the_stated_depth_and_streams_get_one_more_than_the_acquire(
    tmp_path, second, attributes, expected
):
    text = device(
        f"%far = aie.tile({second})",
        fifo("in", "%shim", "%a"),
        fifo("mid", "%a", "%far", depth="4 : i32", attributes=attributes),
        fifo("out", "%far", "%shim"),
        stage("%a", "in", "mid"),
        stage("%far", "mid", "out"),
        sequence(),
        target="npu1",
    )
    assert objects(built(tmp_path, text), "mid") == expected
    same(output(tmp_path, text), RAMP + 2)


def test_a_list_of_depths_is_exact(tmp_path):
    text = each_object(INCREMENT).replace("{%a}, 2 : i32", "{%a}, [1 : i32, 5 : i32]")
    assert objects(built(tmp_path, text), "in") == {(0, 2): 5}


def test_a_window_slides_over_the_objects_that_a_core_still_holds(tmp_path):
    add = each("%u = memref.load %z[%i] : memref<8xi32>", "%r = arith.addi %u, %v : i32")
    text = one_core(
        for_ever(take("%x, %z"), room("%y"), add, free(), give()),
        host=sequence(inputs="64xi32", outputs="56xi32"),
    )
    assert objects(built(tmp_path, text), "in") == {(0, 2): 3}
    same(output(tmp_path, text), np.arange(56) + np.arange(8, 64))


def test_the_depths_of_nested_loops_come_round_together(tmp_path):
    """The objects of `in` are at another place in their ring on each of six turns."""
    add = each("%u = memref.load %y[%i] : memref<8xi32>", "%r = arith.addi %u, %v : i32")
    turn = (
        room("%y"),
        each("%r = arith.constant 0 : i32", source="%y"),
        loop(5, take("%x"), add, free()),
        give(),
    )
    text = one_core(for_ever(*turn), host=sequence(inputs="280xi32", outputs="56xi32"))
    text = text.replace("{%a}, 2 : i32", "{%a}, [3 : i32, 3 : i32]")
    same(output(tmp_path, text), np.arange(280).reshape(7, 5, 8).sum(1))


def test_a_distribute_and_a_join_split_each_object_between_two_cores(tmp_path):
    text = device(
        fifo("in", "%shim", "%mem", "16xi32"),
        fifo("to_a", "%mem", "%a"),
        fifo("to_b", "%mem", "%b"),
        link("@in", "@to_a, @to_b", "[] [0, 8]"),
        fifo("from_a", "%a", "%mem"),
        fifo("from_b", "%b", "%mem"),
        fifo("out", "%mem", "%shim", "16xi32"),
        link("@from_b, @from_a", "@out", "[0, 8] []"),
        stage("%a", "to_a", "from_a"),
        stage("%b", "to_b", "from_b"),
        sequence(),
    )
    same(output(tmp_path, text), RAMP.reshape(2, 2, 8)[:, ::-1] + 1)


def through_memory(first="%mem", second="%mem", attributes="", of="32xi32", outputs="32xi32", depth=2):
    return device(
        fifo("in", "%shim", first, "32xi32", f"{depth} : i32"),
        fifo("out", second, "%shim", of, f"{depth} : i32", attributes),
        link("@in", "@out"),
        sequence(outputs=outputs),
    )


def test_dimensions_reorder_what_is_sent_and_what_is_received(tmp_path):
    pattern = "[<size = 8, stride = 1>, <size = 4, stride = 8>]"
    same(output(tmp_path, through_memory(second=f"%mem dimensionsToStream {pattern}")), RAMP.reshape(4, 8).T)
    same(output(tmp_path, through_memory(first=f"%mem dimensionsFromStream {pattern}")), RAMP.reshape(8, 4).T)


def test_a_memory_tile_pads_with_the_value(tmp_path):
    pads = "<const_pad_before = 1, const_pad_after = 0>, <const_pad_before = 0, const_pad_after = 2>"
    text = through_memory(
        second="%mem dimensionsToStream [<size = 4, stride = 8>, <size = 8, stride = 1>]",
        attributes=f"padDimensions = #aie<bd_pad_layout_array[{pads}]>, padValue = -7 : i32",
        of="50xi32",
        outputs="50xi32",
    ).replace("npu1", "npu2")
    same(
        output(tmp_path, text, machine="npu2"),
        np.pad(RAMP.reshape(4, 8), ((1, 0), (0, 2)), constant_values=-7),
    )


@pytest.mark.parametrize("depth", [1, 2])
def test_each_object_is_repeated(tmp_path, depth):
    text = through_memory(attributes="repeat_count = 3 : i32", outputs="96xi32", depth=depth)
    same(output(tmp_path, text, iterations=3), np.tile(np.arange(96).reshape(3, 32), 3))


def test_initial_values_are_sent_for_so_many_rounds(tmp_path):
    values = "= [dense<[1, 2]> : memref<2xi32>, dense<7> : memref<2xi32>]"
    table = fifo("out", "%mem", "%shim", "2xi32", attributes="iter_count = 3 : i32", after=values)
    text = device(table, sequence(memcpy("%out", "out", 12), wait(), outputs="12xi32"))
    same(output(tmp_path, text), [1, 2, 7, 7] * 3)


def test_a_broadcast_reaches_every_consumer(tmp_path):
    commands = memcpy("%in", "in", 32), memcpy("%out", "out", 64, sizes="1, 1, 1, 32", identity=1)
    commands += memcpy("%out", "also", 64, sizes="1, 1, 1, 32", offset=32, identity=2), wait(), wait("also")
    text = device(
        fifo("in", "%shim", "%a, %b"),
        fifo("out", "%a", "%shim"),
        fifo("also", "%b", "%shim"),
        stage("%a", "in", "out"),
        stage("%b", "in", "also"),
        sequence(*commands, outputs="64xi32"),
    )
    same(output(tmp_path, text), [RAMP + 1, RAMP + 1])


def test_a_full_memory_tile_spills_into_its_neighbour(tmp_path):
    text = through_memory(depth=3).replace("32xi32>>", "50000xi32>>").replace("npu1_1col", "npu1")
    assert objects(built(tmp_path, text), "in") == {(0, 1): 2, (1, 1): 1}


def test_buffers_go_round_the_banks_from_the_largest(tmp_path):
    sizes = {"small": 64, "large": 3900, "middle": 1000}
    declared = "\n".join(f"%{name} = aie.buffer(%a) : memref<{size}xi32>" for name, size in sizes.items())
    memories = built(tmp_path, each_object(INCREMENT, declared=declared)).memories
    # The largest doesn't fit beside the stack, so the round starts at the second bank.
    assert [memories[name].address for name in ("large", "middle", "small")] == [0x4000, 0x8000, 0xC000]


def test_a_buffer_larger_than_a_bank_puts_them_all_in_a_row(tmp_path):
    text = each_object(INCREMENT, declared="%wide = aie.buffer(%a) : memref<5000xi32>")
    addresses = sorted(m.address for m in built(tmp_path, text).memories.values() if m.tile)
    assert addresses == [1024, 21024, 21056, 21088, 21120]


LOGICAL = "\n" + "".join(
    f"%{name} = aie.logical_tile<{kind}>({position})\n"
    for name, kind, position in [
        ("shim", "ShimNOCTile", "?, ?"),
        ("other", "ShimNOCTile", "?, ?"),
        ("a", "CoreTile", "2, ?"),
        ("b", "CoreTile", "?, ?"),
    ]
)


def test_logical_tiles_fill_columns_and_interface_tiles_go_under_their_cores(tmp_path):
    parts = fifo("in", "%shim", "%a"), fifo("mid", "%a", "%b"), fifo("out", "%b", "%other"), sequence()
    text = device(*parts, stage("%a", "in", "mid"), stage("%b", "mid", "out"), target="npu1", tiles=LOGICAL)
    tiles = {tuple(actor.tile) for actor in built(tmp_path, text).actors.values() if actor.tile}
    assert tiles == {(2, 2), (2, 0), (0, 2), (0, 0)}
    same(output(tmp_path, text), RAMP + 2)


def test_a_core_short_of_channels_gets_its_peers_beside_it(tmp_path):
    """With three inputs and two channels it needs a neighbour, so it goes first, and not at the column's end."""
    names = "p", "q", "r", "sink"
    tiles = "\n" + "".join(f"%{name} = aie.logical_tile<CoreTile>(?, ?)\n" for name in names)
    inputs = [fifo(name, f"%{name}", "%sink") for name in names[:3]]
    parts = fifo("out", "%sink", "%shim"), core("%sink"), sequence(memcpy("%out", "out", 32), wait())
    design = built(tmp_path, device("%shim = aie.tile(0, 0)", *inputs, *parts, tiles=tiles))
    assert [tuple(actor.tile) for actor in design.actors_of("core")] == [(0, 3)]


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("8xi32", "8000xi32", "memory"),
        ("aie.end\n}", "aie.end\n} {stack_size = 65536}", "memory"),
        ("aie.tile(0, 2)", "aie.tile(1, 2)", "placement"),
        ("@in(%shim,", "@in(%shim dimensionsToStream [<size = 8, stride = 1>],", "fifo"),
        ("acquire @in(Consume", "acquire @in(Produce", "fifo"),
        ("release @in(Consume, 1)", "release @in(Consume, 2)", "fifo"),
        ("{%a}, 2 : i32", "{%a}, [2 : i32, 17 : i32]", "descriptors"),
        ("{%a}, 2 : i32)", "{%a}, 2 : i32) {transport = #aie.transport<shared_mem>}", "fifo"),
        ("aie.core", fifo("x", "%mem", "%a", attributes="iter_count = 257") + "\naie.core", "field"),
        (
            "aie.core(%a) {",
            "%far = aie.tile(0, 4)\n%t = aie.buffer(%far) : memref<1xi32>\n"
            "aie.core(%a) {\n%k = memref.load %t[%c0] : memref<1xi32>",
            "reach",
        ),
        ("aie.core", fifo("x", "%mem", "%a") + "\n" + fifo("y", "%mem", "%a") + "\naie.core", "channels"),
    ],
)
def test_what_the_compiler_refuses_is_refused(tmp_path, old, new, code):
    result = check(tmp_path, each_object(INCREMENT).replace(old, new))
    assert result.status == "refused" and found(result, code), errors(result)
