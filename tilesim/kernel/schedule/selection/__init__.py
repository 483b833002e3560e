"""This package chooses the instructions for each operation, and fuses those that the core does in one."""

from tilesim.kernel.schedule.selection.conversions import Conversions
from tilesim.kernel.schedule.selection.emitter import CLEARS, joined
from tilesim.kernel.schedule.selection.ports import Ports
from tilesim.kernel.schedule.selection.products import Products

__all__ = ["CLEARS", "Selector", "joined"]


class Selector(Products, Conversions, Ports):
    """A Selector has the methods of every family of operations."""
