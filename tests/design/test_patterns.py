"""Access patterns: their order, and the descriptors that the encoder makes of them."""

from hashlib import sha256
from itertools import product

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import errors, found, run, succeeded
from tilesim.design.encode import encode
from tilesim.design.patterns import PADDING, Pattern, PatternField, Tiling, TilingLoop
from tilesim.machine.dtypes import DTYPES
from tilesim.machine.load import load_machine
from tilesim.spec import document
from tilesim.spec.diagnostics import Location, Refused
from tilesim.spec.schema import read

MACHINE = load_machine("aie")
MEMORY_TILE = MACHINE.memory_tile.dma


@pytest.fixture(scope="module")
def cases(shared):
    return yaml.safe_load((shared / "data/tilings.yaml").read_text())["cases"]


def pattern_of(written):
    return read(PatternField, document.parse(yaml.safe_dump(written), "pattern")).over(None)


def digest(order):
    return sha256(np.asarray(order, "<i4").tobytes()).hexdigest()[:16]


def addresses(access):
    """The words that a descriptor sends, counted off as the hardware does."""
    sent = [access.offset]
    for wrap, step, before, after in access.dimensions[::-1]:
        turns = range(-before, wrap + after)
        sent = [
            base + turn * step if base != PADDING and 0 <= turn < wrap else PADDING
            for base in sent
            for turn in turns
        ]
    return sent


def assert_legal(access, dma):
    assert len(access.dimensions) <= dma.dimensions and access.words <= dma.length
    for n, dimension in enumerate(access.dimensions):
        assert 1 <= dimension.step <= dma.step
        assert dimension.wrap <= dma.wrap or (n == len(access.dimensions) - 1 and not dimension.padded)
        assert max(dimension.before, dimension.after) <= (*dma.padding, 0, 0, 0, 0)[n]


def test_every_published_pattern_gives_its_order(cases):
    for case in cases:
        order = pattern_of(case.get("tiling") or case["tilings"]).order()
        assert (len(order), digest(order)) == (case["computed"]["count"], case["computed"]["sha256_16"]), (
            case["name"]
        )


def test_published_patterns_give_their_order_through_descriptors(cases, tmp_path):
    refused = []
    for case in cases:
        tiling, dtype = case.get("tiling") or case["tilings"], DTYPES[case["dtype"]]
        order = pattern_of(tiling).order()
        assert digest(order) == case["computed"]["sha256_16"]
        size, reading = pattern_of(tiling).extent, case["access"] == "read"
        data = np.random.default_rng(1).integers(1, 100, dtype.shaped((size if reading else len(order),)))
        np.save(tmp_path / "x.npy", data)
        workload = {
            "inputs": {"x": {"dtype": dtype.name, "size": len(data), "data": "x.npy"}},
            "buffers": {"b": {"dtype": dtype.name, "size": size}},
            "outputs": {"y": {}},
            "links": [{"from": "x", "to": "b"}, {"from": "b", "to": "y"}],
        }
        workload["links"][reading][case["access"]] = tiling
        result = run(tmp_path, workload)
        if result.status == "refused":
            refused.append((case["name"], errors(result)))
        elif reading:
            expected = np.concatenate([data, np.zeros_like(data[:1])])[order]
            np.testing.assert_array_equal(succeeded(result).outputs["y"][0], expected, case["name"])
        else:
            np.testing.assert_array_equal(result.outputs["y"][0][order], data, case["name"])
            assert errors(result) == ["unwritten"] * (len(order) < size), case["name"]
    assert refused == [("cnn_6x6_stride2", ["alignment"])]


def random_tiling(rng):
    """The tiling may start before its buffer and end past it, where it reads zeros."""
    shape = rng.integers(2, 7, rng.integers(1, 4))
    steps = [
        {"dimension": int(n), "stride": int(rng.integers(1, 3)), "wrap": int(rng.integers(1, 3))}
        for n in rng.permutation(len(shape))
    ]
    return {
        "buffer_dimension": shape.tolist(),
        "tiling_dimension": rng.integers(2, shape + 1).tolist(),
        "offset": rng.integers(-1, 1, len(shape)).tolist(),
        "tile_traversal": [step | {"stride": min(step["stride"], int(shape.min()) - 1)} for step in steps],
    }


def visited(tiling):
    """The loops are written out as AMD's guide describes them: dimension 0 and the first traversal are innermost."""
    shape, steps = tiling["buffer_dimension"], tiling["tile_traversal"][::-1]
    for turns in product(*(range(step["wrap"]) for step in steps)):
        corner = list(tiling["offset"])
        for step, turn in zip(steps, turns, strict=True):
            corner[step["dimension"]] += turn * step["stride"]
        for within in product(*map(range, tiling["tiling_dimension"][::-1])):
            point = np.add(corner[::-1], within)
            inside = (point >= 0).all() and (point < shape[::-1]).all()
            yield np.ravel_multi_index(point, shape[::-1]) if inside else PADDING


