"""Which files a point depends on, and whether they are still what they were."""

import hashlib
import os
import site
import stat
import sys
import sysconfig
from functools import cache
from pathlib import Path

from tilesim.kernel.vector.cache import folder as cache_folder
from tilesim.search.sweep.point import Digests

_PACKAGE = Path(__file__).parents[2]


def digest(path: str) -> str | None:
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):  # reading a pipe would empty it
            return None
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError):
        return None


@cache
def build() -> str:
    """A digest of tilesim's own source, which holds the library's kernels."""
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    return hashlib.sha256(b"\0".join(sources)).hexdigest()


class Disk:
    """The files as they are at one moment: each is read once, however many points ask."""

    def __init__(self) -> None:
        self._digest = cache(digest)

    def changed(self, files: Digests) -> list[str]:
        return [path for path, known in files.items() if self._digest(path) != known]


class Reads:
    """Notes every file of the user's that this process reads. Its hook stays for the life of the process.

    A kernel is Python, and may import or load anything, so asking the workload would miss some.
    """

    def __init__(self) -> None:
        self._files: Digests | None = None
        paths = sysconfig.get_paths()
        installed = [paths[kind] for kind in ("stdlib", "platstdlib", "purelib", "platlib")]
        installed += [*site.getsitepackages(), site.getusersitepackages(), "/proc", "/sys"]
        installed += [entry for entry in sys.path if any(Path(entry).glob("*.dist-info"))]
        self._installed = tuple(f"{Path(folder)}{os.sep}" for folder in installed)
        self._kernel_cache = cache_folder().absolute()
        sys.addaudithook(self._audit)

    def start(self) -> Digests:
        """The table that reads go to from now on."""
        self._files = {}
        return self._files

    def stop(self) -> None:
        self._files = None

    def is_users(self, path: Path) -> bool:
        if path.suffix == ".yaml":  # the bundled ones too
            return True
        if path.suffix in (".py", ".pyc") and path.is_relative_to(_PACKAGE):
            return False
        return not str(path).startswith(self._installed) and path.parent != self._kernel_cache

    def _audit(self, event: str, arguments: tuple[object, ...]) -> None:
        if event != "open" or (files := self._files) is None:
            return
        name, _, flags = arguments
        if not isinstance(name, str | bytes | os.PathLike) or not isinstance(flags, int):
            return
        path = Path(os.fsdecode(name)).absolute()
        if not self.is_users(path):
            return
        if path.parent.name == "__pycache__":
            # Python then reads the source. It would trust bytecode after a quick edit of the same length.
            raise FileNotFoundError(name)
        if not flags & os.O_WRONLY and str(path) not in files:
            files[str(path)] = None  # first, as taking the digest opens the file again
            files[str(path)] = digest(str(path))
