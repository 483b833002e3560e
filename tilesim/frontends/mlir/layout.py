"""Loads array.yaml, the map of the array's registers and banks."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml
from pydantic import BaseModel

from tilesim.frontends.mlir.model import Kind, Packet
from tilesim.machine.model import Tile


class Field(NamedTuple):
    word: int
    shift: int
    bits: int

    @property
    def mask(self) -> int:
        return ((1 << self.bits) - 1) << self.shift

    def of(self, word: int) -> int:
        return (word & self.mask) >> self.shift

    def holding(self, value: int) -> int:
        return (value << self.shift) & self.mask


class TileLayout(BaseModel):
    banks: int
    descriptors: int
    channels: int
    locks: int
    address_unit: int  # bytes
    windows: tuple[int, ...]
    first_descriptor: Field
    trace: tuple[tuple[int, int], ...]
    fields: dict[str, Field]


class Layout(BaseModel):
    column: Field
    row: Field
    offset: Field
    header: dict[str, Field]
    queue: dict[str, Field]
    controller: Field
    descriptor_step: int
    lock_step: int
    channel_step: int
    bursts: dict[str, tuple[int, ...]]
    compute: TileLayout
    memory: TileLayout
    interface: TileLayout

    def tile(self, kind: Kind) -> TileLayout:
        return {"compute": self.compute, "memory": self.memory, "interface": self.interface}[kind]

    def header_word(self, packet: Packet, sender: Tile) -> int:
        word = sum(
            self.header[key].holding(value) for key, value in (packet._asdict() | sender._asdict()).items()
        )
        return word | self.header["parity"].holding(1 + word.bit_count())


@cache
def layout() -> Layout:
    return Layout.model_validate(yaml.safe_load(Path(__file__).with_name("array.yaml").read_bytes()))
