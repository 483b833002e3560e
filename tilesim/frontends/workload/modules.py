"""A kernel's file may import the user's own modules. They are read afresh each time, so that an edit shows."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from threading import RLock
from types import CodeType, ModuleType

_PACKAGE = Path(__file__).parents[2]
_ONE_AT_A_TIME = RLock()  # the whole process shares its imports


@cache
def _installed() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    folders = [paths[kind] for kind in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    folders += [entry for entry in sys.path if entry and any(Path(entry).glob("*.dist-info"))]
    return tuple(f"{Path(folder)}{os.sep}" for folder in folders)


def is_installed(path: Path) -> bool:
    """Says whether a file belongs to Python, to an installed package or to tilesim's own code."""
    ours = path.suffix in (".py", ".pyc", "") and path.is_relative_to(_PACKAGE)
    return ours or str(path).startswith(_installed())


class Modules:
    """This holds the modules that the kernels of one folder import, apart from those of the process."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()

    @contextmanager
    def importable(self) -> Iterator[None]:
        """The user's code runs within this block. The process's own modules of the same names are set aside."""
        with _ONE_AT_A_TIME:
            invalidate_caches()
            hidden = {name: sys.modules.pop(name) for name in self._shadowed()}
            sys.modules.update(self._modules)
            sys.path.insert(0, self._folder)
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                sys.path.remove(self._folder)
                self._modules = {name: sys.modules.pop(name) for name in self._names if name in sys.modules}
                sys.modules.update(hidden)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Python calls this for each import."""
        spec = PathFinder.find_spec(name, path, target)
        if not spec or not _is_users(spec):
            return None
        if spec.origin:
            spec.loader = _SourceLoader(name, spec.origin)
        self._names.add(name)
        return spec

    def _shadowed(self) -> list[str]:
        loaded = {name: getattr(module, "__spec__", None) for name, module in list(sys.modules.items())}
        tops = {
            name
            for name, spec in loaded.items()
            if spec and "." not in name and name != "__main__" and _is_users(spec)
            if (own := PathFinder.find_spec(name, [self._folder])) and (own.origin or not spec.origin)
        }
        return [name for name in loaded if name.partition(".")[0] in tops]


def _is_users(spec: ModuleSpec) -> bool:
    """A compiled extension doesn't count, as a process can load it only once."""
    if spec.origin:
        return spec.origin.endswith(".py") and not is_installed(Path(spec.origin))
    return not all(is_installed(Path(folder)) for folder in spec.submodule_search_locations or ())


class _SourceLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """This ignores cached bytecode, which Python would trust after a quick edit of the same length."""
        return self.source_to_code(self.get_data(self.path), self.path)
