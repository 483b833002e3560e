"""A diagnostic tells a user about their design, and an exception may carry it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import ClassVar, Literal

from tilesim.spec.frozen import frozen

MOST_MISTAKES = 50  # malformed parts of a file to report; past that it is likely the wrong file


@frozen
class Location:
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@frozen
class Diagnostic:
    """A diagnostic is one finding. `code` is stable; `needed` and `available` are in `unit`, with memory in bytes."""

    code: str
    message: str
    location: Location | None = None
    needed: float | None = None
    available: float | None = None
    unit: str | None = None
    severity: Literal["error", "warning", "note"] = "error"

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        return f"{place}{self.severity}: {self.message} [{self.code}]"


class Rejected(Exception):
    """The design cannot run. `status` is the report's word for why."""

    status: ClassVar[str]

    def __init__(self, *diagnostics: Diagnostic) -> None:
        self.diagnostics = tuple(dict.fromkeys(diagnostics))
        super().__init__(*self.diagnostics)  # pickle rebuilds an exception from these

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class Invalid(Rejected):
    """A file or option is malformed, missing or past a size limit."""

    status = "invalid"


class Refused(Rejected):
    """The design is well-formed, but it doesn't fit the machine or its rates don't balance."""

    status = "refused"


def invalid(code: str, message: str, location: Location | None = None) -> Invalid:
    return Invalid(Diagnostic(code, message, location))


class Faults:
    """Diagnostics are gathered here, so that one pass reports every fault."""

    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._malformed = 0

    def add(self, diagnostic: Diagnostic) -> None:
        """The diagnostic is a reason to refuse the design or, below error severity, a remark on it."""
        self.diagnostics.append(diagnostic)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """A rejection that the block raises is recorded, and the work carries on after it."""
        try:
            yield
        except Rejected as rejection:
            self.diagnostics += rejection.diagnostics
            self._malformed += isinstance(rejection, Invalid)
            if self._malformed >= MOST_MISTAKES:
                raise Invalid(*self.diagnostics) from None

    @property
    def failed(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)

    def raise_if_failed(self) -> None:
        if self.failed:
            raise (Invalid if self._malformed else Refused)(*self.diagnostics)


def nearest(word: str, choices: Iterable[str]) -> str | None:
    lowered = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), lowered, n=1)
    return lowered[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """This ends a message about an unknown name, with the likely fix or else what there is."""
    names = list(choices)
    if match := nearest(word, names):
        return f"; did you mean `{match}`?"
    return f"; choose from {listing(names, most=16)}" if names else ""


def listing(names: Iterable[str], most: int = 6) -> str:
    quoted = [f"`{name}`" for name in dict.fromkeys(names)]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
