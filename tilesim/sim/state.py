"""The state of a run is a graph of records, and each record declares its fields once, by annotation.

SimPy runs a record's methods as the Python that they are. The compiled engine lays out the annotated fields in
memory, and compiles the same methods. Fast-forward compares and advances the fields by how they change.
"""

from typing import NamedTuple, Self

from tilesim.native.structs import Struct

NEVER = 2**200  # No run reaches this cycle, or repeats so many times.
LONG_AGO = -(2**40)
NOBODY = -1  # It stands where the rank of an actor would.


class Period(NamedTuple):
    cycles: int
    now: int  # its end, after every actor has acted in that cycle


class Record(Struct):
    """A subclass overrides these methods only where its annotations don't tell fast-forward enough."""

    is_base = True

    def laps(self, before: Self, period: Period) -> int:
        """Returns how many more periods will be like the last, at whose start the fields were `before`."""
        return NEVER

    def fingerprint(self, now: int) -> object:
        """Returns all else that the record's future depends on, with times counted from `now`."""
        return None

    def fingerprint_cost(self) -> float:
        """Returns about how many events take as long as a fingerprint."""
        return 0

    def skip(self, before: Self, laps: int, period: Period) -> None:
        """Moves on what the fingerprint covers. The other fields are moved on afterwards."""


def laps_before_multiple(before: int, after: int, limit: int, circle: int = 0) -> int:
    """Limits the laps for a count that matters at each multiple of `limit`, and comes round after `circle`.

    Either the count goes round a whole number of times in a period, or the laps end before its next multiple.
    """
    if (after - before) % (circle or limit) == 0:
        return NEVER
    return (limit - 1 - after % limit) // (after - before) if before // limit == after // limit else 0
