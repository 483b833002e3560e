"""A struct declares its fields once, by annotation, so that Python and native code can both run its methods.

A field is an integer, a struct, a list of either, `Words` or a `Routine`. An attribute with no annotation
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
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., int | None])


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
Integers = NDArray[np.int64]  # A function may take such an array, of one or two dimensions.
Routine = Callable[..., int]  # This is a native function, as ctypes gives it.


class Struct:
    is_base: ClassVar[bool] = True  # No field has such a class as its type, so its subclasses are unrelated.
    classes: ClassVar[dict[str, type["Struct"]]] = {}
    compiled: ClassVar[bool] = True  # If not, native code never meets it.

    def __init_subclass__(cls) -> None:
        Struct.classes[cls.__name__] = cls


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
    """Structs refer to each other in circles, so an annotation may name one that its module doesn't import."""
    names = Struct.classes | vars(sys.modules[thing.__module__])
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


def is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


def reachable(root: Struct) -> Iterator[Struct]:
    """Yields each struct that can be reached from `root`, once."""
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
    return [name for name, field in fields(cls).items() if is_struct(innermost(field.kind))]
