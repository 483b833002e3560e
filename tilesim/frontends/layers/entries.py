"""These are the keys of a workload of layers, as written. docs/layers.md says what each means."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from tilesim.formats.arrays import ArrayField
from tilesim.frontends.workload.entries import Bounds, Iterations
from tilesim.kernel.library.functions import Function
from tilesim.machine.dtypes import DTypeField, bfloat16
from tilesim.spec.schema import Count, Flag, Format, Natural, OneOrMore, Raw, Real, Schema, Words, one_of

MAX_AXES = 12

Sizes = Annotated[OneOrMore[Count], Field(min_length=1, max_length=MAX_AXES)]
Pair = Annotated[OneOrMore[Count], Field(min_length=1, max_length=2)]


class NetworkEntry(Schema):
    format: Format = 1
    name: Words | None = None
    params: dict[str, Raw] = Field({})
    iterations: Iterations = 1
    tiles: Count | None = None
    tokens: Count | None = None
    inputs: dict[str, Raw] = Field({})
    layers: dict[str, Raw]
    outputs: Annotated[dict[str, Raw], Field(min_length=1)]
    expect: dict[str, Bounds] = Field({})


class InputEntry(Schema):
    dtype: DTypeField = bfloat16
    shape: Sizes
    data: ArrayField | None = None


class ViewEntry(Schema):
    source: Words = Field(alias="from")
    sizes: Sizes | None = None
    strides: OneOrMore[Natural] | None = None
    offset: Natural = 0


class OutputEntry(ViewEntry):
    file: Words | None = None
    expect: ArrayField | None = None
    tolerance: Annotated[Real, Field(ge=0)] = 0.0
    print: Annotated[Literal["values", "argmax"], one_of("values", "argmax")] | None = None


class GroupEntry(Schema):
    layers: dict[str, Raw]


class LayerEntry(Schema):
    use: Words
    inputs: OneOrMore[Raw] = Field((), alias="in")


class ConstantEntry(LayerEntry):
    shape: Sizes
    data: ArrayField


class GatherEntry(LayerEntry):
    shape: Sizes
    table: ArrayField


class HostEntry(LayerEntry):
    shape: Sizes
    model: Words


class Clipped(LayerEntry):
    low: Real | None = None
    high: Real | None = None


class Activated(Clipped):
    function: Annotated[Function, one_of(*get_args(Function))] | None = None
    alpha: Real | None = None
    step: Annotated[Real, Field(gt=0)] | None = None


class Scaled(Activated):
    scale: Real | None = None


class ActivationEntry(Scaled):
    offset: Real | None = None


class ProductEntry(Scaled):
    filters: Count | None = None
    weights: ArrayField | None = None
    bias: ArrayField | None = None
    bits: Count = 16
    scales: ArrayField | None = None
    zeros: ArrayField | None = None


class MatmulEntry(ProductEntry):
    group: Count | None = None
    transposed: Flag = False
    normalise: Flag = False


class Sliding(Schema):
    window: Pair
    stride: Pair = (1,)
    padding: Annotated[OneOrMore[Natural], Field(min_length=1, max_length=4)] = (0,)


class ConvEntry(ProductEntry, Sliding):
    dilation: Pair = (1,)
    groups: Count = 1


class PoolEntry(Clipped, Sliding):
    pass


class DepthwiseEntry(PoolEntry):
    weights: ArrayField
    bias: ArrayField | None = None


class SoftmaxEntry(LayerEntry):
    log: Flag = False


class NormEntry(LayerEntry):
    gain: ArrayField | None = None
    bias: ArrayField | None = None
    epsilon: Annotated[Real, Field(ge=0)] = 1e-5


class ConcatEntry(LayerEntry):
    axis: Natural


class PadEntry(LayerEntry):
    before: OneOrMore[Natural]
    after: OneOrMore[Natural]
    value: Real = 0
