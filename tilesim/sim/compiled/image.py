"""A copy of the model's objects in one block of 64-bit words, which native code can work on.

A struct is its fields, a word each. A list is its length, its capacity and its items. A word that refers
to either holds the distance to it, in words; 0 refers to nothing.
"""

import ctypes
from array import array
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

LENGTH, CAPACITY, ITEMS = range(3)


@dataclass(frozen=True, eq=False)
class List:
    item: "Kind"
    changes: bool = False


class Link(NamedTuple):
    """A field that refers to a struct or a list."""

    kind: "Struct | List"
    get: Callable[[Any], Any] | None = None  # if it isn't the attribute of that name
    room: Callable[[Any], int] | None = None  # for the integers that may be added to each list under it
    changes: bool = False  # whether it comes to refer to another


@dataclass(frozen=True, eq=False)
class Struct:
    """What native code sees of an object. `state` and `fixed` are its integers that change and that don't."""

    name: str
    state: str = ""
    fixed: str = ""
    links: Mapping[str, Link] = field(default_factory=dict)
    methods: tuple[Callable[..., Any], ...] = ()  # of the model, which are compiled as they are

    @cached_property
    def changing(self) -> list[str]:
        return self.state.split()

    @cached_property
    def integers(self) -> list[str]:
        return self.changing + self.fixed.split()

    @cached_property
    def fields(self) -> list[str]:
        return [*self.integers, *self.links]

    @cached_property
    def read(self) -> Callable[[Any], tuple[int, ...]]:
        names = self.integers
        return attrgetter(*names) if len(names) > 1 else lambda thing: tuple(getattr(thing, n) for n in names)


Kind = Struct | List | None  # None is an integer


class Image:
    """Raises OverflowError if a number doesn't fit."""

    def __init__(self, root: object, kind: Struct) -> None:
        self.words = array("q")
        self._places: dict[int, int] = {}  # by `id`
        self._things: dict[int, Any] = {}  # by place
        self._structs: list[tuple[int, Any, list[str]]] = []  # all that can change, of each sort
        self._lists: list[tuple[int, Any]] = []
        self._links: list[tuple[int, Any, str]] = []
        self._root = self._add(root, kind, 0)

    def pointer(self) -> object:
        return ctypes.byref(ctypes.c_int64.from_buffer(self.words, self._root * self.words.itemsize))

    def place(self, thing: object, kind: Struct, name: str) -> int:
        return self._places[id(thing)] + kind.fields.index(name)

    def copy_back(self) -> None:
        words = self.words
        for at, thing, names in self._structs:
            vars(thing).update(zip(names, words[at : at + len(names)], strict=True))
        for at, items in self._lists:
            items.clear()
            items += words[at + ITEMS : at + ITEMS + words[at]]
        for at, thing, name in self._links:
            setattr(thing, name, self._things[at + words[at]])

    def _add(self, thing: Any, kind: Struct | List, room: int) -> int:
        if (at := self._places.get(id(thing))) is None:
            at = self._list(thing, kind, room) if isinstance(kind, List) else self._struct(thing, kind, room)
            self._places[id(thing)], self._things[at] = at, thing
        return at

    def _struct(self, thing: Any, kind: Struct, inherited: int) -> int:
        words = self.words
        at = len(words)
        words.extend(kind.read(thing))
        place = len(words)
        words.extend([0] * len(kind.links))
        if kind.changing:
            self._structs.append((at, thing, kind.changing))
        for name, (linked, get, room, changes) in kind.links.items():
            if (other := get(thing) if get else getattr(thing, name)) is not None:
                words[place] = self._add(other, linked, room(thing) if room else inherited) - place
            if changes:
                self._links.append((place, thing, name))
            place += 1
        return at

    def _list(self, items: Any, kind: List, room: int) -> int:
        words, length = self.words, len(items)
        at = len(words)
        if kind.item is None:
            words.extend((length, length + room, *items))
            words.frombytes(bytes(room * words.itemsize))
        else:
            words.extend((length, length, *[0] * length))
            for place, item in enumerate(items, at + ITEMS):
                words[place] = self._add(item, kind.item, room) - place
        if kind.changes:
            self._lists.append((at, items))
        return at
