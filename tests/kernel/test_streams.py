"""Kernels on the core's stream ports: at any width, and round a loop of requests and replies."""

import numpy as np
import pytest

from tests.helpers import run, succeeded

FIR = """
    iterations: 4
    inputs: {x: {dtype: cint16, size: 75, data: ramp}}
    kernels: {k: {use: fir, with: {dtype: cint16, size: 75, taps: [1, 2, 3], io: stream}}}
    outputs: {y: {}}
    links: [x -> k.in, k.out -> y]
"""
TALK = """
from tilesim.dsl import int32, kernel

@kernel
def ask(k, count: int, unrolled: bool):
    x, y = k.input("in", int32, count), k.output("out", int32, count)
    requests, replies = k.stream_out("q", int32), k.stream_in("r", int32)
    for i in range(count) if unrolled else k.loop(count):
        requests.put(x[i])
        y[i] = replies.get()

@kernel
def answer(k, count: int, unrolled: bool):
    requests, replies = k.stream_in("q", int32), k.stream_out("r", int32)
    for i in range(count) if unrolled else k.loop(count):
        replies.put(requests.get() * 3 + 1)
"""


@pytest.mark.parametrize(
    ("machine", "settings"),
    [
        ("small", {}),
        ("aie", {"machine.stream.width": "16 B"}),
        ("aie", {"machine.core.stream_bits": 64}),
        ("aie1", {"machine.core.stream_bits": 128, "machine.stream.width": "8 B"}),
        ("npu2", {"machine.core.stream_bits": 1024}),
    ],
    ids=str,
)
def test_a_stream_kernel_gives_the_same_values_at_any_width(tmp_path, machine, settings):
    result = succeeded(run(tmp_path, FIR, machine, set=settings))
    x = np.arange(600).reshape(300, 2)
    wanted = np.stack([np.convolve(part, [1, 2, 3])[:300] for part in x.T], axis=-1)
    assert result.report["kernels"]["k"]["calls"] == 4
    assert result.outputs["y"].reshape(300, 2).tolist() == wanted.tolist()


@pytest.mark.parametrize(("count", "unrolled"), [(1, True), (4, True), (24, False)])
@pytest.mark.parametrize("machine", ["aie", "aie1"])
def test_a_reply_is_not_awaited_before_its_request_is_sent(tmp_path, machine, count, unrolled):
    (tmp_path / "talk.py").write_text(TALK)
    arguments = {"count": count, "unrolled": unrolled}
    workload = {
        "iterations": 2,
        "inputs": {"x": {"dtype": "int32", "size": count, "data": "ramp"}},
        "kernels": {name: {"use": f"talk.py:{name}", "with": arguments} for name in ("ask", "answer")},
        "outputs": {"y": {}},
        "links": ["x -> ask.in", "ask.q -> answer.q", "answer.r -> ask.r", "ask.out -> y"],
    }
    assert succeeded(run(tmp_path, workload, machine)).outputs["y"].ravel().tolist() == [
        3 * n + 1 for n in range(2 * count)
    ]
