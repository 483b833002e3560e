"""An image is a copy of some structs in one block of 64-bit words, which native code can work on.

A struct is its tag and then its fields, a word each. A list is a header of three words. A word that refers to
either holds its address, and 0 refers to nothing.
"""

import ctypes
from array import array
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, get_origin

import numpy as np

from tilesim.native.primitives import WORD, address_of
from tilesim.native.structs import Change, Struct, Words, fields, is_struct, item_of, per_class

LENGTH, CAPACITY, ITEMS = range(3)  # The last holds the address of the first item.

_SPARE = 8  # items that a changing list can gain before it must move


def variants(cls: type) -> list[type[Struct]]:
    """Returns the classes that a struct of this class may turn out to be."""
    return [each for _, each in sorted(Struct.classes.items()) if issubclass(each, cls) and each.compiled]


@per_class
def tag(cls: type) -> int:
    """A tag tells a class from the others that a field of its first ancestor's type may hold."""
    ancestors = [each for each in cls.__mro__ if issubclass(each, Struct) and "is_base" not in vars(each)]
    return variants(ancestors[-1]).index(cls)


def offset(cls: type, name: str) -> int:
    return 1 + list(fields(cls)).index(name)


class _Layout(NamedTuple):
    read: Callable[[Struct], tuple[Any, ...]]
    pointers: list[
        tuple[int, Any, bool]
    ]  # the offset and kind of each field that is no integer, and if it changes
    changing: list[tuple[str, int]]  # the name and offset of each integer that does
    totals: list[int]  # the offsets of those that keep growing


@per_class
def _layout(cls: type) -> _Layout:
    pointers, changing = [], []
    for place, (name, kind, change) in enumerate(fields(cls).values(), 1):
        if is_struct(kind) or kind is Words or get_origin(kind) in (list, Callable):
            pointers.append((place, kind, change is not None))
        elif change:
            changing.append((name, place))
    totals = [place for name, place in changing if fields(cls)[name].change == Change.TOTAL]
    getter = attrgetter("__class__", *fields(cls))
    return _Layout(getter if fields(cls) else lambda struct: (cls,), pointers, changing, totals)


class Image:
    """Making an image raises OverflowError if a number doesn't fit."""

    def __init__(self, root: Struct) -> None:
        self.words = array("q")
        self._places: dict[int, int] = {}  # of each struct, by its `id`
        self._structs: dict[int, Struct] = {}  # by place
        self._unwritten: list[Struct] = []
        self._pointers = array(
            "q"
        )  # the places of the words that hold a place, until the block has an address
        self._lists: list[tuple[int, list[int]]] = []  # that change
        self._moved: dict[int, array[int]] = {}  # the items of the lists that outgrew their room
        self._place(root)
        while self._unwritten:
            self._write(self._unwritten.pop())
        self._base = self.words.buffer_info()[0]
        view, pointers = np.asarray(self.words), np.asarray(self._pointers)
        view[pointers] = view[pointers] * WORD + self._base
        self._changing = [
            (vars(r), at, c) for at, r in self._structs.items() if (c := _layout(type(r)).changing)
        ]
        self._totals = np.array(
            [at + n for at, r in self._structs.items() for n in _layout(type(r)).totals], np.intp
        )

    def address(self, struct: Struct) -> int:
        return self._base + self._places[id(struct)] * WORD

    def struct(self, address: int) -> Struct:
        return self._structs[(address - self._base) // WORD]

    def index(self, struct: Struct, name: str) -> int:
        """Returns where in `words` a field is."""
        return self._places[id(struct)] + offset(type(struct), name)

    def largest_total(self) -> int:
        return int(np.abs(np.asarray(self.words)[self._totals]).max(initial=0))

    def copy_back(self) -> None:
        words = self.words
        for own, at, changing in self._changing:
            for name, place in changing:
                own[name] = words[at + place]
        for at, items in self._lists:
            if at in self._moved:
                items[:] = self._moved[at][: words[at]]
            else:
                items[:] = words[at + ITEMS + 1 : at + ITEMS + 1 + words[at]]

    def grow(self, address: int) -> None:
        """Doubles the room of the list whose header is there."""
        at, words = (address - self._base) // WORD, self.words
        items = array("q", bytes(2 * words[at + CAPACITY] * WORD))
        ctypes.memmove(items.buffer_info()[0], words[at + ITEMS], words[at + LENGTH] * WORD)
        self._moved[at] = items
        words[at + CAPACITY], words[at + ITEMS] = len(items), items.buffer_info()[0]

    def _place(self, struct: Struct) -> int:
        if (at := self._places.get(id(struct))) is None:
            at = self._places[id(struct)] = len(self.words)
            self._structs[at] = struct
            self._unwritten.append(struct)
            self.words.frombytes(bytes((1 + len(fields(type(struct)))) * WORD))
        return at

    def _write(self, struct: Struct) -> None:
        layout, at = _layout(type(struct)), self._places[id(struct)]
        values = [*layout.read(struct)]
        values[0] = tag(type(struct))
        for place, kind, changes in layout.pointers:
            values[place] = self._pointer(at + place, values[place], kind, changes)
        self.words[at : at + len(values)] = array("q", values)

    def _pointer(self, at: int, thing: Any, kind: Any, changes: bool) -> int:
        """Returns the word at that place, which refers to the thing."""
        if thing is None:
            return 0
        if callable(thing):
            return ctypes.cast(thing, ctypes.c_void_p).value or 0
        self._pointers.append(at)
        if isinstance(thing, Struct):
            return self._place(thing)
        if isinstance(thing, Words):
            self.words.extend((len(thing), len(thing), address_of(thing)))
            return len(self.words) - ITEMS - 1
        return self._list(thing, item_of(kind), changes)

    def _list(self, items: list[Any], kind: Any, changes: bool) -> int:
        words, at = self.words, len(self.words)
        first, integers = at + ITEMS + 1, not (is_struct(kind) or item_of(kind))
        spare: Sequence[int] = [0] * _SPARE if integers and changes else ()
        self._pointers.append(at + ITEMS)
        words.extend(
            (len(items), len(items) + len(spare), first, *(items if integers else [0] * len(items)), *spare)
        )
        if spare:
            self._lists.append((at, items))
        for place, item in enumerate(() if integers else items, first):
            words[place] = self._pointer(place, item, kind, changes)
        return at
