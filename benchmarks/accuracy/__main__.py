"""Sets the simulator beside published timings.

python -m benchmarks.accuracy [NAME ...]   the table, or its cases whose names contain a NAME
python -m benchmarks.accuracy --check      exits 1 if a figure differs from the baseline
python -m benchmarks.accuracy --renew      accepts today's figures, in the baseline, docs/accuracy.md and reports
"""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping, Sequence

from benchmarks.accuracy import page
from benchmarks.accuracy.cases import HERE, all_cases
from benchmarks.accuracy.quoted import quoted_errors
from benchmarks.accuracy.score import Score, later_sets, scores_of, summary, table
from tilesim.analysis.confidence import ERRORS

BASELINE = HERE.parent / "baseline" / "accuracy.json"

Record = Mapping[str, Mapping[str, object]]


def record(scores: Sequence[Score]) -> Record:
    return {score.figure.name: {"simulated": score.simulated, "error": score.verdict} for score in scores}


def differences(old: Record, new: Record) -> Iterator[str]:
    def shown(entry: Mapping[str, object] | None) -> str:
        return f"{entry['simulated']} ({entry['error']})" if entry else "absent"

    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield f"{name} was {shown(old.get(name))}, and is {shown(new.get(name))}"


def _renew(scores: Sequence[Score]) -> None:
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in record(scores).items())
    BASELINE.write_text(f'{{"format": 1, "figures": {{\n{lines}\n}}}}\n')
    ERRORS.write_text(quoted_errors(scores))
    page.renew(scores)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("names", nargs="*", default=[], metavar="NAME")
    choice.add_argument("--check", action="store_true")
    choice.add_argument("--renew", action="store_true")
    options = parser.parse_args()
    cases = [case for case in all_cases() if any(name in case.name for name in options.names or [""])]
    if not cases:
        parser.error("no case has such a name")
    scores = [score for case in cases for score in scores_of(case)]
    if options.renew:
        _renew(scores)
    if not options.check:
        print(table(scores), later_sets(scores), summary(scores), sep="\n\n")
        return 0
    changes = list(differences(json.loads(BASELINE.read_text())["figures"], record(scores)))
    print(
        later_sets(scores),
        summary(scores),
        *changes,
        f"{len(scores)} figures, {len(changes)} changed",
        sep="\n",
    )
    if changes:
        print("If that is meant, `python -m benchmarks.accuracy --renew` renews the baseline.")
    return int(bool(changes))


if __name__ == "__main__":
    sys.exit(main())
