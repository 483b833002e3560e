"""Times MLIR-AIE designs: a small one, a GEMM on the whole array, and files that are past a limit.

python -m benchmarks.mlir
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.processes import ROOT, tilesim, warm
from benchmarks.speed import within

KERNELS = ROOT / "benchmarks" / "workloads" / "gemm.cc"
SIDE, BLOCK, TILE = 4, 64, 4  # cores on a side of the array, and elements on a side of a block and of a tile
OBJECT = f"memref<{BLOCK}x{BLOCK}xi16>"

PAST_A_LIMIT = {
    "file size": "/" * 40_000_000,
    "words": "a.b [" + "1," * 4_000_000 + "]",
    "nesting": "a.b " + "{ a.b " * 100_000,
    "steps of a sequence": """aie.device(npu1) { aie.runtime_sequence() {
        %c = arith.constant 1 : index
        %end = arith.constant 1000000000 : index
        scf.for %i = %c to %end step %c { }
    } }""",
}


def _fifo(name: str, source: str, targets: list[str], of: str = OBJECT) -> str:
    return f"aie.objectfifo @{name}({source}, {{{', '.join(targets)}}}, 2 : i32) : !aie.objectfifo<{of}>"


def _reordered(tile: str, *dimensions: tuple[int, int]) -> str:
    return (
        f"{tile} dimensionsToStream [{', '.join(f'<size = {n}, stride = {step}>' for n, step in dimensions)}]"
    )


def _fifos(n: int) -> Iterator[str]:
    """Column n feeds A to row n of the cores and B to its own, and gathers their C."""
    tiles, shim, memory = BLOCK // TILE, f"%tile{n}_0", f"%tile{n}_1"
    to_tiles = _reordered(memory, (tiles, TILE * BLOCK), (tiles, TILE), (TILE, BLOCK), (TILE, 1))
    to_rows = _reordered(memory, (tiles, TILE * BLOCK), (TILE, TILE), (tiles, TILE * TILE), (TILE, 1))
    column = [f"%tile{n}_{2 + row}" for row in range(SIDE)]
    for name, cores in (f"a{n}", [f"%tile{other}_{2 + n}" for other in range(SIDE)]), (f"b{n}", column):
        yield _fifo(f"{name}_in", shim, [memory])
        yield _fifo(name, to_tiles, cores)
        yield f"aie.objectfifo.link [@{name}_in] -> [@{name}]([] [])"
    yield from (_fifo(f"c{n}_{row}", core, [memory]) for row, core in enumerate(column))
    yield _fifo(f"c{n}", to_rows, [shim], f"memref<{SIDE * BLOCK * BLOCK}xi16>")
    parts, offsets = ", ".join(f"@c{n}_{row}" for row in range(SIDE)), [row * BLOCK**2 for row in range(SIDE)]
    yield f"aie.objectfifo.link [{parts}] -> [@c{n}]({offsets} [])"


def _core(column: int, row: int, size: int) -> str:
    return f"""aie.core(%tile{column}_{2 + row}) {{
      %steps = arith.constant {size // BLOCK} : index
      scf.for %turn = %c0 to %for_ever step %c1 {{
        %c = aie.objectfifo.acquire @c{column}_{row}(Produce, 1) : {OBJECT}
        func.call @zero(%c) : ({OBJECT}) -> ()
        scf.for %k = %c0 to %steps step %c1 {{
          %a = aie.objectfifo.acquire @a{row}(Consume, 1) : {OBJECT}
          %b = aie.objectfifo.acquire @b{column}(Consume, 1) : {OBJECT}
          func.call @multiply(%a, %b, %c) : ({OBJECT}, {OBJECT}, {OBJECT}) -> ()
          aie.objectfifo.release @a{row}(Consume, 1)
          aie.objectfifo.release @b{column}(Consume, 1)
        }}
        aie.objectfifo.release @c{column}_{row}(Produce, 1)
      }}
      aie.end
    }}"""


def _commands(size: int) -> Iterator[str]:
    span, passes = SIDE * BLOCK, size // (SIDE * BLOCK)
    for top in range(0, size, span):
        for n in range(SIDE):
            transfers = (
                ("c", f"c{n}", top * size + n * BLOCK, [passes, 1, span, BLOCK], [span, 0, size, 1]),
                (
                    "a",
                    f"a{n}_in",
                    (top + n * BLOCK) * size,
                    [passes, size // BLOCK, BLOCK, BLOCK],
                    [0, BLOCK, size, 1],
                ),
                ("b", f"b{n}_in", n * BLOCK, [passes, 1, size, BLOCK], [span, 0, size, 1]),
            )
            for identity, (argument, fifo, offset, sizes, strides) in enumerate(transfers):
                yield (
                    f"aiex.npu.dma_memcpy_nd(%{argument}[0, 0, 0, {offset}]{sizes}{strides}) "
                    f"{{id = {identity} : i64, metadata = @{fifo}}} : memref<{size * size}xi16>"
                )
        yield from (f"aiex.npu.dma_wait {{symbol = @c{n}}}" for n in range(SIDE))


def gemm(size: int) -> str:
    """Returns a square GEMM on all sixteen cores of `npu1`."""
    arguments = ", ".join(f"%{name}: memref<{size * size}xi16>" for name in "abc")
    lines = [
        "aie.device(npu1) {",
        *(f"%tile{x}_{y} = aie.tile({x}, {y})" for x, y in product(range(SIDE), range(2 + SIDE))),
        *(
            f"%{name} = arith.constant {n} : index"
            for name, n in {"c0": 0, "c1": 1, "for_ever": 2**32 - 1}.items()
        ),
        f"func.func private @zero({OBJECT})",
        f"func.func private @multiply({OBJECT}, {OBJECT}, {OBJECT})",
        *(line for n in range(SIDE) for line in _fifos(n)),
        *(_core(column, row, size) for column, row in product(range(SIDE), repeat=2)),
        f"aie.runtime_sequence({arguments}) {{",
        *_commands(size),
        "}}",
    ]
    return "\n".join(lines)


def main(folder: Path, size: int = 512) -> None:
    within("the bundled design", warm("run", "npu1", ROOT / "workloads" / "iron" / "aie.mlir"), 2)
    design = folder / "aie.mlir"
    design.write_text(gemm(size))
    a, b = np.random.default_rng(0).integers(-8, 8, (2, size, size), np.int16)
    for name, values in {"a": a, "b": b, "c": a @ b}.items():
        np.save(folder / name, values)
    arrays = "--arg", f"0={folder}/a.npy", "--arg", f"1={folder}/b.npy", "--expect", f"2={folder}/c.npy"
    within(
        f"GEMM {size}x{size}x{size}, checked", warm("run", "npu1", design, "--kernel", KERNELS, *arrays), 5
    )
    for name, text in PAST_A_LIMIT.items():
        design.write_text(text)
        within(f"refusing: {name}", tilesim("run", "npu1", design, expect=2), 2)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
