"""Holds a run to what its workload expects: outputs' values, and bounds on the report's figures."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import gt, lt
from typing import Any, Literal

import numpy as np

from tilesim.analysis.outputs import Arrays
from tilesim.analysis.provenance import path_to
from tilesim.design.tables import Design, Expectation
from tilesim.formats.arrays import Series
from tilesim.graph.model import Graph, Output
from tilesim.spec.diagnostics import Diagnostic, invalid, suggest


@dataclass(frozen=True)
class Outcome:
    name: str
    status: Literal["passed", "failed", "skipped"]
    value: float | None = None  # for an output, its largest error
    min: float | None = None
    max: float | None = None


Verdict = tuple[Outcome, Diagnostic | None]
Expected = Mapping[Output, Series]


def read_expected(graph: Graph, design: Design) -> Expected:
    """Reads the expected arrays, so that a bad file is reported before the run and not after it."""
    rows = {output: design.arrays[output.name] for output in graph.every(Output)}
    return {o: o.expect.iterations(row.dtype, row.size) for o, row in rows.items() if o.expect}


def check_outputs(expected: Expected, arrays: Arrays, graph: Graph, design: Design) -> Iterator[Verdict]:
    for output, series in expected.items():
        name, shape = f"outputs.{output.name}", design.arrays[output.name].shape
        if output.name not in arrays:
            yield Outcome(name, "skipped", max=output.tolerance), None
            continue
        size = design.arrays[output.name].size
        wanted = series.take(0, size * graph.iterations)
        got = arrays[output.name].reshape(wanted.shape)
        with np.errstate(invalid="ignore"):
            same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
            errors = (
                np.where(same, 0, np.abs(got.astype(np.float64) - wanted)).reshape(len(got), -1).max(axis=1)
            )
        wrong = np.flatnonzero(~(errors <= output.tolerance))
        worst = float(errors.max())
        outcome = Outcome(name, "failed" if len(wrong) else "passed", worst, max=output.tolerance)
        if not len(wrong):
            yield outcome, None
            continue
        first = int(wrong[0])
        iteration, index = divmod(first, size)
        place = [int(n) for n in np.unravel_index(index, shape)]
        message = (
            f"`{output.name}` differs from its `expect` in {len(wrong):,} of {len(got):,} elements. The first is "
            f"{place} of iteration {iteration:,}: {got[first].tolist()}, not {wanted[first].tolist()}. It came by"
        )
        message += "".join(
            f"\n  {hop}" for hop in path_to(output, iteration, index, size + output.pad, graph)
        )
        assert output.expect
        yield outcome, Diagnostic("expect", message, output.expect.location, output.tolerance, worst)


def check_bounds(expectation: Expectation, report: Mapping[str, Any], finished: bool) -> Verdict:
    path, least, most, where = expectation
    value = _lookup(report, path.replace(" ", ""), expectation)
    if value is None or not finished:
        return Outcome(path, "skipped", None, least, most), None
    for bound, breaks, word in (least, lt, "below its `min`"), (most, gt, "above its `max`"):
        if bound is not None and breaks(value, bound):
            message = f"`{path}` is {value:,.10g}, {word} of {bound:,.10g}"
            return Outcome(path, "failed", value, least, most), Diagnostic(
                "expect", message, where, bound, value
            )
    return Outcome(path, "passed", value, least, most), None


def _lookup(table: Any, path: str, expectation: Expectation) -> float | None:
    """Names may hold dots, as `conv.in` does, so the longest key that fits is taken."""
    while path and isinstance(table, Mapping):
        keys = [key for key in table if path == key or path.startswith(f"{key}.")]
        if not keys:
            hint = suggest(path.partition(".")[0], table)
            raise invalid(
                "unknown-name", f"the report has no `{expectation.path}`{hint}", expectation.location
            )
        key = max(keys, key=len)
        table, path = table[key], path[len(key) + 1 :]
    if path or not isinstance(table, int | float | None):
        raise invalid("value", f"`{expectation.path}` is not a number in the report", expectation.location)
    return table
