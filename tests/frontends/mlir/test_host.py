"""Descriptors, packets, both host interfaces and register writes move the right data."""

import numpy as np
import pytest

from tests.frontends.mlir.designs import (
    FAST_HOST,
    INCREMENT,
    RAMP,
    check,
    device,
    each,
    each_object,
    fifo,
    link,
    loop,
    memcpy,
    output,
    run,
    same,
    sequence,
    task,
    wait,
)  # fmt: skip
from tests.helpers import found, succeeded

FORWARD = fifo("in", "%shim", "%mem"), fifo("out", "%mem", "%shim"), link("@in", "@out")
RECEIVE = memcpy("%out", "out", 32, identity=15), wait()
TOKEN = "issue_token = true"
UNSTARTED = task("%t", "in", "%in", "len = 4").removesuffix("aiex.dma_start_task(%t)")


def forwarded(*commands, **arrays):
    return device(*FORWARD, sequence(*commands, **arrays))


def test_a_memcpy_starts_at_offsets_times_strides_and_repeats_its_outermost_size(tmp_path):
    send = memcpy("%in", "in", 64, sizes="2, 2, 2, 4", strides="4, 32, 8, 1").replace(
        "[0, 0, 0, 0]", "[0, 0, 2, 0]"
    )
    expected = [
        16 + 4 * i + 32 * j + 8 * k + n for i in (0, 1) for j in (0, 1) for k in (0, 1) for n in range(4)
    ]
    same(output(tmp_path, forwarded(send, *RECEIVE, inputs="64xi32")), expected)


def test_a_task_runs_as_often_as_its_repeat_count_says_and_its_fourth_dimension_wraps(tmp_path):
    fields = "offset = 0 len = 8 sizes = [3, 1, 1, 8] strides = [8, 0, 0, 1]"
    send = task("%t", "in", "%in", fields, attributes="repeat_count = 3 : i32")
    same(output(tmp_path, forwarded(send, *RECEIVE)), RAMP.reshape(4, 8)[[0, 1, 2, 0]])


def test_a_transfer_too_large_for_its_fields_is_split(tmp_path):
    send = memcpy("%in", "in", 4000, sizes="1, 1, 2, 2000", strides="0, 0, 1, 2")
    receive = memcpy("%out", "out", 4000, sizes="100, 1, 2, 20", strides="40, 0, 1, 2", identity=1)
    text = forwarded(send, receive, wait(), inputs="4000xi32", outputs="4000xi32")
    same(output(tmp_path, text), np.arange(4000).reshape(2000, 2).T.reshape(100, 2, 20).transpose(0, 2, 1))


def test_a_loop_of_tasks_takes_its_count_from_an_argument(tmp_path):
    position = "%row = arith.index_cast %n : index to i32\n%at = arith.muli %row, %w8 : i32"
    send = task("%t", "in", "%in", "offset = %at len = 8")
    receive = task("%u", "out", "%out", "offset = %at len = 8", attributes=TOKEN)
    body = loop("%rows", position, send, receive, "aiex.dma_await_task(%u)", "aiex.dma_free_task(%t)")
    same(output(tmp_path, forwarded(body, more=", %rows: index"), args={2: 3}), RAMP * (RAMP < 24))


def test_a_wait_counts_only_tasks_that_give_a_token(tmp_path):
    halves = (
        task("%a0", "out", "%out", "len = 16"),
        task("%a1", "out", "%out", "offset = 16 len = 16", attributes=TOKEN),
    )
    same(output(tmp_path, forwarded(*halves, task("%t", "in", "%in", ""), "aiex.dma_await_task(%a1)")), RAMP)


def test_a_task_that_is_never_started_is_warned_of(tmp_path):
    result = run(tmp_path, forwarded(UNSTARTED, *RECEIVE))
    assert result.status == "deadlock" and "never starts" in found(result, "unfinished")[0]["message"]


def test_a_view_gives_an_argument_of_bytes_a_wider_type(tmp_path):
    view = "%v = memref.view %in[%c8][] : memref<136xi8> to memref<64xi16>"
    send = task("%t", "in", "%v", "len = 64 sizes = [2, 32] strides = [32, 1]").replace("32xi32", "64xi16")
    data = np.arange(-2, 32, dtype=np.int32).view(np.int8)
    same(output(tmp_path, forwarded(view, send, *RECEIVE, inputs="136xi8"), args={0: data}), RAMP)


def test_a_type_with_no_sign_takes_unsigned_data(tmp_path):
    pixels = np.arange(128, dtype=np.uint8) * 2
    text = each_object("memref.copy %x, %y : memref<32xi8> to memref<32xi8>", of="32xi8")
    same(output(tmp_path, text, args={0: pixels}, expect={1: pixels}), pixels)
    assert found(run(tmp_path, text, args={0: pixels.astype(int) * 2}), "data-range")


@pytest.mark.parametrize(("tolerance", "status"), [(2, "ok"), (1.5, "failed"), (-1, "invalid")])
def test_what_is_expected_may_have_a_tolerance(tmp_path, tolerance, status):
    expect = {1: {"values": RAMP + 2, "tolerance": tolerance}}
    assert run(tmp_path, forwarded(), expect=expect).status == status


