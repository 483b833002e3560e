"""This module finds the machines and workloads that ship with tilesim."""

from os import PathLike
from pathlib import Path
from typing import Literal

from tilesim.spec.diagnostics import Location, invalid, suggest
from tilesim.spec.paths import joined

Folder = Literal["configs", "workloads"]


def bundled(folder: Folder) -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel carries the folders inside the package; a checkout has them beside it.
    root = package / "bundled" if (package / "bundled").is_dir() else package.parent
    files = {path.stem: path for path in (root / folder).glob("*.yaml")}
    if folder == "workloads":  # one that has a folder of its own goes by the folder's name
        sources = "*/*.yaml", "*/*.mlir", "*/*.cpp"
        files |= {path.parent.name: path for name in sources for path in (root / folder).glob(name)}
    return dict(sorted(files.items()))


def locate(
    name: str | PathLike[str], folder: Folder, base: Path = Path(), named_at: Location | None = None
) -> Path:
    """The name is a path relative to `base`, or else the bare name of a bundled file."""
    path = joined(base, name)
    if not str(name).replace("-", "_").isidentifier() or len(str(name)) > 255 or path.is_file():
        return path
    files = bundled(folder)
    if str(name) not in files:
        kind = "machine" if folder == "configs" else "workload"
        message = f"`{name}` is neither a file nor a bundled {kind}{suggest(str(name), files)}"
        raise invalid("file", message, named_at)
    return files[str(name)]
