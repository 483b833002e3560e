"""Reads a text file however an editor saved it."""

import codecs
from pathlib import Path

from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid

# UTF-32 first: its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def read_text(path: Path, limit: int, named_at: Location | None = None) -> str:
    """The file's text, with plain newlines. `named_at` is the line that asked for the file."""
    where = named_at or Location(str(path))
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            raw = file.read(limit + 1) if size <= limit else b""
    except (OSError, ValueError) as error:
        raise unreadable(path, error, where) from None
    if max(size, len(raw)) > limit:
        message = f"{path} is larger than the limit of {limit:,} bytes for this kind of file"
        raise Invalid(Diagnostic("limit", message, where, max(size, len(raw)), limit, "bytes"))
    return _decode(raw, path).replace("\r\n", "\n").replace("\r", "\n")


def unreadable(path: Path, error: Exception, where: Location | None) -> Invalid:
    return invalid("file", f"cannot read {path}: {getattr(error, 'strerror', None) or error}", where)


def _decode(raw: bytes, path: Path) -> str:
    encoding = _encoding(raw)
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError:
        if encoding == "utf-8" and b"\0" not in raw:
            # Legacy Windows text: outside comments, these files hold only ASCII.
            return raw.decode("cp1252", errors="replace")
        raise invalid("file", "this is not a text file; save it as UTF-8", Location(str(path))) from None


def _encoding(raw: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if raw.startswith(mark):
            return encoding
    if len(raw) > 1 and (raw[0] == 0) != (raw[1] == 0):
        return "utf-16-be" if raw[0] == 0 else "utf-16-le"
    return "utf-8"
