"""From a kernel's IR to its values: generated Python, which numba compiles over LLVM vectors."""

from tilesim.kernel.vector.compiled import Compiled, CoreState, Frame, Resumable, load

__all__ = ["Compiled", "CoreState", "Frame", "Resumable", "load"]