@pytest.mark.parametrize("seed", range(12))
def test_a_tiling_gives_the_order_of_its_loops_through_descriptors(seed, tmp_path):
    tiling = random_tiling(np.random.default_rng(seed))
    order, size = np.array([*visited(tiling)]), int(np.prod(tiling["buffer_dimension"]))
    np.testing.assert_array_equal(pattern_of(tiling).order(), order)
    workload = {
        "inputs": {"x": {"dtype": "int32", "size": size, "data": list(range(1, size + 1))}},
        "buffers": {"b": {"dtype": "int32", "size": size}},
        "outputs": {"y": {}},
        "links": ["x -> b", {"from": "b", "to": "y", "read": tiling}],
    }
    result = succeeded(run(tmp_path, workload))
    np.testing.assert_array_equal(result.outputs["y"][0], np.where(order == PADDING, 0, order + 1))


def chain(sizes, strides, dma=MEMORY_TILE):
    accesses = encode(pattern_of({"sizes": sizes, "strides": strides}), 4, 4, dma, "b")
    return [(access.offset, [(d.wrap, d.step) for d in access.dimensions]) for access in accesses]


def test_dimensions_merge():
    assert chain([2, 3, 4, 5, 6], [360, 120, 30, 6, 1]) == [(0, [(720, 1)])]


def test_a_long_wrap_is_factored():
    assert chain([8, 1024], [1, 8]) == [(0, [(512, 8), (2, 4096), (8, 1)])]


def test_what_has_too_many_dimensions_is_split():
    inner = [(2, 1), (2, 4), (2, 16), (2, 64)]
    assert chain([3, 2, 2, 2, 2], [256, 64, 16, 4, 1]) == [(0, inner), (256, inner), (512, inner)]


def test_a_long_transfer_is_split():
    assert chain([40_000], [1], MACHINE.compute.dma) == [
        (0, [(16383, 1)]),
        (16383, [(16383, 1)]),
        (32766, [(7234, 1)]),
    ]


@st.composite
def tilings(draw):
    shape = tuple(draw(st.lists(st.sampled_from([1, 2, 4, 6, 8, 12]), min_size=1, max_size=3)))
    rank = st.integers(0, len(shape) - 1)
    tile = [
        TilingLoop(n, 1, draw(st.sampled_from([1, 2, 4, size, size + 4]))) for n, size in enumerate(shape)
    ]
    steps = draw(
        st.lists(st.builds(TilingLoop, rank, st.sampled_from([0, 1, 2, 4]), st.integers(1, 4)), max_size=3)
    )
    offset = tuple(draw(st.sampled_from([0, 0, 0, -4, -1, 2])) for _ in shape)
    return Tiling(shape, shape, offset, (*tile, *steps))


@settings(max_examples=400)
@given(tilings(), st.sampled_from([1, 2, 4, 8]), st.sampled_from([3, 1023]), st.sampled_from([40, 131071]))
def test_descriptors_are_legal_and_keep_the_order(tiling, element, wrap, length):
    dma = MEMORY_TILE.model_copy(update={"wrap": wrap, "length": length})
    order = tiling.order()
    try:
        accesses = encode(Pattern((tiling,), Location("pattern")), element, 4, dma, "b")
    except Refused as refusal:
        code = refusal.diagnostics[0].code
        assert (code == "alignment" and element < 4) or (code == "padding" and PADDING in order)
        return
    for access in accesses:
        assert_legal(access, dma)

    def in_bytes(items, size):
        return [PADDING if item == PADDING else item * size + byte for item in items for byte in range(size)]

    assert in_bytes([word for access in accesses for word in addresses(access)], 4) == in_bytes(
        order, element
    )


def test_a_split_is_noted(tmp_path):
    workload = """
        inputs: {x: {dtype: int32, size: 8, data: ramp}}
        buffers: {b: {dtype: int32, size: 8}}
        outputs: {y: {}}
        links:
          - x -> b
          - {from: b, to: y, read: {sizes: [2, 3, 4], strides: [4, 0, 1]}}
    """
    result = succeeded(run(tmp_path, workload))
    assert result.outputs["y"].tolist() == [[0, 1, 2, 3] * 3 + [4, 5, 6, 7] * 3]
    assert found(result, "split")[0]["needed"] == 6


@pytest.mark.parametrize(
    ("dtype", "size", "zeros"), [("int32", 2178, 2), ("int8", 8712, 12), ("int16", 2062, 60)]
)
def test_a_long_run_with_a_short_padded_tail(dtype, size, zeros, tmp_path):
    read = {"buffer_dimension": [size], "tiling_dimension": [size + zeros]}
    workload = {
        "inputs": {"x": {"dtype": dtype, "size": size, "data": "ramp"}},
        "buffers": {"b": {"dtype": dtype, "size": size}},
        "outputs": {"y": {}},
        "links": ["x -> b", {"from": "b", "to": "y", "read": read}],
    }
    wanted = np.pad(np.arange(size).astype(dtype), (0, zeros))
    assert np.array_equal(succeeded(run(tmp_path, workload)).outputs["y"][0], wanted)
