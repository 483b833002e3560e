"""Every spelling reads, what isn't modelled is listed, and no file crashes the reader."""

import random
import re

import pytest

from tests.frontends.mlir import test_host
from tests.frontends.mlir.designs import (
    INCREMENT,
    RAMP,
    check,
    device,
    each_object,
    fifo,
    line_of,
    memcpy,
    output,
    run,
    same,
    sequence,
    task,
    wait,
)  # fmt: skip
from tests.helpers import ROOT, errors, found, succeeded
from tilesim.frontends.mlir import syntax
from tilesim.frontends.mlir.load import load_mlir
from tilesim.frontends.source import Source
from tilesim.machine.load import load_device
from tilesim.spec.diagnostics import Faults, Rejected

SEND = task("%t", "in", "%in", "offset = 0 len = 32 sizes = [4, 8] strides = [8, 1]")
NEWEST = each_object(INCREMENT, host=sequence(SEND, memcpy("%out", "out", 32, identity=1), wait()))
SUBVIEW = "!aie.objectfifosubview<memref<8xi32>>"

SPELLINGS = {
    "a subview": (
        r"%(\w) = (aie.objectfifo.acquire .*) : .*",
        rf"%s\1 = \2 : {SUBVIEW}\n%\1 = aie.objectfifo.subview.access %s\1[0] : {SUBVIEW} -> memref<8xi32>",
    ),
    "aiex.runtime_sequence": ("aie.runtime_sequence", "aiex.runtime_sequence @sequence"),
    "fields by position": (" offset = .*1]", ", 0, 32, [<size = 4, stride = 8>, <stride = 1, size = 8>]"),
    "a column and a row": (r"memcpy_nd\(", "memcpy_nd(0, 0, "),
    "sync with attributes": (
        "aiex.npu.dma_wait .*",
        "aiex.npu.sync {column = 0 : i32, row = 0 : i32, direction = 0 : i32, channel = 0 : i32, "
        "column_num = 1 : i32, row_num = 1 : i32}",
    ),
    "npu1_4col": ("npu1_1col", "npu1_4col"),
    "a test's device": ("npu1_1col", "NPUDEVICE"),
    "no module": (r"(?s)module \{(.*)\}", r"\1"),
    "quoted enumerators": (r"\((Consume|Produce)", r'("\1"'),
    "a numbered result": (r"%x = (?s:(.*))%x\[", r"%x:1 = \1%x#0["),
    "one line": (r"\n", " "),
    "comments and Windows lines": (r"\n", ' // a "remark {\r\n'),
    "locations": (r"(?s)(aie.tile\(0, 2\))(.*)", r'\1 loc("a.py":3:1)\2\n#loc1 = loc(callsite("f" at #loc))'),
    "an alias of a type": (r"(?s)(.*?)memref<8xi32>", r"!object = memref<8xi32>\n\1!object"),
    "a remark": (r"\{symbol", '{comment = "the last", symbol'),
    "ports by name": (
        r"(\{%a\}, 2 : i32\))",
        r"\1 {transport = #aie.transport<dma>, prod_port = #aie.end_port<DMA>, cons_ports = [#aie.end_port<DMA : 1>]}",
    ),
    "a sequence that loads its device": ("%t = ", "aiex.npu.load_pdi {device_ref = @main}\n%t = "),
    "trace": ("aie.core", 'aie.trace @t(%a) {\naie.trace.event<"LOCK_STALL">\n}\naie.core'),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_gives_the_same_run(tmp_path, spelling):
    text = re.sub(*SPELLINGS[spelling], NEWEST)
    assert text != NEWEST
    result = succeeded(run(tmp_path, text))
    same(result.outputs["arg1"][0], RAMP + 1)
    assert result.report["cycles"] == run(tmp_path, NEWEST).report["cycles"]


def test_all_that_is_not_modelled_is_listed_with_its_line(tmp_path):
    unknown = (
        "%e = aie.external_buffer : memref<8xi32>",
        "aiex.npu.preempt {level = 1 : ui8}",
        "linalg.fill ins(%w0)",
        "aiex.npu.load_pdi {device_ref = @other}",
    )
    text = each_object(unknown[2], declared=unknown[0], host=sequence(unknown[3], unknown[1]))
    text = text.replace("{%a}, 2 : i32)", "{%a}, 2 : i32) {plio = true}")
    result = check(tmp_path, text)
    assert result.status == "invalid" and set(errors(result)) == {"unsupported"}
    lines = {line_of(text, fragment) for fragment in (*unknown, "plio")}
    assert {each["line"] for each in found(result, "unsupported")} == lines


def test_one_of_several_devices_is_picked(tmp_path):
    first, second = (
        NEWEST.replace("col) {", f"col) @d{n} {{").replace("%v, %w1", f"%v, %w{n}") for n in (1, 2)
    )
    assert "`d1`, `d2`" in found(check(tmp_path, first + second), "option")[0]["message"]
    same(output(tmp_path, first + second, device="d2"), RAMP + 2)


def test_two_devices_of_one_name_are_refused(tmp_path):
    assert found(check(tmp_path, NEWEST + NEWEST), "duplicate")


def test_a_design_with_no_sequence_is_checked_but_not_run(tmp_path):
    text = each_object(INCREMENT, host=" ")
    succeeded(check(tmp_path, text))
    assert "no output" in found(run(tmp_path, text), "unsupported")[0]["message"]


def test_a_design_for_another_device_runs_with_a_warning(tmp_path):
    assert found(succeeded(run(tmp_path, NEWEST, "npu2")), "device")
    assert found(check(tmp_path, NEWEST.replace("npu1_1col", "xcvc1902")), "unsupported")


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("", "value", "no `aie.device`"),
        ("import numpy as np", "syntax", "expected an operation"),
        (NEWEST[:-30], "syntax", "cut short"),
        (NEWEST.replace("(0, 2)", "(0, 2]"), "syntax", "closes nothing"),
        (NEWEST.replace("%v, %w1", "%v, %w7"), "unknown-name", "`%w7` is not defined"),
        (NEWEST.replace("%v, %w1", "%v, %c1"), "value", "not of the type"),
        (NEWEST.replace("@out}", "@uot}"), "unknown-name", "did you mean `out`"),
        ('"builtin.module"() ({\n}) : () -> ()', "unsupported", "generic form"),
        ("a.b " + "{ a.b " * 10_000, "limit", "nest"),
        (
            each_object("func.call @f() : () -> ()", declared="func.func @f() {\ncall @f() : () -> ()\n}"),
            "limit",
            "nest",
        ),
        (
            device(sequence("%end = arith.constant 999999999 : index\nscf.for %i = %c0 to %end step %c1 {}")),
            "limit",
            "steps",
        ),
        (device("aie.flow(%a, DMA : 0, %b, DMA : 0)\n" * 2049), "limit", "flows"),
        (device(*(fifo(f"f{n}", "%a", "%mem", depth="1024") for n in range(10))), "limit", "objects"),
    ],
    ids=range(13),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, code, words):
    result = check(tmp_path, text)
    assert result.status == "invalid" and words in found(result, code)[0]["message"]


