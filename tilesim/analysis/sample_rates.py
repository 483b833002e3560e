"""A design must keep up with its paced inputs: a simulated source waits, but a converter would not."""

from collections.abc import Iterator

from tilesim.design.tables import Design
from tilesim.spec.diagnostics import Diagnostic

_SLACK = 0.01  # a period is measured over few iterations


def missed_rates(design: Design, period: float) -> Iterator[Diagnostic]:
    """Gives one warning for all the copies of an input."""
    warnings = {}
    for array in design.arrays.values():
        if not (array.feed and array.port.via == "plio" and array.port.rate) or array.once:
            continue
        elements = max(array.shares.values(), default=0) * design.word / array.dtype.bytes  # on one stream
        name, given, taken = (
            design.family(array.name),
            float(array.port.rate),
            elements * float(design.clock) / period,
        )
        if taken < given * (1 - _SLACK):
            message = (
                f"`{name}` gives {given / 1e6:.4g} MSa/s, but the design takes only {taken / 1e6:.4g} MSa/s: "
                f"{1 - taken / given:.0%} short"
            )
            unit = "elements a second"
            warnings[name] = Diagnostic("rate", message, array.location, given, taken, unit, "warning")
    return iter(warnings.values())
