"""From a kernel's IR to its values: generated Python, which numba compiles over LLVM vectors."""

from tilesim.kernel.vector.compiled import Compiled, Resumable, load

__all__ = ["Compiled", "Resumable", "load"]
