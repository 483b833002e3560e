"""The annealer is cooled in steps. Then it goes on cold, with rising prices, until nothing is overdrawn."""

from tilesim.mapping.annealing.annealer import Annealer, sweep
from tilesim.mapping.annealing.cells import WIRE
from tilesim.native.image import Image
from tilesim.native.routines import routine

_COLD = 0.4  # in wires, as all temperatures are
_STEPS, _COLD_STEPS = 128, 128
_KEPT = 0.2  # The range of a cell's moves is tuned so that this share of them is kept.


def cool(annealer: Annealer, hottest: float, moves: int) -> None:
    """Makes so many moves, or twice as many if that leaves something overdrawn. The same start has the same end."""
    image, native = Image(annealer), routine(sweep)
    reach = float(annealer.columns)
    for step in range(_STEPS + _COLD_STEPS):
        temperature = hottest * (_COLD / hottest) ** min(step / _STEPS, 1)
        arguments = moves // _STEPS, round(WIRE * temperature), round(reach)
        if not native(image.address(annealer), *arguments) and step >= _STEPS:
            break
        tried, kept = (image.words[image.index(annealer, name)] for name in ("tried", "kept"))
        reach = min(max(reach * (1 - _KEPT + kept / max(tried, 1)), 2), annealer.columns)
    image.copy_back()
