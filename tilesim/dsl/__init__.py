"""In the kernel language, one Python text gives a kernel's values and its cycles.

    @kernel
    def scale(k: Builder, size: int, factor: int) -> None:
        x, y = k.input("in", int16, size), k.output("out", int16, size)
        for i in k.loop(0, size, 32):
            y.store(i, mul(x.load(i, 32), factor).narrow(int16))

The names below are public; the modules behind them are not. docs/kernel-language.md is the manual.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tilesim.dsl.builder import Array, Builder
from tilesim.dsl.multiplier import mac, mac_pre_added, mmul, mul, sliding_mac
from tilesim.dsl.ports import Buffer, Stream
from tilesim.dsl.trace import Kernel, kernel
from tilesim.dsl.value import Index, Value, Variable, concat, exp, maximum, minimum, select, sqrt
from tilesim.kernel.elements import (
    Rounding,
    Saturation,
    acc32,
    acc64,
    accfloat,
    cacc64,
    caccfloat,
    int4,
    uint4,
)
from tilesim.machine.core import Accuracy
from tilesim.machine.dtypes import (
    DType,
    bfloat16,
    cfloat,
    cint16,
    cint32,
    float32,
    int8,
    int16,
    int32,
    uint8,
    uint16,
    uint32,
)

if TYPE_CHECKING:
    from tilesim.dsl.slice import (
        elementwise_product_accumulate,
        outer_product_accumulate,
        rescale_clamp,
        scalar_product_accumulate,
    )
    from tilesim.dsl.tensor import Tensor

__all__ = [
    "Accuracy",
    "Array",
    "Buffer",
    "Builder",
    "DType",
    "Index",
    "Kernel",
    "Rounding",
    "Saturation",
    "Stream",
    "Tensor",
    "Value",
    "Variable",
    "acc32",
    "acc64",
    "accfloat",
    "bfloat16",
    "cacc64",
    "caccfloat",
    "cfloat",
    "cint16",
    "cint32",
    "concat",
    "elementwise_product_accumulate",
    "exp",
    "float32",
    "int4",
    "int8",
    "int16",
    "int32",
    "kernel",
    "mac",
    "mac_pre_added",
    "maximum",
    "minimum",
    "mmul",
    "mul",
    "outer_product_accumulate",
    "rescale_clamp",
    "scalar_product_accumulate",
    "select",
    "sliding_mac",
    "sqrt",
    "uint4",
    "uint8",
    "uint16",
    "uint32",
]


def __getattr__(name: str) -> Any:
    # On first use, as few kernels for an array need them.
    if name in __all__:
        return getattr(import_module(f"{__name__}.{'tensor' if name == 'Tensor' else 'slice'}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
