"""This module describes the bundled files, which `list` shows and `init` copies."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from tilesim.spec import document


def summary(path: Path) -> str:
    """Returns the first sentence of the comment that a file opens with."""
    comment = takewhile(lambda line: line.startswith(("# ", "// ")), path.read_text("utf-8").splitlines())
    return first_sentence(" ".join(line.partition(" ")[2] for line in comment))


def first_sentence(text: str) -> str:
    return re.split(r"(?<=\.) ", " ".join(text.split()))[0]


def machine_of(workload: Path) -> str:
    named = re.search(r"^(?:#|//) Machines: (\S+)", workload.read_text("utf-8"), re.MULTILINE)
    return named[1] if named else "aie"


def companions(workload: Path) -> list[Path]:
    """Returns the files that a workload names. One in a folder brings the folder, which has its data's credit.

    An example in another language is all the files of its folder.
    """
    if workload.suffix != ".yaml":
        return [path for path in sorted(workload.parent.iterdir()) if path.is_file()]
    names = {text.partition(":")[0].partition("/")[0] for text in _scalars(document.load(workload))}
    named = [path for path in sorted(workload.parent.iterdir()) if path.name in names]
    return [
        file
        for path in named
        for file in (sorted(path.iterdir()) if path.is_dir() else [path])
        if file.is_file()
    ]


def _scalars(node: document.Node) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    else:
        for child in node.values() if isinstance(node, dict) else node:
            yield from _scalars(child)
