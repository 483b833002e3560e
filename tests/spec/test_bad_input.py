"""Files as people save them give the same result; broken ones give a diagnostic, never an exception."""

import re
from copy import deepcopy
from random import Random

import pytest
import yaml

import tilesim
from tests.analysis.test_hazards import BY_LUCK, TRANSPOSE
from tests.design.test_diagnostics import GOOD
from tests.graph.test_links import HOLDS, PACKETS, PADDED, overlapping
from tests.helpers import ROOT, WORKLOADS, check, errors, found, run, succeeded, write
from tilesim.frontends.tiles.writer import emit
from tilesim.search.candidate import prepare


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r", "  \n"])
def test_any_encoding_and_line_ending(encoding, newline, tmp_path):
    path = tmp_path / "workload.yaml"
    expected = succeeded(run(tmp_path, GOOD)).report
    path.write_bytes(f"# 8 µs\n{GOOD}".replace("\n", newline).encode(encoding))
    assert tilesim.run("aie", path).report == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("N: 64", "N: 064"),
        ("N: 64", "N: 6.4e1"),
        ("N: 64", "N: 0x40"),
        ("N: 64", "N: '64'"),
        ("N: 64", "N: -2**2 + (M // 3 % 100) * 2, M: 103"),
        ("int32", "INT32"),
        ("data: ramp", "data: ramp, bits: 64, clock: 625MHz"),
        ("data: ramp", "data: ramp, via: PLIO, clock: 0.625 ghz"),
        ("params:", "---\nborrow_neighbours: yes\nparams:"),
    ],
)
def test_spellings_that_mean_the_same(old, new, tmp_path):
    assert succeeded(run(tmp_path, GOOD.replace(old, new))).report == run(tmp_path, GOOD).report


@pytest.mark.parametrize("name", ["on", "no", "null", "file"])
def test_names_that_yaml_or_numpy_would_take_for_something_else(name, tmp_path):
    result = succeeded(run(tmp_path, re.sub(r"\by\b", name, GOOD), out=tmp_path))
    assert list(result.outputs) == [name]


@pytest.mark.parametrize(
    "text",
    [
        "#" * 5_000_000,
        "a: " + "[" * 500 + "]" * 500,
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)),
        GOOD.replace("x -> b", "{for: {i: 10**9}, from: x, to: b}"),
        GOOD.replace("{N: 64}", "{N: P0, " + "".join(f"P{n}: P{n + 1}, " for n in range(500)) + "P500: 64}"),
        GOOD + "iterations: 10**9",
    ],
    ids=["size", "nesting", "aliases", "nested aliases", "links", "params", "outputs"],
)
def test_limits(text, tmp_path):
    result = run(tmp_path, text)
    assert (result.status, set(errors(result))) == ("invalid", {"limit"})


@pytest.mark.parametrize(
    "expression",
    ["(" * 200 + "1" + ")" * 200, "1+" * 600 + "1", "1e999999999", "2**1000 * 2**1000", "-" * 500 + "1"],
)
def test_huge_expressions(expression, tmp_path):
    assert found(check(tmp_path, GOOD.replace("N: 64", f"N: '{expression}'")), "value")[0]["line"] == 1


VALUES = [
    None,
    "",
    0,
    -1,
    1,
    2,
    3,
    7,
    64,
    1000,
    "1/3",
    2**70,
    "run",
    "forever",
    "x",
    "y",
    "k.in",
    "dram",
    "rtp",
    "int8",
    "cint32",
    "{N}",
]
VALUES += [[], [0], [1, 1], [5, 3], [[2]], {}, {"a": 1}, {"sizes": [2]}, True, "é", "*"]


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def mutated(document, random):
    document = deepcopy(document)
    for _ in range(random.choice([1, 1, 2, 3])):
        spots = list(places(document))
        (parent, key), (other, other_key) = random.choice(spots), random.choice(spots)
        action = random.randrange(5)
        if action == 0:
            del parent[key]
        elif action == 1 and isinstance(parent, dict) and isinstance(other, dict):
            parent[other_key] = deepcopy(other[other_key])
        else:
            parent[key] = deepcopy(other[other_key] if action == 2 else random.choice(VALUES))
    return document


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    texts = [GOOD, BY_LUCK, TRANSPOSE, PACKETS, PADDED, (WORKLOADS / "sketch.yaml").read_text()]
    documents = [yaml.safe_load(write(folder, text).read_text()) for text in texts]
    documents += [HOLDS[1], HOLDS[7], HOLDS[9], HOLDS[11], overlapping("restart", 2, 5)]
    for document in documents[0], documents[-1], documents[-2]:
        mapped = prepare("aie", write(folder, document))
        documents.append(yaml.safe_load(emit(mapped.design, folder)))
    return documents


def assert_answered(result):
    assert (result.status == "ok") == (not errors(result)), str(result)
    assert str(result)


@pytest.mark.parametrize("seed", range(8))
def test_mutated_workloads_get_a_result_or_a_diagnostic(seed, samples, tmp_path):
    random = Random(seed)
    for _ in range(40):
        assert_answered(
            run(tmp_path, mutated(random.choice(samples), random), timing_only=True, iterations=2)
        )


@pytest.mark.parametrize("seed", range(4))
def test_mutated_machines_get_a_result_or_a_diagnostic(seed, tmp_path):
    random, machine = Random(seed), {}
    for name in "parts/aie-ml-core.yaml", "aie.yaml":
        machine |= yaml.safe_load((ROOT / "configs" / name).read_text())
    del machine["extends"]
    for _ in range(30):
        path = write(tmp_path, mutated(machine, random), "machine.yaml")
        assert_answered(run(tmp_path, GOOD, path, timing_only=True))


@pytest.mark.parametrize("seed", range(4))
def test_mangled_text_gets_a_result_or_a_diagnostic(seed, tmp_path):
    random, path = Random(seed), tmp_path / "workload.yaml"
    for _ in range(60):
        raw = bytearray(GOOD.encode())
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(raw))
            raw[at : at + random.randint(0, 4)] = random.choice(
                [b"", b"\0", b"\xff", *(bytes([c]) for c in b"[]{}:,-*&!|>'\"#\t\n?%")]
            )
        path.write_bytes(raw)
        assert_answered(tilesim.check("aie", path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "cp1252"])
def test_letters_beyond_ascii_are_kept(encoding, tmp_path):
    (tmp_path / "w.yaml").write_bytes(f"name: Größe €\n{GOOD}".encode(encoding))
    assert "Größe €" in str(tilesim.check("aie", tmp_path / "w.yaml"))
