"""Public reports of wrong data and refused designs, each with a control that must not raise the same alarm.

The numbers are those of reported-bugs.yaml in the shared data, whose ids name the tests.
"""

import numpy as np

from tests.design.reported.parts import CORE, MEMORY, SHIM, fifo, merged, port, ring, step
from tests.helpers import check, errors, found, run, succeeded


def test_ring_out_of_step_with_core(folder):
    def design(rotation):
        rest = {
            "locks": {"b_free": {"at": CORE, "initial": 2}},
            "kernels": {
                "fill": {
                    "use": "kernels.py:number",
                    "with": {"size": 16},
                    "memories": {"out": [f"b[{n}]" for n in rotation]},
                }
            },
            "cores": {
                "worker": {"at": CORE, "steps": [{"repeat": 9, "steps": step([], "b", {"call": "fill"})}]}
            },
            "outputs": {"y": {"dtype": "int32", "shape": [9, 16]}},
            "links": ["b_out -> y"],
        }
        return merged(fifo("b", CORE, 16, 3), ring("b", CORE, "mm2s", 3), rest)

    result = run(folder, design([0, 1] * 4 + [2]))
    assert result.status == "failed", str(result)
    (hazard,) = found(result, "unwritten")
    assert "of `b[2]`" in hazard["message"] and "(its transfers 3, 6)" in hazard["message"]
    assert result.outputs["y"][0, [2, 5], 0].tolist() == [0, 0]
    assert succeeded(run(folder, design([0, 1, 2]))).outputs["y"][0, :, 0].tolist() == list(range(1, 10))


def test_split_offset_of_2d_block(folder):
    def halves(read):
        workload = {
            "inputs": {"x": port(256, "uint8", data="ramp")},
            "buffers": {"matrix": port(256, "uint8", depth=2)},
            "kernels": {"half": {"for": {"h": 2}, "use": "copy", "with": port(128, "uint8")}},
            "outputs": {"y": {"for": {"h": 2}}},
            "links": [
                "x -> matrix",
                {"for": {"h": 2}, "from": "matrix", "to": "half[h].in", "read": read},
                {"for": {"h": 2}, "from": "half[h].out", "to": "y[h]"},
            ],
        }
        return [values[0].tolist() for values in succeeded(run(folder, workload)).outputs.values()]

    expected = [list(range(128)), list(range(128, 256))]
    assert (
        halves({"buffer_dimension": [16, 16], "tiling_dimension": [16, 8], "offset": [0, "8 * h"]})
        == expected
    )
    assert halves({"sizes": [128], "offset": "128 * h"}) == expected


def test_three_inputs_to_one_core(folder):
    def design(names):
        block = port(32 * 32, "int16")
        return {
            "borrow_neighbours": False,
            "inputs": {name: block | {"via": "dram", "at": SHIM} for name in names},
            "buffers": {f"{name}2": block | {"depth": 2, "at": MEMORY} for name in names},
            "kernels": {
                "mm": {"in": dict.fromkeys(names, block), "out": {"d": block}, "cycles": 500, "at": CORE}
            },
            "outputs": {"y": {"via": "dram", "at": SHIM}},
            "links": [link for name in names for link in (f"{name} -> {name}2", f"{name}2 -> mm.{name}")]
            + ["mm.d -> y"],
        }

    result = check(folder, design("abc"))
    assert errors(result) == ["channels", "channels"]
    assert sorted(
        (d["message"].split(" needs")[0], d["needed"], d["available"]) for d in found(result, "channels")
    ) == [
        ("compute tile (2, 3)", 3, 2),
        ("interface tile (2, 0)", 3, 2),
    ]
    succeeded(run(folder, design("ab")))


def test_descriptors_split_by_channel_parity(folder):
    def design(slots, out):
        rest = {
            "inputs": {"x": port(64 * 30, data="ramp")},
            "outputs": {"y": port(64 * 30, expect="ramp")},
            "links": ["x -> b_in", "b_out -> y"],
        }
        return merged(
            fifo("b", MEMORY, 64, slots),
            ring("b", MEMORY, "s2mm", slots, 0),
            ring("b", MEMORY, "mm2s", slots, out),
            rest,
        )

    (fault,) = found(check(folder, design(13, 0)), "descriptors")
    assert (fault["needed"], fault["available"]) == (26, 24) and "even channels" in fault["message"]
    succeeded(run(folder, design(12, 0)))
    succeeded(run(folder, design(13, 1)))


def pushed(size, count, steps, dtype="int32"):
    return {
        "inputs": {"x": port(size, dtype, data="ramp", via="dram")},
        "outputs": {"y": port(count, dtype)},
        "channels": {"send": {"at": SHIM, "direction": "mm2s"}},
        "links": ["send -> y"],
        "host": {"steps": steps},
    }


def push(sizes, strides, offset=0):
    return {
        "push": "send",
        "descriptors": {"memory": "x", "sizes": sizes, "strides": strides, "offset": offset},
    }


def test_stride_beyond_field_width(folder):
    size, sizes, strides = 2048 * 8192, [4, 4, 512, 64], [64, 4194304, 8192, 1]
    count = int(np.prod(sizes))
    (fault,) = found(check(folder, pushed(size, count, [push(sizes, strides)])), "field")
    assert (fault["needed"], fault["available"]) == (4194304, 1048576)
    paced = [
        {
            "for": {"i": 4, "j": 4},
            "steps": [push([512, 64], [8192, 1], "64 * i + 4194304 * j"), {"wait": "send"}],
        }
    ]
    expected = np.tensordot(strides, np.indices(sizes), 1).reshape(-1)
    np.testing.assert_array_equal(
        succeeded(run(folder, pushed(size, count, paced))).outputs["y"][0], expected
    )


def test_zero_stride_on_inner_dimension(folder):
    result = check(folder, pushed(4096, 4096, [push([2, 2, 32, 32], [32, 0, 64, 1])], "int16"))
    assert "only the outermost dimension" in found(result, "field")[0]["message"]
    twice = [push([2, 1, 32, 32], [0, 0, 64, 1], offset) for offset in (0, 32)]
    tiles = succeeded(run(folder, pushed(4096, 4096, twice, "int16"))).outputs["y"].reshape(4, -1)
    assert tiles[:, 0].tolist() == [0, 0, 32, 32]
