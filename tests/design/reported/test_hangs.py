"""Public reports of designs that hang, each with a control that must not raise the same alarm.

The numbers are those of reported-bugs.yaml in the shared data, whose ids name the tests.
"""

import numpy as np

from tests.design.reported.parts import CORE, FOREVER, MEMORY, SHIM, delivered, fifo, merged, port, ring, step
from tests.helpers import check, found, run, succeeded


def test_task_queue_overflow(folder):
    def design(tasks, paced=False):
        def push(name):
            return {
                "push": f"send_{name}",
                "descriptors": {"memory": name, "offset": "256 * t", "sizes": 256},
            }

        sides = [
            merged(
                {"inputs": {name: port(256 * tasks, data="ramp", via="dram")}},
                {"channels": {f"send_{name}": {"at": SHIM, "direction": "mm2s"}}},
                fifo(f"{name}2", MEMORY, 256),
                ring(f"{name}2", MEMORY, "s2mm"),
                ring(f"{name}2", MEMORY, "mm2s"),
                fifo(f"{name}1", CORE, 64),
                ring(f"{name}1", CORE, "s2mm"),
                {"links": [f"send_{name} -> {name}2_in", f"{name}2_out -> {name}1_in"]},
            )
            for name in "ab"
        ]
        pieces = {"repeat": 4, "steps": step(["a1", "b1"], [], {"cycles": 100})}
        block = [{"acquire": "c_free"}, pieces, {"cycles": 1, "writes": "c[*]"}, {"release": "c_full"}]
        steps = [{"for": {"t": tasks}, "steps": [push(name), {"cycles": 2000}]} for name in "ab"]
        if paced:
            both, waits = [push("a"), push("b")], [{"wait": "send_a"}, {"wait": "send_b"}]
            later = [{**p, "descriptors": p["descriptors"] | {"offset": "256 * (t + 4)"}} for p in both]
            steps = [{"for": {"t": 4}, "steps": both}, {"for": {"t": tasks - 4}, "steps": waits + later}]
        rest = {
            "outputs": {"y": port(64 * tasks)},
            "cores": {"worker": {"at": CORE, "steps": [{"repeat": FOREVER, "steps": block}]}},
            "links": ["c_out -> y"],
            "host": {"steps": steps},
        }
        return merged(*sides, fifo("c", CORE, 64, depth=1), ring("c", CORE, "mm2s", depth=1), rest)

    result = run(folder, design(16))
    assert (result.status, delivered(result, 64)) == ("deadlock", 6)
    assert "push 7 to `send_a` was lost" in found(result, "dropped")[0]["message"]
    succeeded(run(folder, design(6)))
    assert run(folder, design(7)).status == "deadlock"
    assert delivered(succeeded(run(folder, design(16, paced=True))), 64) == 16


def test_replica_never_fed(folder):
    def design(columns):
        return {
            "inputs": {"w": port(1024, "bfloat16", via="dram"), "x": port(1024, "bfloat16")},
            "buffers": {"staged": {"for": {"c": 2}, **port(1024, "bfloat16")}},
            "kernels": {
                "mm": {
                    "for": {"c": 2},
                    "use": "matmul",
                    "with": {"m": 32, "k": 32, "n": 32, "dtype": "bfloat16"},
                }
            },
            "outputs": {"y": {"for": {"c": 2}}},
            "channels": {"send": {"for": {"c": 2}, "at": ["2 + c", 0], "direction": "mm2s"}},
            "links": [
                "x -> mm[*].a",
                {"for": {"c": 2}, "from": "send[c]", "to": "staged[c]"},
                {"for": {"c": 2}, "from": "staged[c]", "to": "mm[c].b"},
                {"for": {"c": 2}, "from": "mm[c].c", "to": "y[c]"},
            ],
            "host": {"steps": [{"for": {"c": columns}, "push": "send[c]", "descriptors": {"memory": "w"}}]},
        }

    result = check(folder, design(1))
    assert result.status == "refused" and "`send[1]`" in found(result, "unfed")[0]["message"]
    assert delivered(succeeded(run(folder, design(2))), 1024) == 2


def test_core_exits_before_second_launch(folder):
    def design(turns):
        shim = {"send": {"at": SHIM, "direction": "mm2s"}, "collect": {"at": SHIM, "direction": "s2mm"}}
        launch = [
            {"push": "send", "descriptors": {"memory": "x"}},
            {"push": "collect", "descriptors": {"memory": "y"}},
        ]
        rest = {
            "iterations": 2,
            "inputs": {"x": port(256, data="ramp", via="dram")},
            "outputs": {"y": port(256, via="dram", expect="ramp")},
            "kernels": {"work": {"use": "copy", "with": port(64), "memories": {"in": "a[*]", "out": "b[*]"}}},
            "cores": {
                "worker": {
                    "at": CORE,
                    "steps": [{"repeat": turns, "steps": step("a", "b", {"call": "work"})}],
                }
            },
            "channels": shim,
            "links": ["send -> a_in", "b_out -> collect"],
            "host": {"steps": [*launch, {"wait": "collect"}]},
        }
        return merged(
            fifo("a", CORE, 64), fifo("b", CORE, 64), ring("a", CORE, "s2mm"), ring("b", CORE, "mm2s"), rest
        )

    result = run(folder, design(4))
    assert (result.status, delivered(result, 1)) == ("deadlock", 256)
    assert result.report["deadlock"]["kind"] == "finished"
    assert result.report["deadlock"]["cause"][0]["text"] == "core `worker` has finished, after 4 calls"
    assert delivered(succeeded(run(folder, design(FOREVER))), 1) == 512


