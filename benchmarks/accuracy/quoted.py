"""A run's report quotes the errors measured on its device. This module works them out."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from benchmarks.accuracy.score import Score, spread
from tilesim.analysis.confidence import Kind, MeasuredError
from tilesim.machine.load import load_machine

_ENOUGH = 5  # figures set aside, for their errors to be quoted alone


def _kind(score: Score) -> Kind:
    return "cpp" if score.figure.is_cpp else "python" if score.figure.limit == "compute" else "transfers"


def _error(kind: Kind, scores: Sequence[Score]) -> MeasuredError:
    aside = [score for score in scores if score.figure.is_set_aside]
    quoted = aside if len(aside) >= _ENOUGH else scores
    median, tail = (round(each / 100, 3) for each in spread(quoted))
    return MeasuredError(kind, len(quoted), quoted is aside, median, tail)


def quoted_errors(scores: Sequence[Score]) -> str:
    """Returns the text of the file that reports read. Figures that set a value, or have no percentage, stay out."""
    devices = {name: load_machine(name).measured_as for name in {score.figure.machine for score in scores}}
    groups: dict[str, dict[Kind, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        if score.group not in ("small", "bound") and not score.figure.sets:
            groups[str(devices[score.figure.machine])][_kind(score)].append(score)
    rows = {
        name: [asdict(_error(*each)) for each in sorted(kinds.items())]
        for name, kinds in sorted(groups.items())
    }
    return json.dumps({"format": 1, "devices": rows}, indent=1) + "\n"
