"""The vector units turn a kernel's IR into its values, through Python that numba compiles over LLVM vectors."""

from tilesim.kernel.vector.compiled import Compiled, CoreState, Frame, Resumable, load

__all__ = ["Compiled", "CoreState", "Frame", "Resumable", "load"]
