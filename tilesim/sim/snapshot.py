"""A snapshot holds the state of a run, and tells whether the run has come round to it again.

A record that nothing used in the period stays as it is. In any other, each field must have changed as its
annotation says. The run then does the same again, lap after lap, until a count runs out or a sleeper wakes.
"""

from collections.abc import Sequence
from typing import Any

from tilesim.native.structs import Change, Field, fields, item_of, per_class, reachable
from tilesim.sim.state import NEVER, Period, Record


def changing_records(root: Record) -> list[Record]:
    records = [each for each in reachable(root) if isinstance(each, Record)]
    return [record for record in records if _compared(type(record)) or _has_fingerprint(record)]


@per_class
def _compared(cls: type) -> list[Field]:
    return [field for field in fields(cls).values() if field.change not in (None, Change.OTHER)]


@per_class
def _copier(cls: type) -> list[tuple[str, bool]]:
    return [(field.name, item_of(field.kind) is not None) for field in _compared(cls)]


def _has_fingerprint(record: Record) -> bool:
    return type(record).fingerprint is not Record.fingerprint


def _values(record: Record) -> list[Any]:
    own = vars(record)
    return [own[name][:] if is_list else own[name] for name, is_list in _copier(type(record))]


class Snapshot:
    def __init__(self, parts: Sequence[Record], now: int) -> None:
        self.cycle = now
        self._values = {record: _values(record) for record in parts}
        self._fingerprints = {record: record.fingerprint(now) for record in parts if _has_fingerprint(record)}

    def before(self, record: Record) -> Any:
        """Returns a stand-in for the record, which has its compared fields as they were."""
        before = object.__new__(type(record))
        vars(before).update(zip((f.name for f in _compared(type(record))), self._values[record], strict=True))
        return before

    def laps(self, record: Record, period: Period) -> int:
        """Returns how many more periods the record's fields allow."""
        for field, old, new in zip(
            _compared(type(record)), self._values[record], _values(record), strict=True
        ):
            if old != new and not _repeats(field.change, old, new, period.cycles):
                return 0
        return record.laps(self.before(record), period) if type(record).laps is not Record.laps else NEVER

    def used(self, record: Record) -> bool:
        """A record that has only a fingerprint counts as used."""
        return self._values[record] != _values(record) or not self._values[record]

    def fingerprints_match(self, now: int) -> bool:
        return all(
            not self.used(each) or each.fingerprint(now) == old for each, old in self._fingerprints.items()
        )

    def skip(self, laps: int, period: Period) -> None:
        """Gives every record the state that it will have after so many more periods."""
        for record in filter(self.used, self._values):
            record.skip(self.before(record), laps, period)
            own = vars(record)
            for (name, is_list), old in zip(_copier(type(record)), self._values[record], strict=True):
                if is_list:
                    own[name][:] = [b + laps * (b - a) for a, b in zip(old, own[name], strict=True)]
                else:
                    own[name] += laps * (own[name] - old)


def _repeats(change: Change | None, old: Any, new: Any, cycles: int) -> bool:
    """Returns whether a field that changed did so as it would in a run that repeats itself."""
    if change == Change.CYCLE:
        return bool([each + cycles for each in old] == new if isinstance(old, list) else old + cycles == new)
    return change == Change.TOTAL
