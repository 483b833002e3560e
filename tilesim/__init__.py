"""A cycle-level simulator of VLIW SIMD tile arrays.

`run`, `check`, `sweep`, what they return, and `tilesim.dsl` are public. Everything else is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tilesim.api import Result, check, run
    from tilesim.search.sweep.api import Sweep, sweep

__all__ = ["Result", "Sweep", "check", "run", "sweep"]


def __getattr__(name: str) -> Any:
    # On first use, so that `tilesim --help` needn't load NumPy.
    if name in __all__:
        return getattr(
            import_module("tilesim.search.sweep.api" if name.lower() == "sweep" else "tilesim.api"), name
        )
    if name == "dsl":
        return import_module("tilesim.dsl")
    raise AttributeError(f"module 'tilesim' has no attribute {name!r}")
