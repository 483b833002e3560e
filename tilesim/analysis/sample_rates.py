"""Whether a design keeps up with its paced inputs. A simulated source waits, but a converter would not."""

from collections.abc import Iterator

from tilesim.graph.model import Graph, Input
from tilesim.spec.diagnostics import Diagnostic
from tilesim.spec.names import family

_SLACK = 0.01  # a period is measured over few iterations


def missed_rates(graph: Graph, frames_per_second: float) -> Iterator[Diagnostic]:
    """One warning for all the copies of an input."""
    paced = [port for port in graph.every(Input) if port.via == "plio" and port not in graph.rates.once]
    late = [port for port in paced if port.size * frames_per_second < (port.rate or 0) * (1 - _SLACK)]
    for name, port in {family(port.name): port for port in late}.items():
        given, taken = float(port.rate or 0), port.size * frames_per_second
        message = (
            f"`{name}` gives {given / 1e6:.4g} MSa/s, but the design takes only {taken / 1e6:.4g} MSa/s: "
            f"{1 - taken / given:.0%} short"
        )
        yield Diagnostic("rate", message, port.location, given, taken, "elements a second", "warning")