def in_place(passes, sizes="1, 1, 4096", strides="0, 0, 1"):
    send = memcpy("%in", "in", 4096, sizes=f"{passes}, 1, 1, 4096")
    receive = memcpy("%in", "out", 4096, sizes=f"{passes}, {sizes}", strides=f"0, {strides}", identity=1)
    return each_object(INCREMENT, host=sequence(send, receive, wait(), inputs="4096xi32"))


@pytest.mark.parametrize("passes", [1, 3])
def test_an_argument_is_rewritten_as_it_streams_through(tmp_path, passes):
    same(output(tmp_path, in_place(passes), "arg0"), np.arange(4096) + passes)


def test_a_transposition_in_place_overtakes_its_own_reads(tmp_path):
    result = run(tmp_path, in_place(1, "1, 64, 64", "0, 1, 64"))
    assert result.status == "failed" and "arg0" in found(result, "race")[0]["message"]


def test_a_push_to_a_full_queue_waits_with_a_warning(tmp_path):
    sends = [task(f"%t{n}", "in", "%in", f"offset = {4 * n} len = 4") for n in range(8)]
    result = succeeded(run(tmp_path, forwarded(RECEIVE[0], *sends, wait()), set=FAST_HOST))
    same(result.outputs["arg1"][0], RAMP)
    assert [each["severity"] for each in found(result, "queue")] == ["warning"]


def test_an_argument_may_be_read_and_written(tmp_path):
    commands = memcpy("%in", "in", 32), memcpy("%in", "out", 32, identity=1), wait()
    same(output(tmp_path, each_object(INCREMENT, host=sequence(*commands, *commands)), "arg0"), RAMP + 2)


def test_an_argument_is_as_long_as_its_furthest_access(tmp_path):
    text = forwarded(memcpy("%in", "in", 32), *RECEIVE).replace("%out: memref<32x", "%out: memref<8x")
    result = succeeded(run(tmp_path, text))
    same(result.outputs["arg1"][0], RAMP)
    assert [(each["needed"], each["available"]) for each in found(result, "bounds")] == [(32, 8)]


def test_an_expectation_is_checked(tmp_path):
    text = each_object(INCREMENT)
    succeeded(run(tmp_path, text, args={0: "zeros"}, expect={1: [1] * 32}))
    assert run(tmp_path, text, expect={1: "ramp"}).status == "failed"
    assert found(run(tmp_path, text, expect={0: "ramp"}), "option")


def test_the_host_writes_after_the_core_has_started(tmp_path):
    """The core fills the buffer before its first lock, so the host's masked write must land on top of that."""
    fill = each("%r = arith.constant 0x1111 : i32", source="%k", target="%k")
    add = each("%u = memref.load %k[%i] : memref<8xi32>", "%r = arith.addi %u, %v : i32")
    write = (
        "aiex.npu.maskwrite32 {buffer = @k, address = 2 : ui32, value = 0xABCD : ui32, mask = 0xFF : ui32}"
    )
    declared = '%k = aie.buffer(%a) {sym_name = "k"} : memref<8xi32> = dense<0>'
    text = each_object(add, declared=declared, host=sequence(write, memcpy("%in", "in", 32), *RECEIVE))
    text = text.replace("aie.core(%a) {", f"aie.core(%a) {{\n{fill}")
    same(output(tmp_path, text), RAMP + np.where(RAMP % 8 == 2, 0x11CD, 0x1111))


def bd(buffer, taken, given, fields="", attributes=""):
    return (
        f"aie.use_lock({taken}, AcquireGreaterEqual, 1)\n"
        f"aie.dma_bd({buffer} : memref<8xi32>{fields}) {{{attributes}}}\naie.use_lock({given}, Release, 1)"
    )


BY_HAND = """%buffer = aie.buffer(%a) : memref<8xi32>
%free = aie.lock(%a, 0) {init = 1 : i32}
%full = aie.lock(%a, 1)
aie.flow(%shim, DMA : 0, %a, DMA : 0)
aie.shim_dma_allocation @in(%shim, MM2S, 0)
aie.shim_dma_allocation @out(%shim, S2MM, 0)"""
BACK = "aie.flow(%a, DMA : 0, %shim, DMA : 0)"
FILL = bd("%buffer", "%free", "%full")


PROGRAM = f"""aie.mem(%a) {{
      aie.dma_start(S2MM, 0, ^fill, ^next, repeat_count = 3)
    ^fill:
      {FILL}
      aie.next_bd ^end
    ^next:
      aie.dma_start("MM2S", 0, ^first, ^end)
    ^first:
      {bd("%buffer", "%full", "%free", ", 0, 8, [<size = 2, stride = 1>, <size = 4, stride = 2>]")}
      aie.next_bd ^rest
    ^rest:
      {bd("%buffer", "%full", "%free")}
      aie.next_bd ^rest
    ^end:
      aie.end
    }}"""
CHAINED = device(BY_HAND, BACK, PROGRAM, sequence())


