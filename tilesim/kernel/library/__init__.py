"""The library's kernels are written in the public kernel language. docs/kernel-library.md describes each kernel.

Every public `@kernel` in a module of this package is in `LIBRARY`, under its function's name.
"""

import pkgutil
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from tilesim.dsl import Kernel


@cache
def _modules() -> list[str]:
    """A package within this one holds the kernels of another kind of device."""
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg]


@cache
def _kernels_of(module: str) -> dict[str, Kernel]:
    members = vars(import_module(f"{__name__}.{module}")).items()
    return {name: each for name, each in members if isinstance(each, Kernel) and not name.startswith("_")}


class _Library(Mapping[str, Kernel]):
    """The library imports modules only until it finds the kernel, and those with a like name first."""

    def __getitem__(self, name: str) -> Kernel:
        for module in sorted(_modules(), key=lambda module: module[:3] != name[:3]):
            if name in _kernels_of(module):
                return _kernels_of(module)[name]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({name for module in _modules() for name in _kernels_of(module)}))

    def __len__(self) -> int:
        return sum(1 for _ in self)


LIBRARY: Mapping[str, Kernel] = _Library()
