"""What is invalid and what is refused: each with its code, its line and its cause."""

import re

import pytest

import tilesim
from tests.helpers import ROOT, check, errors, found, write

GOOD = """\
params: {N: 64}
inputs:
  x: {dtype: int32, size: N, data: ramp}
buffers:
  b: {dtype: int32, size: N}
kernels:
  k: {use: copy, with: {dtype: int32, size: 16}}
outputs:
  y: {}
links:
  - x -> b
  - b -> k.in
  - k.out -> y
"""
COPY = "use: copy, with: {dtype: int32, size: 16}"
PORTS = "in: {in: {dtype: int32, size: 16}}, out: {out: {dtype: int32, size: 16}}"
END = "  - k.out -> y\n"

INVALID = [
    ("inputs:", "input:", "unknown-key", 2, "did you mean `inputs`?"),
    ("size: N, data", "data", "missing-key", 3, "`x.size` is missing"),
    ("size: N, data", "size: N / 7, data", "value", 3, "is 9.14286, which is not a whole number"),
    ("size: N, data", "size: M, data", "value", 3, "`M` is not a number, a param or a loop variable"),
    ("size: N, data", "size: 1 / 0, data", "value", 3, "divides by zero"),
    ("size: N, data", "size: -4, data", "value", 3, "less than 1"),
    ("size: N, data", "size: 64 kB, data", "value", 3, "sizes count elements"),
    ("size: N, data", "size: __import__('os'), data", "value", 3, "`__import__` is not a number"),
    ("size: N, data", "size: 9**9**9, data", "value", 3, "too large"),
    ("size: N, data", "size: 2**40, data", "limit", 3, "past the limit"),
    ("{N: 64}", "{N: M, M: N}", "value", 1, "params depend on each other: N -> M -> N"),
    ("{N: 64}", "{N: 64, N: 32}", "duplicate", 1, "given twice"),
    ("x: {dtype: int32", "x: {dtype: int23", "value", 3, "did you mean `int32`?"),
    ("x: {dtype: int32", "x: {dtype: {N}", "value", 3, 'write "{N}" with the quotes'),
    ("data: ramp", "data: ramp, clock: 500", "value", 3, "like `500 MHz`"),
    ("data: ramp", "data: gone.npy", "file", 3, "No such file"),
    ("data: ramp", "data: [1, 2, 3]", "data-length", 3, "holds 3 int32 elements"),
    ("data: ramp", "data: {random: 1, high: 2**31}", "data-range", 3, "outside the range of int32"),
    ("data: ramp", "data: [0.5]", "data-type", 3, "not a whole number"),
    ("data: ramp", "data: !!python/object/apply:os.getcwd []", "syntax", 3, "has no meaning here"),
    ("  b: {", "\tb: {", "syntax", 5, "indent with spaces"),
    ("  b: {", "  x: {", "duplicate", 5, "also names the node on line 3"),
    ("  b: {", "  b-1: {", "value", 5, "can't be a name"),
    ("  b: {", "  b: {for: {N: 2}, ", "duplicate", 5, "hides a param"),
    ("  b: {", "  b: {for: {i: 1000, j: 1000}, ", "limit", 5, "at most 20,000 nodes"),
    ("use: copy", "use: cpoy", "unknown-name", 7, "did you mean `copy`?"),
    ("size: 16", "sise: 16", "unknown-key", 7, "did you mean `size`?"),
    (", size: 16", "", "missing-key", 7, "`copy` needs `size`"),
    ("size: 16", "size: 0", "kernel-argument", 7, "`copy`"),
    (COPY, PORTS, "missing-key", 7, "one of `cycles` and `steps`"),
    ("b -> k.in", "b -> k.inn", "unknown-name", 12, "did you mean `in`?"),
    ("b -> k.in", "b -> k", "link", 12, "such as `k.in`"),
    ("b -> k.in", "k.in -> b", "link", 12, "are the ends swapped?"),
    ("b -> k.in", "{from: b, to: k[0].in}", "syntax", 12, "put quotes around"),
    ("b -> k.in", "b -> k[0].in", "unknown-name", 12, "there is no `k[0]`, only `k`"),
    ("x -> b", "{from: x, to: b, read: {sizes: [64]}}", "link", 11, "takes no `read` pattern"),
    ("params:", "format: 2\nparams:", "value", 1, "needs a newer one"),
]

