"""Reads the published figures, each with the workload that rebuilds its design."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml

from benchmarks.accuracy.split import SETS

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Figure:
    name: str
    published: float
    unit: str
    grade: Literal["high", "medium"]  # how fully the source describes the design; model-labelled
    limit: Literal["compute", "port"]  # what sets the published pace
    measure: str  # a function of measures.py
    of: str = ""  # the channel that it measures
    work: int = 0  # samples or operations, for a rate
    repeats: int = 1  # iterations in the published run, which may be more than are simulated
    simulated: float | None = None  # where the design is not in this repository, what it gave
    less: float = 0  # a part of the published value that the source doesn't describe
    bound: Literal["less_than", "greater_than"] | None = None
    sets: str = ""  # the machine value that was taken from this figure, which is then no test of it
    # The machine has these values from figures that are set aside, so the case replaces them.
    blind_to: tuple[str, ...] = ()
    machine: str = ""
    is_cpp: bool = False

    @property
    def collection(self) -> str:
        """Returns its set: one of those of split.py, or the first calibration set."""
        return next((name for name, families in SETS.items() if self.name.startswith(families)), "first")

    @property
    def is_set_aside(self) -> bool:
        designs = _set_aside().get(self.collection, ())
        return not self.sets and any(name in designs for name in (self.name, self.name.rpartition(".")[0]))


@cache
def _set_aside() -> dict[str, list[str]]:
    sets: dict[str, list[str]] = yaml.safe_load((HERE / "set_aside.yaml").read_text())
    return sets


@dataclass(frozen=True)
class Case:
    name: str
    machine: str
    workload: Path | str  # a file or a bundled name; empty if its figures are recorded
    figures: list[Figure]
    settings: dict[str, Any] = field(default_factory=dict)


def all_cases() -> Iterator[Case]:
    for path in sorted((HERE / "cases").glob("*.yaml")):
        for short, entry in yaml.safe_load(path.read_text())["cases"].items():
            name, workload = f"{path.stem}.{short}", entry.get("workload", "")
            blind = entry.get("blind", {})
            common = {"limit": entry["limit"], "machine": entry["machine"], "is_cpp": "recorded" in entry}
            common["blind_to"] = tuple(blind)
            settings = entry.get("set", {}) | {f"machine.{key}": value for key, value in blind.items()}
            named = {
                f"{name}.{key}": {"measure": key, **each} for key, each in entry.get("figures", {}).items()
            }
            named = named or {name: {"measure": "", **entry["figure"]}}
            figures = [Figure(key, **common | each) for key, each in named.items()]
            source = HERE / "workloads" / workload if workload.endswith(".yaml") else workload
            yield Case(name, entry["machine"], source, figures, settings)
