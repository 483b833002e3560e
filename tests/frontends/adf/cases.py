"""What the tests of design/graphs.cpp share."""

from pathlib import Path

import numpy as np

from tests.helpers import found, succeeded

GRAPHS = Path(__file__).parent / "design" / "graphs.cpp"
X = np.arange(1, 65)  # four iterations of the input


def lines_of(name):
    """The lines whose comment names the case."""
    comments = (line.partition("  // ")[2].split() for line in GRAPHS.read_text().split("\n"))
    return [number for number, names in enumerate(comments, 1) if name in names]


def y_of(result):
    return succeeded(result).outputs["y"].reshape(-1).tolist()


def printed(result):
    return found(result, "adf-printed")[0]["message"].removeprefix("`main` printed:").split()
