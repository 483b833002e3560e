"""These functions set millions of numbers among fixed texts, in native code, for the files of a trace."""

from collections.abc import Sequence

import numpy as np

from tilesim.native.primitives import address_of, memmove, poke_byte
from tilesim.native.structs import Integers

MOST_DIGITS = 19  # of a 64-bit integer
_ZERO = ord("0")
_ADDRESS, _LENGTH = range(2)


class Texts:
    """`table` tells native code where each text is, for as long as this lives."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._bytes = np.frombuffer(b"".join(texts), np.uint8)
        self.lengths = np.array([len(text) for text in texts], np.int64)
        addresses = address_of(self._bytes) + np.cumsum(self.lengths) - self.lengths
        self.table = np.column_stack([addresses, self.lengths])


def put_text(at: int, table: Integers, number: int) -> int:
    """Writes one of the texts at an address, and returns the address after it."""
    length = int(table[number, _LENGTH])
    memmove(at, int(table[number, _ADDRESS]), length)
    return at + length


def put_decimal(at: int, number: int) -> int:
    """Writes a number that isn't negative at an address, and returns the address after it."""
    if number >= 10:
        at = put_decimal(at, number // 10)
    poke_byte(at, _ZERO + number % 10)
    return at + 1