def test_sliding_window_reacquired(folder):
    def design(first, each):
        rows = {name: [f"rows[{(n + i) % 4}]" for i in range(4)] for n, name in enumerate("abc")}
        turn = [
            {"acquire": {"rows_full": each}},
            {"acquire": "sums_free"},
            {"call": "add"},
            {"release": ["rows_free", "sums_full"]},
        ]
        rest = {
            "inputs": {"x": port(8 * 32, data="ramp")},
            "outputs": {"y": {"dtype": "int32", "shape": [6, 32]}},
            "kernels": {
                "add": {"use": "kernels.py:sum3", "with": {"size": 32}, "memories": rows | {"out": "sums[*]"}}
            },
            "cores": {"worker": {"at": CORE, "steps": [*first, {"repeat": 6, "steps": turn}]}},
            "links": ["x -> rows_in", "sums_out -> y"],
        }
        fifos = (
            fifo("rows", CORE, 32, 4),
            ring("rows", CORE, "s2mm", 4),
            fifo("sums", CORE, 32),
            ring("sums", CORE, "mm2s"),
        )
        return merged(*fifos, rest)

    result = run(folder, design([], 3))
    assert (result.status, delivered(result, 32)) == ("deadlock", 1)
    assert [hop["actor"] for hop in result.report["deadlock"]["cause"]] == ["rows_in", "worker"]
    assert "3 credits of the lock `rows_full`, which has 2" in found(result, "deadlock")[0]["message"]
    rows = np.arange(8 * 32).reshape(8, 32)
    sums = succeeded(run(folder, design([{"acquire": {"rows_full": 2}}], 1))).outputs["y"][0]
    np.testing.assert_array_equal(sums, rows[:-2] + rows[1:-1] + rows[2:])


def test_constant_replay_without_credit(folder):
    def design(**lock):
        chain = [{"for": {"i": 2}, "memory": "weights[i]", **lock}]
        return {
            "memories": {"weights": {"for": {"i": 2}, "at": MEMORY, **port(64, data=["i"] * 64)}},
            "locks": {"ready": {"at": MEMORY, "initial": 2}},
            "channels": {"replay": {"at": MEMORY, "direction": "mm2s", "descriptors": chain, "repeat": 3}},
            "kernels": {"use": {"use": "copy", "with": port(64), "firings": 6}},
            "outputs": {"y": {"shape": [6, 64]}},
            "links": ["replay -> use.in", "use.out -> y"],
        }

    result = run(folder, design(acquire="ready"))
    assert (result.status, delivered(result, 64)) == ("deadlock", 2)
    assert "nothing ever releases it" in result.report["deadlock"]["cause"][0]["text"]
    assert succeeded(run(folder, design())).outputs["y"][0, :, 0].tolist() == [0, 1, 0, 1, 0, 1]


def test_padded_length_used_on_input(folder):
    def design(received):
        padded = {"sizes": [64, 4], "padding": [[0, 0], [0, 4]]}
        rest = {
            "inputs": {"x": port(256, "int8", data="ramp")},
            "outputs": {"y": {"dtype": "int8", "shape": [64, 8]}},
            "links": ["x -> b_in", "b_out -> y"],
        }
        return merged(
            fifo("b", MEMORY, received, 1, "int8"),
            ring("b", MEMORY, "s2mm", 1),
            ring("b", MEMORY, "mm2s", 1, **padded),
            rest,
        )

    result = run(folder, design(512))
    assert (result.status, delivered(result, 1)) == ("deadlock", 0)
    assert [hop["text"] for hop in result.report["deadlock"]["cause"]] == [
        "port `x` has finished, after 256 bytes",
        "channel `b_in` has received 256 of 512 elements for `b[0]`, and waits for `x` to send more",
    ]
    pixels = np.arange(256).astype(np.int8).reshape(64, 4)
    np.testing.assert_array_equal(
        succeeded(run(folder, design(256))).outputs["y"][0], np.pad(pixels, [(0, 0), (0, 4)])
    )


