"""Reads the published figures, each with the workload that rebuilds its design."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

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
    less: float = 0  # a part of the published value that the source doesn't describe
    bound: Literal["less_than", "greater_than"] | None = None
    sets: str = ""  # the machine value that was taken from this figure, which is then no test of it


@dataclass(frozen=True)
class Case:
    name: str
    machine: str
    workload: Path | str  # a file, or a bundled name
    figures: list[Figure]
    settings: dict[str, Any] = field(default_factory=dict)


def all_cases() -> Iterator[Case]:
    for path in sorted((HERE / "cases").glob("*.yaml")):
        for short, entry in yaml.safe_load(path.read_text())["cases"].items():
            name, workload = f"{path.stem}.{short}", entry["workload"]
            figures = [
                Figure(f"{name}.{metric}", **{"measure": metric, "limit": entry["limit"], **figure})
                for metric, figure in entry["figures"].items()
            ]
            source = HERE / "workloads" / workload if workload.endswith(".yaml") else workload
            yield Case(name, entry["machine"], source, figures, entry.get("set", {}))
