"""Holds every bundled workload's cycles, stalls and output hashes to a committed baseline.

    python benchmarks/regression.py           # exits 1 if anything differs
    python benchmarks/regression.py --renew   # accepts today's figures

A workload runs on `aie`, unless a comment line such as `# Machines: npu1 npu2` names others.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tilesim

HERE = Path(__file__).parent
WORKLOADS = HERE.parent / "workloads"
BASELINE = HERE / "baseline" / "workloads"  # a file a run, so that a change shows only what it touches


def cases() -> Iterator[tuple[str, str, Path]]:
    for path in sorted(WORKLOADS.rglob("*.yaml")):
        named = re.search(r"^# Machines: (.*)$", path.read_text(), re.MULTILINE)
        for machine in named[1].split() if named else ["aie"]:
            yield "-".join([*path.relative_to(WORKLOADS).with_suffix("").parts, machine]), machine, path


def figures(report: dict[str, Any]) -> dict[str, Any]:
    found = {key: report[key] for key in ("status", "cycles", "latency_cycles", "period_cycles")}
    for table in "kernels", "channels":
        rows = report[table].values()
        found[f"{table}.busy"] = sum(row["busy"] for row in rows)
        for reason in dict.fromkeys(reason for row in rows for reason in row["stalls"]):
            found[f"{table}.{reason}"] = sum(row["stalls"][reason] for row in rows)
    return found | {f"outputs.{name}": output["sha256"] for name, output in report["outputs"].items()}


def differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for case in sorted(old.keys() | new.keys()):
        before, after = old.get(case, {}), new.get(case, {})
        for key in dict.fromkeys([*before, *after]):
            if before.get(key) != after.get(key):
                yield f"{case}: {key} was {before.get(key)}, and is {after.get(key)}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--renew", action="store_true")
    parser.add_argument("--only", default="", metavar="TEXT", help="the runs with this in their name")
    options = parser.parse_args()
    renew, only = options.renew, options.only
    today = {
        name: figures(tilesim.run(machine, path).report) for name, machine, path in cases() if only in name
    }
    recorded = {
        path.stem: json.loads(path.read_text()) for path in BASELINE.glob("*.json") if only in path.stem
    }
    changes = list(differences(recorded, today))
    print("\n".join([*changes, f"{len(today)} runs, {len(changes)} figures changed"]))
    if renew:
        for name in recorded:
            (BASELINE / f"{name}.json").unlink()
        for name, found in today.items():
            (BASELINE / f"{name}.json").write_text(json.dumps(found, indent=1) + "\n")
    elif changes:
        print("If that is meant, `make baseline` renews the baseline.")
    return int(bool(changes) and not renew)


if __name__ == "__main__":
    sys.exit(main())
