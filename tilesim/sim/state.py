"""The state of a run is a graph of records, and each record declares its fields once, by annotation.

SimPy runs a record's methods as the Python that they are. The compiled engine lays out the annotated fields in
memory, and compiles the same methods. Fast-forward compares and advances the fields by how they change.

A field is an integer, a record, a list of either, `Words` or a `Routine`. An attribute with no annotation
exists only in Python.
"""

import sys
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    Self,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)
from zlib import crc32

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., int | None])

NEVER = 2**200  # No run reaches this cycle, or repeats so many times.
LONG_AGO = -(2**40)
NOBODY = -1  # It stands where the rank of an actor would.


class Change(Enum):
    EXACT = auto()
    TOTAL = auto()
    CYCLE = auto()
    OTHER = auto()


# A plain `int` never changes. These do. The comments say what holds in a run that repeats itself.
Exact = Annotated[int, Change.EXACT]  # It is as it was a period ago.
Total = Annotated[int, Change.TOTAL]  # It gains the same amount in every period.
Cycle = Annotated[int, Change.CYCLE]  # It has moved on by a period, or else it is unchanged and has no say.
Other = Annotated[int, Change.OTHER]  # It has no say, or the record's `fingerprint` and `skip` see to it.

Words = memoryview  # These 64-bit integers are never copied, so Python and native code may both write them.
Routine = Callable[..., int]  # This is a native function, as ctypes gives it.


class Period(NamedTuple):
    cycles: int
    now: int  # its end, after every actor has acted in that cycle


class Record:
    """A subclass overrides these methods only where its annotations don't tell fast-forward enough."""

    classes: ClassVar[dict[str, type["Record"]]] = {}
    compiled: ClassVar[bool] = True  # If not, native code never meets it.

    def __init_subclass__(cls) -> None:
        Record.classes[cls.__name__] = cls

    def laps(self, before: Self, period: Period) -> int:
        """Returns how many more periods will be like the last, at whose start the fields were `before`."""
        return NEVER

    def fingerprint(self, now: int) -> object:
        """Returns all else that the record's future depends on, with times counted from `now`."""
        return None

    def fingerprint_cost(self) -> float:
        """Returns about how many events take as long as a fingerprint."""
        return 0

    def skip(self, before: Self, laps: int, period: Period) -> None:
        """Moves on what the fingerprint covers. The other fields are moved on afterwards."""


INTERPRETED: dict[int, Callable[..., int | None]] = {}


def interpreted(method: F) -> F:
    """Marks a method of integers that always runs in Python; native code calls back for it.

    It must not use a field that changes, as the compiled engine works on a copy of those.
    """
    INTERPRETED[number_of(method)] = method
    return method


def number_of(method: Callable[..., Any]) -> int:
    return crc32(method.__qualname__.encode())


def per_class(function: Callable[[type], T]) -> Callable[[type], T]:
    """Caches a function of a class. mypy doesn't take `cache` to accept one."""
    return cache(function)


class Field(NamedTuple):
    name: str
    kind: Any  # the annotation, without `| None`
    change: Change | None  # of its integers


def annotations(thing: Any) -> dict[str, Any]:
    """Records refer to each other in circles, so an annotation may name one that its module doesn't import."""
    names = Record.classes | vars(sys.modules[thing.__module__])
    hints = get_type_hints(thing, localns=names, include_extras=True)
    return {name: _present(hint) for name, hint in hints.items() if get_origin(hint) is not ClassVar}


def _present(hint: Any) -> Any:
    optional = get_origin(hint) in (Union, UnionType)
    return next(each for each in get_args(hint) if each is not NoneType) if optional else hint


@per_class
def fields(cls: type) -> dict[str, Field]:
    """A base class's fields come first."""
    found = {}
    for name, kind in annotations(cls).items():
        integer = innermost(kind)
        found[name] = Field(name, kind, get_args(integer)[1] if get_origin(integer) is Annotated else None)
    return found


def item_of(kind: Any) -> Any:
    """Returns the kind of a list's items, or None if it is no list."""
    return get_args(kind)[0] if get_origin(kind) is list else None


def innermost(kind: Any) -> Any:
    return innermost(item) if (item := item_of(kind)) else kind


def is_record(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Record)


def records(root: Record) -> Iterator[Record]:
    """Yields each record that can be reached from `root`, once."""
    seen: set[int] = set()
    waiting: list[Any] = [root]
    while waiting:
        if isinstance(thing := waiting.pop(), list):
            waiting += thing
        elif thing is not None and id(thing) not in seen:
            seen.add(id(thing))
            yield thing
            waiting += [getattr(thing, name) for name in _references(thing.__class__)]


@per_class
def _references(cls: type) -> list[str]:
    return [name for name, field in fields(cls).items() if is_record(innermost(field.kind))]


def laps_before_multiple(before: int, after: int, limit: int, circle: int = 0) -> int:
    """Limits the laps for a count that matters at each multiple of `limit`, and comes round after `circle`.

    Either the count goes round a whole number of times in a period, or the laps end before its next multiple.
    """
    if (after - before) % (circle or limit) == 0:
        return NEVER
    return (limit - 1 - after % limit) // (after - before) if before // limit == after // limit else 0
