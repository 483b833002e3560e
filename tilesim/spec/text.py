"""This module reads a text file however an editor saved it, and makes users' text safe to show."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid

# These are control characters, marks that reorder a line, and code points that XML and UTF-8 don't allow.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(line: str) -> str:
    """What a terminal or a parser would act on is written as an escape, such as `\\x1b`. So is a newline."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), line)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """Excel and older Windows editors save in code page 1252, and leave no mark that they did."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("tilesim.cp1252", _as_windows_text)


@contextmanager
def open_text(path: Path, limit: int, named_at: Location | None = None) -> Iterator[TextIO]:
    """The file is read with plain newlines. `named_at` is the line that asked for it."""
    where = named_at or Location(str(path))
    try:
        opened = path.open("rb")
    except (OSError, ValueError) as error:
        raise unreadable(path, error, where) from None
    with opened:
        try:
            # A pipe or a device has no size until it has been read.
            file = opened if path.is_file() else io.BytesIO(opened.read(limit + 1))
            if (size := file.seek(0, io.SEEK_END)) > limit:
                message = f"{path} is larger than the limit of {limit:,} bytes for this kind of file"
                raise Invalid(Diagnostic("limit", message, where, size, limit, "bytes"))
            file.seek(0)
            text = io.TextIOWrapper(file, json.detect_encoding(file.read(4)), "tilesim.cp1252")
            text.seek(0)
            if "\0" in text.read(io.DEFAULT_BUFFER_SIZE):
                raise invalid("file", "this is not a text file; save it as UTF-8", Location(str(path)))
            text.seek(0)
            yield text
        except OSError as error:
            raise unreadable(path, error, where) from None


def read_text(path: Path, limit: int, named_at: Location | None = None) -> str:
    with open_text(path, limit, named_at) as file:
        return file.read()


def unreadable(path: Path, error: Exception, where: Location | None) -> Invalid:
    return invalid("file", f"cannot read {path}: {getattr(error, 'strerror', None) or error}", where)
