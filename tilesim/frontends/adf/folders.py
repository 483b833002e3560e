"""A design's files are sought in a few folders. `main` works in a scratch folder from which it sees them all."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from tilesim.formats.files import replacing
from tilesim.frontends.source import Source
from tilesim.frontends.workload.nodes import OUTPUT_SUFFIXES
from tilesim.spec.diagnostics import Location, invalid, listing
from tilesim.spec.paths import joined

OUTPUTS = "aiesimulator_output"


def searched(source: Source) -> list[Path]:
    """Returns the graph's folder, the one above it, the working folder and those of `-I`."""
    own = source.path.parent
    above = own.parent if own.name not in ("", "..") else own / ".."
    return list(dict.fromkeys([own, above, Path(), *map(Path, source.include)]))


def find(name: str, source: Source, where: Location) -> Path:
    if paths := find_all(name, source):
        return paths[0]
    message = f"there is no `{name}` in {listing(map(str, searched(source)))}; -I adds a folder"
    raise invalid("file", message, where)


def find_all(name: str, source: Source) -> list[Path]:
    """Returns each different file that the name could mean, in the order of the search."""
    paths: dict[Path, Path] = {}
    for folder in searched(source):
        with suppress(OSError, ValueError):
            if (path := joined(folder, name.replace("\\", "/"))).is_file():
                paths.setdefault(path.resolve(), path)
    return list(paths.values())


def output_path(name: str) -> Path:
    """Returns where a PLIO's file goes, which is below the output folder whatever its name says."""
    parts = [
        part for part in PurePosixPath(name.replace("\\", "/")).parts if part.strip("/") not in ("", "..")
    ]
    path = Path(OUTPUTS, *parts or ["output"])
    return path if path.suffix.lower() in OUTPUT_SUFFIXES else path.with_name(f"{path.name}.txt")


def working_folder(scratch: Path, source: Source) -> Path:
    """Makes a folder in which both `data/x` and `../data/x` lead to the design's files.

    It holds links to them, but none to the results of an earlier simulation.
    """
    folder = scratch / "project" / "build"
    (folder / OUTPUTS).mkdir(parents=True)
    for entry in _entries(source):
        for link in folder / entry.name, folder.parent / entry.name:
            with suppress(FileExistsError):
                link.symlink_to(entry.absolute())
    return folder


def _entries(source: Source) -> Iterator[Path]:
    for folder in searched(source):
        with suppress(OSError):
            yield from [entry for entry in folder.iterdir() if entry.name != OUTPUTS]


def keep_new_files(folder: Path, out: Path) -> None:
    """Copies the files that `main` made in its working folder."""
    for path in folder.iterdir():
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file, replacing(out / path.name) as copy:
                shutil.copyfileobj(file, copy)
