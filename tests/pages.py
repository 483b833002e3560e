"""Reads the manual's code blocks, and acts out what they show."""

import io
import os
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from tests.helpers import ROOT
from tilesim.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"# ([\w-]+\.(?:yaml|py))\n")
_FIGURE = re.compile(r"<?-?\d[\d,]*(\.\d+)?%?|(?<!\S)-(?!\S)")


class Command(NamedTuple):
    text: str
    shown: dict[int, str]  # its output on the page, by line number; `...` stands for what is left out


def prose(page):
    return _BLOCK.sub("", page.read_text())


def blocks(page):
    """Each block's language, text and first line."""
    text = page.read_text()
    return [(block[1], block[2], text.count("\n", 0, block.start(2)) + 1) for block in _BLOCK.finditer(text)]


def commands(page):
    """A block that opens with a comment such as `# ring.yaml` is saved under that name on the way."""
    for language, text, first in blocks(page):
        if language == "console":
            yield from _session(text, first)
        elif name := _FILE_NAME.match(text):
            Path(name[1]).write_text(text)


def _session(text, first):
    session = []
    for number, line in enumerate(text.splitlines(), first):
        if line.startswith("$ "):
            session.append(Command(line[2:], {}))
        elif session[-1].text.endswith("\\"):
            session[-1] = Command(session[-1].text[:-1] + line, {})
        elif line.strip() not in ("", "..."):
            session[-1].shown[number] = line
    return session


def execute(command):
    """The exit code, and the lines that a terminal would show."""
    program, *words = shlex.split(command.text, comments=True)
    if program == "cd":
        os.chdir(*words)
        return 0, []
    assert program == "tilesim" and not {"|", ">", "&&"} & set(words), "put this in a ```sh block"
    with redirect_stdout(screen := io.StringIO()), redirect_stderr(screen):
        try:
            code = main(words)
        except SystemExit as stop:
            code = stop.code
    return code, screen.getvalue().splitlines()


def wording(line):
    return _FIGURE.sub("#", line).split()


def counterparts(command, printed):
    """For each line shown, the next printed one with the same words, whatever its figures; or None."""
    found, start = {}, 0
    for number, line in command.shown.items():
        alike = [n for n in range(start, len(printed)) if wording(printed[n]) == wording(line)]
        best = min(alike, key=lambda n: printed[n] != line, default=None)
        found[number], start = (None, start) if best is None else (printed[best], best + 1)
    return found
