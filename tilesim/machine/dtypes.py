"""An element type says how its values lie in memory and in NumPy arrays."""

from dataclasses import field
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from tilesim.spec.frozen import frozen
from tilesim.spec.schema import choose


@frozen
class DType:
    """In arrays, a complex number is a last axis of 2 and bfloat16 is float32."""

    name: str
    bits: int  # of a whole element, both parts of a complex one
    array: str  # the NumPy type of one part
    parts: int = 1
    # The bits that each part of an accumulator really has, on a core where its name doesn't say.
    precision: int | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return self.name

    @property
    def bytes(self) -> int:
        return self.bits // 8

    @property
    def is_float(self) -> bool:
        return self.array in ("float32", "float64")

    @property
    def is_complex(self) -> bool:
        return self.parts == 2

    def shaped(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """An array that holds `shape` elements has this shape."""
        return (*shape, 2) if self.is_complex else shape

    def pack(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        """`values` take these bytes in memory. bfloat16 rounds to nearest even."""
        flat = np.ascontiguousarray(values, self.array).reshape(-1)
        if self == bfloat16:
            bits = flat.view(np.uint32)
            rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
            flat = np.where(np.isnan(flat), (bits >> 16) | 0x40, rounded).astype(np.uint16)
        return flat.view(np.uint8)

    def unpack(self, memory: NDArray[np.uint8]) -> NDArray[Any]:
        """`memory` holds this row of elements."""
        if self == bfloat16:
            return (memory.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        return memory.view(self.array).reshape(self.shaped((-1,)))


int8 = DType("int8", 8, "int8")
uint8 = DType("uint8", 8, "uint8")
int16 = DType("int16", 16, "int16")
uint16 = DType("uint16", 16, "uint16")
int32 = DType("int32", 32, "int32")
uint32 = DType("uint32", 32, "uint32")
cint16 = DType("cint16", 32, "int16", parts=2)
cint32 = DType("cint32", 64, "int32", parts=2)
bfloat16 = DType("bfloat16", 16, "float32")
float32 = DType("float32", 32, "float32")
cfloat = DType("cfloat", 64, "float32", parts=2)

DTYPES = {
    dtype.name: dtype
    for dtype in (int8, uint8, int16, uint16, int32, uint32, cint16, cint32, bfloat16, float32, cfloat)
}
ALIASES = {"bf16": bfloat16, "float": float32, "fp32": float32, "cfloat32": cfloat, "complex64": cfloat}

# AMD's tools and NumPy have these types too. None is a misspelling of one of ours.
_UNMODELLED = {
    **{
        f"c{part}": f"hold its two parts as `{part}` in turn"
        for part in ("bfloat16", "int8", "uint16", "uint32")
    },
    **dict.fromkeys(("cint64", "complex128", "cfloat16"), "convert it to `cint32` or `cfloat` first"),
    **dict.fromkeys(("int2", "uint2", "bool"), "hold it in `uint8`"),
    **dict.fromkeys(("bfp16", "bfp16ebs8", "bfp16ebs16", "mx4", "mx6", "mx9"), "hold its blocks as `uint8`"),
    **dict.fromkeys(
        ("float16", "fp16", "half", "float8", "bfloat8", "fp8"), "convert it to `bfloat16` first"
    ),
    **dict.fromkeys(("float64", "double", "fp64"), "convert it to `float32` first"),
    **dict.fromkeys(("int4", "uint4"), "hold two in each `uint8`"),
    **dict.fromkeys(("int64", "uint64"), "hold each as two `uint32`"),
}
_REASONS = {name: f"tilesim has no buffers or ports of `{name}`; {way}" for name, way in _UNMODELLED.items()}

DTypeField = Annotated[DType, choose(DTYPES | ALIASES, "a type", _REASONS)]