def test_shared_packet_arbiter(folder):
    def design(packets, paced=False):
        def push(name, repeat):
            return {"push": f"send_{name}", "descriptors": {"memory": name, "sizes": 256}, "repeat": repeat}

        sides = [
            merged(
                {"inputs": {name: port(256, via="dram")}},
                {"channels": {f"send_{name}": {"at": SHIM, "direction": "mm2s"}}},
                fifo(f"{name}1", CORE, 256, 1),
                ring(f"{name}1", CORE, "s2mm", 1),
                {
                    "links": [
                        {
                            "from": f"send_{name}",
                            "to": f"{name}1_in",
                            **({"packet": n, "arbiter": "bus"} if packets else {}),
                        }
                    ]
                },
            )
            for n, name in enumerate("ab")
        ]
        pair = [push("a", 1), push("b", 1), {"wait": "send_a"}, {"wait": "send_b"}]
        steps = [{"repeat": 4, "steps": pair}] if paced else [push("a", 4), {"cycles": 1000}, push("b", 4)]
        turn = step(["a1", "b1"], ["c"], {"cycles": 100, "writes": "c[0]"})
        rest = {
            "outputs": {"y": port(4 * 256)},
            "cores": {"worker": {"at": CORE, "steps": [{"repeat": FOREVER, "steps": turn}]}},
            "links": ["c_out -> y"],
            "host": {"steps": steps},
        }
        return merged(*sides, fifo("c", CORE, 256, 1), ring("c", CORE, "mm2s", 1), rest)

    result = run(folder, design(packets=True))
    assert (result.status, delivered(result, 256)) == ("deadlock", 0)
    assert {hop["actor"] for hop in result.report["deadlock"]["cause"]} == {
        "a1_in",
        "worker",
        "b1_in",
        "send_b",
        "send_a",
    }
    assert "the arbiter `bus`, which `send_a` keeps" in found(result, "deadlock")[0]["message"]
    succeeded(run(folder, design(packets=False)))
    succeeded(run(folder, design(packets=True, paced=True)))


def test_join_with_one_shared_lock(folder):
    def design(own_locks):
        free, full = ("free[w]", "full[w]") if own_locks else ("free[0]", "full[0]")
        half = {"acquire": free, "memory": "joined", "offset": "64 * w", "sizes": 64, "release": full}
        whole = [{"acquire": {"full[0]": 2}, "memory": "joined", "release": {"free[0]": 2}}]
        if own_locks:
            whole = [
                {"acquire": "full[0]"},
                {"acquire": "full[1]", "memory": "joined", "release": "free[0]"},
                {"release": "free[1]"},
            ]
        return {
            "iterations": 1,
            "inputs": {"x": {"for": {"w": 2}, **port(128, data=["10 * w + 1"] * 64 + ["10 * w + 2"] * 64)}},
            "outputs": {"y": {"dtype": "int32", "shape": [4, 64]}},
            "memories": {"joined": {"at": MEMORY, **port(128)}},
            "locks": {
                "free": {"for": {"w": 2}, "at": MEMORY, "initial": 1 if own_locks else 2},
                "full": {"for": {"w": 2}, "at": MEMORY},
            },
            "channels": {
                "writer": {"for": {"w": 2}, "at": MEMORY, "direction": "s2mm"},
                "reader": {"at": MEMORY, "direction": "mm2s", "descriptors": whole, "repeat": 2},
            },
            "links": [{"for": {"w": 2}, "from": "x[w]", "to": "writer[w]"}, "reader -> y"],
            "host": {
                "steps": [
                    {
                        "for": {"w": 2},
                        "steps": [{"push": "writer[w]", "descriptors": half, "repeat": 2}, {"cycles": 5000}],
                    }
                ]
            },
        }

    result = run(folder, design(own_locks=False))
    assert result.status in ("failed", "deadlock")
    assert "`writer[0]` overwrote bytes 0 to 255 of `joined`" in found(result, "overwritten")[0]["message"]
    assert "`reader` read bytes 256 to 511 of `joined`" in found(result, "unwritten")[0]["message"]
    for seed in None, 1, 2, 3:
        assert succeeded(run(folder, design(own_locks=True), jitter=seed)).outputs["y"][0, :, 0].tolist() == [
            1,
            11,
            2,
            12,
        ]


def test_slow_job_is_not_deadlock(folder):
    def design(watchdog):
        return {
            "inputs": {"x": port(100 * 256)},
            "kernels": {"slow": {"use": "copy", "with": port(256), "cycles": 100_000_000}},
            "outputs": {"y": {}},
            "links": ["x -> slow.in", "slow.out -> y"],
            "host": {"watchdog": watchdog},
        }

    result = succeeded(run(folder, design("2 s"), set={"machine.clock": "1 GHz"}))
    (warning,) = found(result, "watchdog")
    assert (warning["severity"], round(warning["needed"]), warning["available"]) == ("warning", 10, 2)
    assert delivered(result, 256) == 100
    assert succeeded(run(folder, design("20 s"), set={"machine.clock": "1 GHz"})).report["diagnostics"] == []