def test_a_chain_may_end_or_loop_back_to_its_middle(tmp_path):
    same(output(tmp_path, CHAINED), [0, 2, 4, 6, 1, 3, 5, 7, *range(8, 32)])


@pytest.mark.parametrize("keeps", [False, True])
def test_a_packet_finds_its_flow_and_may_keep_its_header(tmp_path, keeps):
    flows = "\n".join(
        f"aie.packet_flow({n}) {{\naie.packet_source<%a, DMA : 0>\naie.packet_dest<%shim, DMA : {channel}>\n}}"
        + " {keep_pkt_header = true}" * keeps
        for n, channel in ((4, 1), (5, 0))
    )
    send = bd("%buffer", "%full", "%free", attributes="packet = #aie.packet_info<pkt_type = 1, pkt_id = 5>")
    program = (
        f"aie.mem(%a) {{\naie.dma(S2MM, 0) [{{\n{FILL}\n}}]\naie.dma(MM2S, 0) [{{\n{send}\n}}]\naie.end\n}}"
    )
    text = device(BY_HAND, flows, program, sequence(outputs=f"{32 + 4 * keeps}xi32"))
    header = 0x80021005 - 2**32  # row 2, type 1 and ID 5 are four ones, so the parity bit is set
    same(output(tmp_path, text), [[header] * keeps + list(row) for row in RAMP.reshape(4, 8)])


# The words are laid out by hand from AM025. The tile's sender reads with a stride of 2 words.
WORDS = 'memref.global "private" constant @words : memref<8xi32> = dense<[32, 0, 0, 0, 0, 0, 0, 0x02000000]>'
LOCKS = "lock_acq_enable = 1, lock_acq_val = 127, lock_rel_val = 1, valid_bd = 1, use_next_bd = 1, buffer_length = 8"
WRITES = f"""%words = memref.get_global @words : memref<8xi32>
    aiex.npu.blockwrite(%words) {{address = 0x1D020 : ui32}} : memref<8xi32>
    aiex.npu.address_patch {{addr = 0x1D024 : ui32, arg_idx = 0 : i32, arg_plus = 16 : i32}}
    aiex.npu.writebd {{column = 0, row = 2, bd_id = 3, next_bd = 3, lock_acq_id = 2, lock_rel_id = 1, {LOCKS}}}
    aiex.npu.writebd {{column = 0, row = 2, bd_id = 4, next_bd = 4, lock_acq_id = 1, lock_rel_id = 2, {LOCKS},
                      d0_size = 4, d0_stride = 1}}
    aiex.npu.write32 {{address = 0x21F020 : ui32, value = 1 : ui32}}
    aiex.npu.write32 {{column = 0 : i32, row = 2 : i32, address = 0x1DE04 : ui32, value = 3 : ui32}}
    aiex.npu.push_queue (0, 2, MM2S:0) bd_id %w4 repeat %w0 {{issue_token = false}} : i32, i32
    aiex.npu.write32 {{address = 0x1D214 : ui32, value = 1 : ui32}}
    aiex.npu.write32 {{column = 0 : i32, row = 2 : i32, address = 0x340D0 : ui32, value = 1 : ui32}}
    {RECEIVE[0]}
    aiex.npu.sync(%w0, %w0, %w0, %w0, %w1, %w1) : i32, i32, i32, i32, i32, i32"""
WRITTEN = device(BY_HAND, BACK, WORDS, sequence(WRITES, inputs="36xi32"))


def test_register_writes_fill_descriptors_and_push_them(tmp_path):
    result = succeeded(run(tmp_path, WRITTEN))
    same(result.outputs["arg1"][0], (RAMP + 4).reshape(4, 4, 2).transpose(0, 2, 1))
    assert found(result, "trace")[0]["severity"] == "note"


@pytest.mark.parametrize(
    ("commands", "code"),
    [
        ([task(f"%t{n}", "in", "%in", "len = 4") for n in range(17)], "descriptors"),
        ([memcpy("%in", "in", 32, identity=16)], "descriptors"),
        ([memcpy("%in", "in", 32, sizes="1, 2, 2, 4", strides="0, 0, 8, 1")], "field"),
        ([memcpy("%in", "in", 32, sizes="1, 1, 2, 4", strides="0, 0, 2000000, 1")], "field"),
        ([task("%t", "in", "%in", "len = 4", attributes="repeat_count = 256 : i32")], "field"),
        (["aiex.npu.writebd {column = 0, row = 0, bd_id = 0, d0_size = 1024}"], "field"),
        ([memcpy("%in", "in", 32).replace("{id", "{burst_length = 512, id")], "field"),
        ([memcpy("%in", "in", 32, sizes="65, 1, 1, 4")], "field"),
        ([UNSTARTED.replace("len = 4", "len = 4 sizes = [2, 2] strides = [2000000, 1]")], "field"),
    ],
)
def test_a_command_past_the_hardware_is_refused(tmp_path, commands, code):
    result = check(tmp_path, forwarded(*commands, *RECEIVE))
    assert result.status == "refused" and found(result, code)
