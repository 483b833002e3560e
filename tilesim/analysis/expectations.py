"""Holds a run to what its workload expects: outputs' values, and bounds on the report's figures."""

from collections.abc import Iterator, Mapping
from operator import gt, lt
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tilesim.analysis.outputs import Arrays
from tilesim.analysis.provenance import path_to
from tilesim.design.tables import Design, Expectation, HostArray
from tilesim.formats.arrays import Series
from tilesim.formats.spool import pieces
from tilesim.graph.model import Graph, Output
from tilesim.spec.diagnostics import Diagnostic, invalid, suggest
from tilesim.spec.frozen import frozen


@frozen
class Outcome:
    name: str
    status: Literal["passed", "failed", "skipped"]
    value: float | None = None  # for an output, its largest error
    min: float | None = None
    max: float | None = None


Verdict = tuple[Outcome, Diagnostic | None]
Expected = Mapping[str, Series]  # by the output's name


def read_expected(design: Design) -> Expected:
    """Reads the expected arrays, so that a bad file is reported before the run and not after it."""
    return {
        row.name: row.port.expect.iterations(row.dtype, row.size) for row in design.outputs if row.port.expect
    }


class Comparison(NamedTuple):
    """An output's elements lie in a row beside those that were expected."""

    row: HostArray
    got: NDArray[Any]
    wanted: NDArray[Any]

    @classmethod
    def of(cls, row: HostArray, values: NDArray[Any], expected: Series, first: int = 0) -> Self:
        """`values` are the iterations from number `first` on."""
        wanted = expected.take(first * row.size, row.size * len(values))
        return cls(row, values.reshape(wanted.shape), wanted)

    @property
    def errors(self) -> NDArray[np.float64]:
        got, wanted = self.got, self.wanted
        with np.errstate(invalid="ignore"):
            same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
            distances = np.where(same, 0, np.abs(got.astype(np.float64) - wanted))
        errors: NDArray[np.float64] = distances.reshape(len(got), -1).max(axis=1)
        return errors

    @property
    def wrong(self) -> NDArray[np.intp]:
        return np.flatnonzero(~(self.errors <= self.row.port.tolerance))


def check_outputs(
    expected: Expected, arrays: Arrays, design: Design, graph: Graph | None
) -> Iterator[Verdict]:
    """With a graph, a wrong element is followed back to where it began."""
    for name, series in expected.items():
        row, key = design.arrays[name], f"outputs.{name}"
        if name not in arrays:
            yield Outcome(key, "skipped", max=row.port.tolerance), None
            continue
        wrong, worst, example = 0, 0.0, None
        for first, values in pieces(arrays[name]):
            compared = Comparison.of(row, values, series, first)
            wrong, worst = (
                wrong + len(places := compared.wrong),
                float(np.max(compared.errors, initial=worst)),
            )
            if example is None and len(places):
                at = int(places[0])
                example = first * row.size + at, compared.got[at].tolist(), compared.wanted[at].tolist()
        outcome = Outcome(key, "failed" if wrong else "passed", worst, max=row.port.tolerance)
        if example is None:
            yield outcome, None
            continue
        (iteration, index), got, wanted = divmod(example[0], row.size), *example[1:]
        place = [int(n) for n in np.unravel_index(index, row.shape)]
        message = (
            f"`{name}` differs from its `expect` in {wrong:,} of {len(arrays[name]) * row.size:,} elements. "
            f"The first is {place} of iteration {iteration:,}: {got}, not {wanted}"
        )
        if graph and isinstance(output := graph.nodes.get(name), Output):
            hops = path_to(output, iteration, index, row.size + row.port.pad, graph)
            message += ". It came by" + "".join(f"\n  {hop}" for hop in hops)
        assert row.port.expect
        yield outcome, Diagnostic("expect", message, row.port.expect.location, row.port.tolerance, worst)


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
