"""Structs reach raw memory through these functions. The compiler has an opcode for each."""

import ctypes
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.native.structs import Words

Bytes = NDArray[np.uint8]

WORD = 8  # bytes in one of the host's 64-bit integers

_at = ctypes.c_int64.from_address


def peek(address: int) -> int:
    return _at(address).value


def poke(address: int, value: int) -> None:
    _at(address).value = value


def poke_byte(address: int, value: int) -> None:
    ctypes.c_uint8.from_address(address).value = value


def memmove(target: int, source: int, nbytes: int) -> None:
    ctypes.memmove(target, source, nbytes)


def wrapped(value: int) -> int:
    """Returns the value as a signed 64-bit register would hold it."""
    return (value + 2**63) % 2**64 - 2**63


def words(values: Iterable[int]) -> Words:
    return np.array([*values], np.int64).data


def zero_words(count: int) -> Words:
    return np.zeros(count, np.int64).data


def address_of(buffer: Words | NDArray[Any]) -> int:
    """The caller must keep the buffer alive."""
    return int(np.asarray(buffer).ctypes.data)
