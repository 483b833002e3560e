"""The simulator asks any device's cost model the same things. A fixed model answers before the run."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Protocol

from tilesim.kernel.schedule.cost import Cost
from tilesim.spec.frozen import frozen


class CostModel(Protocol):
    @property
    def peak_macs(self) -> int: ...

    @property
    def conflicts(self) -> Mapping[tuple[str, str], int]: ...

    def cost(self, layout: Mapping[str, range], region: int, counts: Sequence[int] | None = None) -> Cost: ...


@frozen(eq=False)
class FixedCost:
    """This serves a kernel whose operands never move, and whose time doesn't depend on its data."""

    call: Cost
    peak_macs: int
    conflicts: Mapping[tuple[str, str], int] = field(default_factory=dict)

    def cost(self, layout: Mapping[str, range], region: int, counts: Sequence[int] | None = None) -> Cost:
        return self.call