def test_a_file_of_too_many_words_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(syntax, "MAX_TOKENS", 100)
    assert found(check(tmp_path, NEWEST), "limit")


SEEDS = [
    NEWEST,
    (ROOT / "workloads" / "iron" / "aie.mlir").read_text(),
    test_host.CHAINED,
    test_host.WRITTEN,
]
ODD_WORDS = [
    "0",
    "-1",
    "1",
    "3",
    "70",
    "4294967296",
    "1.5",
    "%shim",
    "%c0",
    "@in",
    "()",
    "[]",
    "{}",
    "<>",
    ",",
    ":",
    "f32",
]


def mutated(rng, text):
    """Brackets stay balanced, as otherwise few files would get past the first stage."""
    parts = re.findall(r"\s+|->|[%@^]?[\w.]+|.", re.sub("//.*", "", text))
    places = [n for n, part in enumerate(parts) if part.strip() and part not in "()[]{}<>"]
    for n in rng.sample(places, rng.choice([1, 1, 2, 3])):
        alike = [
            parts[k]
            for k in places
            if parts[k][:1] == parts[n][:1] or parts[k].isdigit() == parts[n].isdigit() is True
        ]
        parts[n] = rng.choice(
            ["", rng.choice(ODD_WORDS), parts[rng.choice(places)], *rng.choices(alike, k=2)]
        )
    return "".join(parts)


@pytest.mark.parametrize("seed", range(len(SEEDS)))
def test_a_damaged_file_is_read_or_rejected(tmp_path, seed):
    rng, path, machine = random.Random(seed), tmp_path / "aie.mlir", load_device("npu1", {})
    outcomes = set()
    for _ in range(250):
        path.write_text(mutated(rng, SEEDS[seed]))
        try:
            load_mlir(Source(str(path)), machine, Faults(), {}, None)
            outcomes.add("ok")
        except Rejected as rejection:
            assert all(each.location for each in rejection.diagnostics)
            outcomes.add(rejection.status)
    assert outcomes == {"ok", "invalid", "refused"}
