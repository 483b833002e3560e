"""tilesim is a cycle-level simulator of VLIW SIMD tile arrays.

The names in `__all__`, and `tilesim.dsl`, are public. Everything else is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tilesim.api.explain import explain
    from tilesim.api.importing import import_model
    from tilesim.api.result import Result
    from tilesim.api.run import check, run
    from tilesim.api.sweep import Sweep, sweep
    from tilesim.api.tune import tune

__all__ = ["Result", "Sweep", "check", "explain", "import_model", "run", "sweep", "tune"]

_MODULES = {"Result": "result", "Sweep": "sweep", "check": "run", "import_model": "importing"}


def __getattr__(name: str) -> Any:
    # A name is imported on first use, so that `tilesim --help` needn't load NumPy.
    if name in __all__:
        return getattr(import_module(f"tilesim.api.{_MODULES.get(name, name)}"), name)
    if name == "dsl":
        return import_module("tilesim.dsl")
    raise AttributeError(f"module 'tilesim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "dsl"]
