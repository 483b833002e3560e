"""This module writes an import's folder: all of it or none, and never over a person's work."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from hashlib import file_digest, sha256
from os.path import lexists
from pathlib import Path
from tempfile import TemporaryDirectory

from tilesim.spec.diagnostics import Location, invalid, listing

WORKLOAD = "workload.yaml"
RECORD = ".tilesim-import.json"  # the digest of each file as it was written

Files = Mapping[str, bytes]


def save(files: Files, folder: Path, given: Sequence[Path] = (), force: bool = False) -> None:
    """Files that an earlier import wrote, and this one doesn't need, are removed. The `given` files stay."""
    with _writing(folder):
        kept = {path.resolve() for path in given}
        digests = {name: sha256(data).hexdigest() for name, data in files.items()}
        ours = {
            name
            for name, digest in _recorded(folder).items()
            if _digest(folder / name) == digest and (folder / name).resolve() not in kept
        }
        theirs = [
            name for name in files if name not in ours and _digest(folder / name) not in (None, digests[name])
        ]
        if theirs and not force:
            message = (
                f"{listing(theirs[::-1])} would be replaced, and {'they are' if theirs[1:] else 'it is'} "
                "not as an import wrote; give another --out, or --force"
            )
            raise invalid("import-overwrite", message, Location(str(folder)))
        record = json.dumps({"format": 1, "sha256": digests}, indent=2).encode()
        _swap({RECORD: record, **files}, ours, folder)


@contextmanager
def _writing(place: object) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise invalid("write", f"cannot write {place}: {getattr(error, 'strerror', None) or error}") from None


def _fill(folder: Path, files: Files) -> None:
    for name, data in files.items():
        (folder / name).write_bytes(data)


def _digest(path: Path) -> str | None:
    """The digest is None if nothing is there."""
    if not path.is_file():
        return "" if lexists(path) else None
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _recorded(folder: Path) -> dict[str, object]:
    """Without a readable record, every file is taken for a person's."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if (folder / RECORD).is_file():
            digests, here = (
                json.loads((folder / RECORD).read_bytes())["sha256"],
                {p.name for p in folder.iterdir()},
            )
            return {name: digest for name, digest in digests.items() if name in here}
    return {}


def _swap(files: Files, stale: set[str], folder: Path) -> None:
    """Everything is written aside, and then renamed. A failure or an interrupt undoes the renames.

    The old workload leaves first and the new one comes last, so none is ever beside the wrong weights.
    """
    leaving = sorted(
        (name for name in {*files, *stale} if lexists(folder / name)), key=lambda n: n != WORKLOAD
    )
    if folders := [name for name in leaving if (folder / name).is_dir()]:
        raise ValueError(f"{listing(folders)} in it is a folder")
    with ExitStack() as created:
        for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
            missing.mkdir(exist_ok=True)
            created.callback(_remove_if_empty, missing)
        with TemporaryDirectory(prefix=".tilesim-", dir=folder) as aside, ExitStack() as undo:
            _fill(Path(aside), files)
            moves = [(folder / name, Path(aside, f"{name}~")) for name in leaving]
            moves += [
                (Path(aside, name), folder / name) for name in sorted(files, key=lambda n: n == WORKLOAD)
            ]
            for source, target in moves:
                undo.callback(_move_back, source, target)
                source.replace(target)
            undo.pop_all()
        created.pop_all()


def _move_back(source: Path, target: Path) -> None:
    if not lexists(source):
        target.replace(source)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
