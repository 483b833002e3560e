"""The kernel documents' code and figures, and the listing that they show."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.kernel.bench import Bench, random
from tests.kernel.plain import tiled
from tilesim import dsl
from tilesim.kernel.library import LIBRARY
from tilesim.report.listing import describe, render

ROOT = Path(__file__).parents[2]
STEPS = ["scalar", "vector", "unrolled", "paired"]


def page(name):
    return (ROOT / "docs" / f"kernel-{name}.md").read_text()


@pytest.fixture(scope="module")
def benches():
    kernels = runpy.run_path(str(ROOT / "workloads/tutorial/gemm.py"))
    return {name: Bench(kernels[name]) for name in STEPS}


@pytest.mark.parametrize("name", STEPS)
def test_each_step_multiplies_correctly_in_the_cycles_that_the_tutorial_gives(benches, name):
    a, b = random(dsl.int8, 64, 64), random(dsl.int8, 64, 64, seed=1)
    bench = benches[name]
    assert_array_equal(bench(tiled(a, 4, 8), tiled(b, 8, 8)), tiled(a.astype(int) @ b, 4, 8).ravel())
    assert f"| `{name}` | {bench.cycles:,} | {64**3 / 256 / bench.cycles:.1%} |" in page("tutorial")


def test_the_tutorial_quotes_real_code_and_real_listings(benches):
    source = (ROOT / "workloads/tutorial/gemm.py").read_text()
    listings = "".join(render(bench.schedule) for bench in benches.values())
    for language, original in [("python", source), ("text", listings)]:
        quoted = "".join(re.findall(f"```{language}\n(.*?)```", page("tutorial"), re.DOTALL)).splitlines()
        known = {line.strip() for line in original.splitlines()} | {"# From workloads/tutorial/gemm.py"}
        assert quoted and [line for line in quoted if line.strip() not in known] == []


def test_amds_basic_kernel_takes_about_as_long_as_ours(benches, published):
    assert (
        describe(benches["unrolled"].schedule)["code"][1]["interval"]
        == published["tut-matmul.basic-int32.ii"]
    )
    assert benches["unrolled"].cycles == pytest.approx(
        published["tut-matmul.basic-int32.kernel_cycles"], rel=0.01
    )


def test_a_listing_as_data(benches):
    facts = json.loads(json.dumps(describe(benches["unrolled"].schedule)))
    assert facts["cycles"] == facts["entry_cycles"] + sum(piece["cycles"] for piece in facts["code"])
    (loop,) = [piece for piece in facts["code"] if piece["kind"] == "hardware_loop"]
    assert loop["bounds"][0] == {"kind": "bank", "what": "b", "cycles": 16}
    kinds = [instruction["kind"] for bundle in loop["bundles"] for instruction in bundle.values()]
    assert {kind: kinds.count(kind) for kind in kinds} == {"load": 8 * 3, "mac": 8, "store": 4}


def test_a_listing_shows_branches_and_what_is_assumed_of_them():
    shape = {"patch": (2, 2), "window": (2, 2), "filters": 1}
    text = render(Bench("conv2d_binary", weights=np.ones(4), **shape).schedule)
    assert text.count("branch at convolution.py:") == 2 and "50% of the time" in text


def test_the_manuals_first_kernel_runs():
    namespace = {}
    exec(re.search("```python\n(.*?)```", page("language"), re.DOTALL)[1], namespace)
    x = random(dsl.int16, 64)
    assert_array_equal(
        Bench(namespace["scale"], size=64, factor=300)(x), np.clip(x.astype(int) * 300 >> 8, -32768, 32767)
    )


def test_every_public_name_and_library_argument_is_documented():
    classes = [dsl.Builder, dsl.Buffer, dsl.Stream, dsl.Value, dsl.Variable]
    names = dsl.__all__ + [name for each in classes for name in dir(each) if not name.startswith("_")]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", page("language"))] == []
    library = page("library") + "".join(path.read_text() for path in ROOT.glob("docs/*-kernels.md"))
    for name, kernel in LIBRARY.items():
        code = kernel.function.__code__
        words = [name, *code.co_varnames[1 : code.co_argcount]]
        assert [word for word in words if not re.search(rf"`{word}\b", library)] == []