REFUSED = [
    ("size: 16", "size: 24", "rate", 12, (72, 64)),
    ("size: 16}", "size: 16}, firings: 5", "rate", 7, (5, 4)),
    ("size: N}", "size: N, passes: 2}", "rate", 5, (2, 1)),
    ("y: {}", "y: {shape: [8, 9]}", "rate", 9, (72, 64)),
    ("  - x -> b\n", "", "undrained", 3, (1, 0)),
    ("  - b -> k.in\n", "", "unfed", 7, (1, 0)),
    (END, END + "  - b -> k.in\n", "overfed", 14, (2, 1)),
    ("b: {dtype: int32", "b: {dtype: uint32", "type", 11, (None, None)),
    ("size: 16}", "size: 16}, at: [3, 1]", "placement", 7, (None, None)),
    ("size: N}", "size: N, at: [40, 1]}", "placement", 5, (None, None)),
    ("data: ramp", "data: ramp, bits: 48", "port", 3, (None, None)),
    ("size: N}", "size: N, depth: 25}", "descriptors", 11, (25, 24)),
    ("size: N}", "size: N, depth: 64}", "lock-value", 5, (64, 63)),
    ("b -> k.in", "{from: b, to: k.in, read: {sizes: [64], offset: 1}}", "bounds", 12, (65, 64)),
    ("x -> b", "{from: x, to: b, write: {tiling_dimension: [64], offset: [-1]}}", "padding", 11, (64, 64)),
    (
        "b -> k.in",
        "{from: b, to: k.in, read: {tiling_dimension: [64], offset: [64]}}",
        "padding",
        12,
        (None, None),
    ),
    (COPY, PORTS + ", steps: [acquire: [in, out], release: out]", "steps", 7, (1, 0)),
    ("  k: {", "  k: {for: {i: 305}, ", "tiles", 6, (305, 304)),
    (END, END + "locks: {l: {for: {i: 17}, at: [0, 3]}}", "locks", 14, (17, 16)),
    (
        END,
        END + "locks: {l: {at: [1, 3]}}\ncores: {c: {at: [0, 3], steps: [acquire: l]}}",
        "reach",
        15,
        (None, None),
    ),
    (
        END,
        END + "memories: {m: {for: {i: 2}, at: [0, 3], dtype: int8, size: 64, address: 32 * i}}",
        "address",
        14,
        (64, 32),
    ),
]


@pytest.mark.parametrize(("old", "new", "code", "line", "words"), INVALID)
def test_invalid(old, new, code, line, words, tmp_path):
    assert old in GOOD
    result = check(tmp_path, GOOD.replace(old, new, 1))
    fault = found(result, code)[0]
    assert (result.status, fault["file"], fault["line"]) == ("invalid", str(tmp_path / "workload.yaml"), line)
    assert words in fault["message"]


@pytest.mark.parametrize(("old", "new", "code", "line", "numbers"), REFUSED)
def test_refused(old, new, code, line, numbers, tmp_path):
    assert old in GOOD
    result = check(tmp_path, GOOD.replace(old, new, 1))
    fault = found(result, code)[0]
    assert (result.status, fault["line"], (fault["needed"], fault["available"])) == ("refused", line, numbers)


def test_the_articles_first_design_has_three_faults():
    result = tilesim.check("aie", ROOT / "docs/examples/first_design.yaml")
    faults = [(d["code"], d["line"], d["needed"], d["available"]) for d in result.report["diagnostics"]]
    assert sorted(faults) == [
        ("alignment", 20, 8, 6),
        ("memory", 7, 884_736, 524_288),
        ("rate", 11, 56_448, 27_648),
    ]


def test_too_many_ports_and_too_few_routes(tmp_path):
    workload = """
        params: {PORTS: 25}
        inputs: {x: {for: {i: PORTS}, dtype: int32, size: 4, via: dram}}
        outputs: {y: {for: {i: PORTS}}}
        links: [{for: {i: PORTS}, from: "x[i]", to: "y[i]"}]
    """
    (fault,) = found(check(tmp_path, workload), "channels")
    assert (fault["needed"], fault["available"]) == (25, 24)
    narrow = {
        f"machine.{kind}.switch.{way}": 0 for kind in ("compute", "interface") for way in ("east", "west")
    }
    pinned = GOOD.replace("size: 16}", "size: 16}, at: [7, 3]").replace("size: N}", "size: N, at: [8, 1]}")
    assert "route" in errors(check(tmp_path, pinned, set=narrow))


