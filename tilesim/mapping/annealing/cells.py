"""The annealer works on these structs. Tiles are numbered along each row.

A cell is a kernel, a buffer or a port. Its items are its blocks, channels and stack, each of which lies on the
cell's tile or on a neighbour. A net joins some items: it runs along one row, its trunk, with a branch in each
column that it serves.
"""

from dataclasses import dataclass, field

from tilesim.native.structs import Other, Struct

NONE = -1
FIXED = -2  # the occupant of a core that is taken for good
NORTH, SOUTH, EAST, WEST = range(4)  # A tile's first resources are its wires.
AT_HOME, AWAY, SHARED = range(3)  # Where an item lies decides what it takes.
CORE = 0  # the kind of cell that has a tile to itself

WIRE = 1024  # the cost of one wire, in which all others are stated


@dataclass(eq=False)
class Supply(Struct):
    """A supply is one resource of one tile."""

    capacity: int
    price: Other  # of overdrawing it
    unit: int  # the excess that doubles that price
    rate: int  # the cost of each use
    crowding: int  # the cost of the load's square, so that a full wire costs more than an empty one
    load: Other = 0
    change: int = 0  # that the move in hand would make
    move: int = NONE  # the last to touch it

    def cost(self, load: int) -> int:
        cost = load * (self.rate + self.crowding * load)
        if load > self.capacity:
            cost += self.price + self.price * (load - self.capacity) // self.unit
        return cost


@dataclass(eq=False)
class Site(Struct):
    """A site is a tile."""

    column: int
    row: int
    trunk: int  # the nearest row with wires to the sides
    nearest: list[int]  # by kind of cell: the tile that can hold one
    reach: list[list[int]]  # by kind of cell: the tiles on which its items can lie, this one first
    onward: list[int]  # the tiles to which its cascade can go
    occupant: Other = NONE  # the first cell of the cascade on its core


@dataclass(eq=False)
class Demand(Struct):
    resource: int
    amount: int


@dataclass(eq=False)
class Net(Struct):
    pins: "list[Item]"  # the sender first
    trunk: Other  # a row; the two numbers after the last stand for the sender's and the first receiver's
    is_overdrawn: int = 0  # whether one of its wires was, when this sweep began
    move: int = NONE


@dataclass(eq=False)
class Item(Struct):
    cell: "Cell"
    demands: list[list[Demand]]  # by where it lies
    is_loose: int  # whether it may lie on any tile within reach
    option: Other = 0  # which of those tiles
    partner: "Item | None" = None  # the other end of a link whose blocks neighbouring cores share
    nets: list[Net] = field(default_factory=list)
    tile: Other = NONE  # This and `place` follow from the above.
    place: Other = AT_HOME
    move: int = NONE

    def is_jammed(self) -> bool:
        found = 0
        for net in self.nets:
            found |= net.is_overdrawn
        return found > 0


@dataclass(eq=False)
class Cell(Struct):
    kind: int
    tile: Other
    first: int  # the number of the first cell of its cascade, whose cells are consecutive
    length: int  # of that cascade, or 0 if it can't move
    items: list[Item] = field(default_factory=list)
    guide: int = NONE  # the column to which it is drawn while it is hot
    target: int = NONE  # where the move in hand sends it or, once it has gone, where it came from
