"""`@frozen` makes a dataclass whose fields are never assigned to. mypy holds the source to that.

`dataclass(frozen=True)` compiles six methods for each class, which came to a fifth of a short run. This compiles
only `__init__`, and the other methods are shared.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def frozen(cls: type[T], /) -> type[T]: ...
@overload
def frozen(*, eq: bool = True, kw_only: bool = False) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: Any = None, /, *, eq: bool = True, kw_only: bool = False) -> Any:
    """Instances are equal if their fields are. Without `eq`, each is equal only to itself."""
    if cls is None:
        return partial(frozen, eq=eq, kw_only=kw_only)
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` works one out
    dataclass(cls, eq=False, repr=False, kw_only=kw_only)
    for name, method in ({"__repr__": _describe} | (_comparisons(cls) if eq else {})).items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


def _comparisons(cls: Any) -> dict[str, Callable[..., Any]]:
    names = [each.name for each in fields(cls) if each.compare]

    def values(self: object) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in names)

    key: Callable[[object], object] = attrgetter(*names) if len(names) > 1 else values

    def equal(self: object, other: object) -> Any:
        return key(self) == key(other) if type(self) is type(other) else NotImplemented

    return {"__eq__": equal, "__hash__": lambda self: hash(key(self))}


def _describe(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
