"""A function of a float vector takes the core's own instruction if it has one, and else goes lane by lane."""

from tilesim.dsl import convert, scalars, shuffle
from tilesim.dsl.recorder import Recorder
from tilesim.kernel.ir import Register, Shifting
from tilesim.machine.dtypes import DType, bfloat16, float32


def function(rec: Recorder, name: str, source: Register, dtype: DType) -> Register:
    """`name` is one that `scalars.unary` knows. The source is a float vector or scalar, and the result is a `dtype`."""
    if shuffle.is_scalar(source):
        return scalars.convert(rec, scalars.unary(rec, name, scalars.convert(rec, source, float32)), dtype)
    wide, lanes = convert.cast(rec, source, float32), source.lanes
    if name in rec.core.instructions:
        rec.notes[f"`{name}` is rounded from its exact value here; the chip's own is an approximation"] = None
        exact = rec.compute("unary", (wide,), (float32, lanes, False), (), name)
        short = rec.compute("narrow", (exact,), (bfloat16, lanes, False), (name,), Shifting(0, "conv_even"))
        return convert.cast(rec, short, dtype)
    each = (shuffle.extract(rec, wide, lane, 1, scalar=True) for lane in range(lanes))
    results = [scalars.unary(rec, name, scalar) for scalar in each]
    return convert.cast(rec, shuffle.concat(rec, results), dtype)
