"""Reads the manual's code blocks, and acts out what they show."""

import io
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import sysconfig
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

from tests.helpers import ROOT
from tilesim.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"# ([\w-]+\.(?:yaml|py))\n")
_EXCERPT = re.compile(r"# From (\S+)\n")
_DASK_PORT = ":8786"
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
    """Yields the commands of the `console` blocks, and runs the `sh` and `python` blocks on the way.

    A block that opens with a comment such as `# ring.yaml` is saved under that name. One that opens with
    `# From PATH` is a piece of that file, and is only compared with it.
    """
    names = {}
    for language, text, first in blocks(page):
        if name := _FILE_NAME.match(text):
            Path(name[1]).write_text(text)
        if language == "console":
            yield from _session(text, first)
        elif excerpt := _EXCERPT.match(text):
            whole = (ROOT / excerpt[1]).read_text()
            assert _unindented(text[excerpt.end() :]) in _unindented(whole), f"{page.name}:{first}"
        elif language == "python":
            exec(compile("\n" * (first - 1) + text, str(page), "exec"), names)
        elif language == "sh":
            _run_script(text)


def _unindented(text):
    return "\n".join(map(str.strip, text.splitlines()))


def _run_script(text):
    """pip finds what tilesim needs among this Python's packages. make only prints its steps, as it runs the tests."""
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": sysconfig.get_path("purelib") if "pip install" in text else str(ROOT),
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
        "MAKEFLAGS": "n",
    }
    assert "pip install" not in text or "-m venv" in text, "a test must not install into its own environment"
    with socket.create_server(("127.0.0.1", 0)) as free:
        text = text.replace(_DASK_PORT, f":{free.getsockname()[1]}")
    with subprocess.Popen(["bash", "-ec", text], env=environment, start_new_session=True) as shell:
        try:
            assert shell.wait() == 0, text
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # with whatever it left in the background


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
