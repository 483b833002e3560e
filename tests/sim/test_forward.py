"""Fast-forward's search for repeats must cost only a small share of a run."""

import tilesim
from tests.helpers import succeeded
from tilesim.sim.flow import ClosedForm


def test_a_long_descriptor_that_feeds_many_short_ones_is_seldom_fingerprinted(monkeypatch):
    """A fingerprint looks at every descriptor that has started within the long one."""
    blocks, seen, fingerprint = 1000, [], ClosedForm.fingerprint

    def counted(flow, now):
        seen.append(flow.fingerprint_cost())
        return fingerprint(flow, now)

    monkeypatch.setattr(ClosedForm, "fingerprint", counted)
    whole = {"sizes": [16 * blocks]}
    workload = {
        "iterations": 4,
        "inputs": {"x": {"dtype": "int32", "size": 16 * blocks}},
        "buffers": {"frame": {"dtype": "int32", "size": 16 * blocks + 64, "depth": 2}},
        "kernels": {"k": {"use": "copy", "with": {"dtype": "int32", "size": 16}, "cycles": 100}},
        "outputs": {"y": {}},
        "links": [
            {"from": "x", "to": "frame", "write": whole},
            {"from": "frame", "to": "k.in", "read": whole},
            "k.out -> y",
        ],
    }
    report = succeeded(tilesim.run("aie", workload, timing_only=True)).report
    assert seen and sum(seen) < report["kernels"]["k"]["calls"]
