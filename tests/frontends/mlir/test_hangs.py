"""Each way to hang or to race is found, and told in the design's own names and lines."""

import pytest

from tests.frontends.mlir import test_host
from tests.frontends.mlir.designs import (
    FAST_HOST,
    INCREMENT,
    core,
    device,
    each,
    each_object,
    fifo,
    for_ever,
    free,
    give,
    line_of,
    loop,
    memcpy,
    one_core,
    room,
    run,
    sequence,
    take,
    task,
    wait,
)  # fmt: skip
from tests.helpers import found

SEND, RECEIVE = memcpy("%in", "in", 32), memcpy("%out", "out", 32, identity=1)
TURN = take("%x"), room("%y"), INCREMENT, free(), give()
TWO_AT_A_TIME = (
    take("%x, %x2"),
    room("%y, %y2"),
    INCREMENT,
    INCREMENT.replace("%x", "%x2").replace("%y", "%y2").replace("%toi", "%toj"),
)
FORK = device(
    fifo("in", "%shim", "%a, %b"),
    fifo("mid", "%a", "%b"),
    fifo("out", "%b", "%shim"),
    core("%a", for_ever(loop(8, take("%x"), free()), room("%y", "mid"), give("mid"))),
    core("%b", for_ever(take("%z", "mid"), loop(8, *TURN), free("mid"))),
    sequence(inputs="64xi32", outputs="64xi32"),
)

HANGS = {
    "fills two, releases one": (
        one_core(for_ever(*TWO_AT_A_TIME, free(count=2), give())),
        "the core at (0, 2) releases 1 object of `out` a turn and fills 2",
        "release @out",
    ),
    "never releases": (
        one_core(for_ever(*TURN[:-1])),
        "the core at (0, 2) releases 0 objects of `out` a turn and fills 1",
        "acquire @out",
    ),
    "ends early": (one_core(loop(3, *TURN)), "has finished, after 3 calls", "aie.core"),
    "acquires more than the depth": (
        one_core(for_ever(take("%x, %x2, %x3"), *TURN[1:])).replace(
            "{%a}, 2 : i32", "{%a}, [2 : i32, 2 : i32]"
        ),
        "`in` (depth 2",
        "acquire @in",
    ),
    "too little input": (each_object(INCREMENT, host=sequence(inputs="24xi32")), "24 of 32 elements", "@out"),
    "waits before it sends": (
        each_object(INCREMENT, host=sequence(RECEIVE, wait(), SEND)),
        "the host waits",
        "dma_wait",
    ),
    "waits for a token that none gives": (
        each_object(INCREMENT, host=sequence(SEND, RECEIVE, wait("in"), wait())),
        "token",
        "symbol = @in",
    ),
    "a fork that joins again": (FORK, "Each of these waits for the next", "acquire @mid(Consume"),
    "a barrier that is never set": (
        each_object("aie.use_lock(%gate, Acquire, %w1)", INCREMENT, declared="%gate = aie.lock(%a)"),
        "`gate`",
        "use_lock",
    ),
    "a lock that starts empty": (
        test_host.CHAINED.replace("init = 1", "init = 0"),
        "the lock `free`",
        "dma_bd",
    ),
    "no flow back": (test_host.CHAINED.replace(test_host.BACK, ""), "0 of 32 elements", "@out"),
}


@pytest.mark.parametrize("hang", HANGS)
def test_a_hang_is_explained(tmp_path, hang):
    text, words, fragment = HANGS[hang]
    result = run(tmp_path, text)
    assert result.status == "deadlock" and words in str(result), str(result)
    hops = [
        *result.report["deadlock"]["cause"],
        *result.report["deadlock"]["victims"],
        *result.report["diagnostics"],
    ]
    assert any(fragment in text.splitlines()[hop["line"] - 1] for hop in hops if hop["line"])


def test_a_fifo_with_no_locks_races(tmp_path):
    text = each_object(INCREMENT).replace("{%a}, 2 : i32)", "{%a}, 2 : i32) {disable_synchronization = true}")
    result = run(tmp_path, text)
    assert result.status == "failed" and "`in_cons_buff_0`" in found(result, "unwritten")[0]["message"]


def test_an_object_that_is_used_after_its_release_is_warned_of(tmp_path):
    text = one_core(for_ever(take("%x"), free(), room("%y"), INCREMENT, give()))
    (fault,) = found(run(tmp_path, text), "fifo")
    assert "after it has released" in fault["message"] and fault["line"] == line_of(text, "scf.for %i")


def test_a_parameter_that_is_read_with_no_barrier_is_read_too_soon(tmp_path):
    declared = '%rtp = aie.buffer(%a) {sym_name = "rtp"} : memref<4xi32>'
    turn = take("%x"), room("%y"), each("%r = arith.addi %v, %k : i32"), free(), give()
    host = sequence("aiex.npu.rtp_write(@rtp, 0, 5)", SEND, RECEIVE, wait())
    text = one_core(
        "%k = memref.load %rtp[%c0] : memref<4xi32>", for_ever(*turn), declared=declared, host=host
    )
    assert "`rtp`" in found(run(tmp_path, text), "unwritten")[0]["message"]


def test_a_sequence_that_ends_before_its_output_has_arrived_fails(tmp_path):
    result = run(tmp_path, each_object(INCREMENT, host=sequence(SEND, RECEIVE)), set=FAST_HOST)
    assert result.status == "failed"
    assert any("`arg1` is incomplete" in each["message"] for each in found(result, "unfinished"))


def test_a_descriptor_that_is_rewritten_in_the_queue_is_warned_of(tmp_path):
    sends = [
        f"{task(f'%t{n}', 'in', '%in', f'offset = {8 * n} len = 8')}\naiex.dma_free_task(%t{n})"
        for n in range(4)
    ]
    result = run(tmp_path, each_object(INCREMENT, host=sequence(*sends, RECEIVE, wait())), set=FAST_HOST)
    assert "descriptor 0" in found(result, "queue")[0]["message"]


def test_a_deeper_fifo_is_found_to_cure_a_fork(tmp_path):
    (cure,) = found(run(tmp_path, FORK), "cure")
    depth = cure["needed"]
    assert f"--set depth.in={depth}" in cure["message"]
    assert [run(tmp_path, FORK, set={"depth.in": n}).status for n in (depth - 1, depth)] == ["deadlock", "ok"]
