"""The kernel library, written in the public kernel language. docs/kernel-library.md describes each kernel."""

from collections.abc import Mapping
from types import MappingProxyType

from tilesim.dsl import Kernel
from tilesim.kernels import convolution, dense, elementwise, fft, fir, matmul, pooling, softmax

_KERNELS = (
    elementwise.copy,
    elementwise.add,
    elementwise.multiply,
    elementwise.bias_relu6,
    convolution.conv2d,
    convolution.conv2d_binary,
    pooling.maxpool,
    dense.dense,
    softmax.softmax,
    softmax.bias_softmax,
    matmul.matmul,
    fft.fft,
    fir.fir,
)

LIBRARY: Mapping[str, Kernel] = MappingProxyType({each.name: each for each in _KERNELS})