def test_a_core_has_one_stream_each_way_and_little_program_memory(tmp_path):
    workload = """
        inputs: {x: {for: {i: 2}, dtype: int16, size: 64}}
        kernels: {k: {for: {i: 2}, at: [5, 3], use: fir, with: {dtype: int16, size: 64, taps: [1, 2], io: stream}}}
        outputs: {y: {for: {i: 2}}}
        links: [{for: {i: 2}, from: "x[i]", to: "k[i].in"}, {for: {i: 2}, from: "k[i].out", to: "y[i]"}]
    """
    assert errors(check(tmp_path, workload)) == ["streams", "streams"]
    used = next(use for use in check(tmp_path, GOOD).report["usage"] if use["resource"] == "program memory")[
        "total"
    ]
    shared = workload.replace(
        "use: fir, with: {dtype: int16, size: 64, taps: [1, 2], io: stream}", COPY
    ).replace("int16", "int32")
    assert errors(check(tmp_path, shared, set={"machine.core.program_memory": used})) == ["program"]


def test_a_cascade_runs_only_south_or_east(tmp_path):
    text = (ROOT / "workloads/gemm_cascade.yaml").read_text()
    text = text.replace("  first:\n", "  first:\n    at: [2 * r + q, 3]\n").replace(
        "  last:\n", "  last:\n    at: [2 * r + q, 6]\n"
    )
    assert errors(check(tmp_path, text)) == ["cascade"]


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("x = 1\ndef f(:\n", 2, "SyntaxError"),
        ("\n\nimport absent\n", 3, "No module named"),
        ("raise SystemExit\n", 1, "SystemExit"),
    ],
)
def test_a_broken_kernel_file_is_reported_at_its_line(source, line, words, tmp_path):
    (tmp_path / "my.py").write_text(source)
    (fault,) = found(check(tmp_path, GOOD.replace("use: copy", 'use: "my.py:f"')), "python")
    assert (fault["file"], fault["line"]) == (str(tmp_path / "my.py"), line) and words in fault["message"]


def test_machine_files_extend_one_another(tmp_path):
    (tmp_path / "parts").mkdir()
    write(tmp_path / "parts", "extends: aie\nclock: 1GHz\ncompute: {memory: 32KiB}", "base.yaml")
    machine = write(tmp_path, "extends: parts/base.yaml\ncompute: {rows: 2}", "mine.yaml")
    report = check(tmp_path, GOOD, machine).report
    assert (report["machine"], report["clock_hz"]) == ("mine", 1e9)
    assert {"used": 1280, "available": 32768}.items() <= next(
        u for u in report["usage"] if u["resource"] == "memory"
    )["fullest"].items()
    write(tmp_path / "parts", "extends: ../mine.yaml", "base.yaml")
    assert "extends itself" in str(check(tmp_path, GOOD, machine))
    write(tmp_path / "parts", "extends: aie\n\ncompute: {memroy: 1 kB}", "base.yaml")
    (fault,) = found(check(tmp_path, GOOD, machine), "unknown-key")
    assert (fault["file"], fault["line"]) == (str(tmp_path / "parts/base.yaml"), 3)


@pytest.mark.parametrize("name", ["M", "machine.clok", "machine.compute.memory.size"])
def test_setting_an_unknown_name_is_invalid(name, tmp_path):
    result = check(tmp_path, GOOD, set={name: 1})
    assert (result.status, errors(result)) == ("invalid", ["unknown-name"])


def test_a_dma_that_moves_bytes_takes_the_first_designs_pattern():
    result = tilesim.check("aie", ROOT / "docs/examples/first_design.yaml", set={"machine.dma.word": "1 B"})
    assert sorted(errors(result)) == ["memory", "rate"]


def test_every_hardware_number_says_where_it_comes_from():
    mark = re.compile(r"#.*\b(documented|measured|inferred|fitted|assumed)\b")
    for path in (ROOT / "configs").rglob("*.yaml"):
        if "every value here is assumed" in path.read_text():
            continue
        marked_at = None
        for line in path.read_text().splitlines():
            code, indent = line.partition("#")[0], len(line) - len(line.lstrip())
            if code.strip() and (marked_at is None or indent <= marked_at):
                marked_at = indent if mark.search(line) else None
                if marked_at is None and not code.startswith(
                    ("format", "name", "extends", "chip", "measured_as")
                ):
                    assert not re.search(r":.*\d", code), f"{path.name}: {line}"
