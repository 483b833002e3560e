"""An image is a copy of some structs in one block of 64-bit words, which native code can work on.

A struct is its tag and then its fields, a word each. A list is a header of three words. A word that refers to
either holds its address, and 0 refers to nothing.
"""

import ctypes
from array import array
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, get_origin

import numpy as np

from tilesim.native.primitives import WORD, address_of
from tilesim.native.structs import Change, Struct, Words, fields, is_struct, item_of, per_class

S = TypeVar("S", bound=Struct)

LENGTH, CAPACITY, ITEMS = range(3)  # The last holds the address of the first item.

_HEADER = 3  # words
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
    tag: int
    size: int  # words
    read: Callable[[Struct], tuple[Any, ...]]  # gives the class, and then each field
    pointers: list[tuple[int, "_Placer"]]  # the offset of each field that is no integer, and what places it
    changing: list[tuple[str, int]]  # the name and offset of each integer that changes
    totals: list[int]  # the offsets of those that keep growing


_Placer = Callable[["Image", Any], int]  # It puts a thing into an image, and returns its place.


@per_class
def _layout(cls: type) -> _Layout:
    pointers, changing = [], []
    for place, (name, kind, change) in enumerate(fields(cls).values(), 1):
        if placer := _placer(kind, change is not None):
            pointers.append((place, placer))
        elif change:
            changing.append((name, place))
    totals = [place for name, place in changing if fields(cls)[name].change == Change.TOTAL]
    read = attrgetter("__class__", *fields(cls)) if fields(cls) else lambda struct: (cls,)
    return _Layout(tag(cls), 1 + len(fields(cls)), read, pointers, changing, totals)


def _placer(kind: Any, changes: bool) -> _Placer | None:
    """Returns None for an integer."""
    if is_struct(kind):
        return Image._place_struct
    if kind is Words:
        return Image._place_words
    if get_origin(kind) is Callable:
        return Image._place_routine
    if not item_of(kind):
        return None
    if place_item := _placer(item_of(kind), changes):
        return partial(Image._place_list, place_item=place_item)
    return Image._place_changing_integers if changes else Image._place_integers


class Image:
    """Making an image raises OverflowError if a number doesn't fit."""

    def __init__(self, root: Struct) -> None:
        self._draft: list[Any] = []  # the words, until they are all known
        self._pointers: list[int] = []  # the words that hold a place, until the block has an address
        self._places: dict[int, int] = {}  # of each struct, by its `id`
        self._structs: dict[int, Struct] = {}  # by place
        self._unwritten: list[Struct] = []
        self._changing: list[tuple[dict[str, int], int, list[tuple[str, int]]]] = []  # as in a layout
        self._lists: list[tuple[int, list[int]]] = []  # that change
        self._moved: dict[int, array[int]] = {}  # the items of the lists that outgrew their room
        self._place_struct(root)
        while self._unwritten:
            self._write(self._unwritten.pop())
        self.words, self._draft = array("q", self._draft), []
        self._base = self.words.buffer_info()[0]
        view, pointers = np.asarray(self.words), np.array(self._pointers, np.intp)
        view[pointers] = view[pointers] * WORD + self._base
        self._totals = np.array(
            [at + n for at, struct in self._structs.items() for n in _layout(type(struct)).totals], np.intp
        )

    def address(self, struct: Struct) -> int:
        return self._base + self._places[id(struct)] * WORD

    def struct(self, address: int) -> Struct:
        return self._structs[(address - self._base) // WORD]

    def every(self, cls: type[S]) -> list[S]:
        return [struct for struct in self._structs.values() if isinstance(struct, cls)]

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
                items[:] = words[at + _HEADER : at + _HEADER + words[at]]

    def grow(self, address: int) -> None:
        """Doubles the room of the list whose header is there."""
        at, words = (address - self._base) // WORD, self.words
        items = array("q", bytes(2 * words[at + CAPACITY] * WORD))
        ctypes.memmove(items.buffer_info()[0], words[at + ITEMS], words[at + LENGTH] * WORD)
        self._moved[at] = items
        words[at + CAPACITY], words[at + ITEMS] = len(items), items.buffer_info()[0]

    def _write(self, struct: Struct) -> None:
        layout, at, draft = _layout(type(struct)), self._places[id(struct)], self._draft
        draft[at : at + layout.size] = layout.read(struct)
        draft[at] = layout.tag
        for place, placer in layout.pointers:
            self._refer(at + place, placer)
        if layout.changing:
            self._changing.append((vars(struct), at, layout.changing))

    def _refer(self, at: int, placer: _Placer) -> None:
        """Swaps the thing that stands at that place of the draft for the word that refers to it."""
        thing = self._draft[at]
        self._draft[at] = 0 if thing is None else placer(self, thing)
        if thing is not None and placer is not Image._place_routine:
            self._pointers.append(at)

    def _place_struct(self, struct: Struct) -> int:
        if (at := self._places.get(id(struct))) is None:
            at = self._places[id(struct)] = len(self._draft)
            self._structs[at] = struct
            self._unwritten.append(struct)
            self._draft += [0] * _layout(type(struct)).size
        return at

    def _place_routine(self, routine: Any) -> int:
        """A routine lies outside the image, so this returns its address."""
        return ctypes.cast(routine, ctypes.c_void_p).value or 0

    def _place_words(self, words: Words) -> int:
        self._draft += len(words), len(words), address_of(words)
        return len(self._draft) - _HEADER

    def _place_integers(self, items: list[Any], spare: int = 0) -> int:
        at = len(self._draft)
        self._pointers.append(at + ITEMS)
        self._draft += len(items), len(items) + spare, at + _HEADER, *items, *[0] * spare
        return at

    def _place_changing_integers(self, items: list[int]) -> int:
        at = self._place_integers(items, _SPARE)
        self._lists.append((at, items))
        return at

    def _place_list(self, items: list[Any], place_item: _Placer) -> int:
        at = self._place_integers(items)
        for place in range(at + _HEADER, at + _HEADER + len(items)):
            self._refer(place, place_item)
        return at
