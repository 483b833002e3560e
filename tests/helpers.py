"""What the tests of whole workloads share."""

from pathlib import Path
from textwrap import dedent

import numpy as np
import yaml

import tilesim

ROOT = Path(__file__).parents[1]
WORKLOADS = ROOT / "workloads"


def write(folder, workload, name="workload.yaml"):
    """A workload given as YAML text or as a dict."""
    path = folder / name
    path.write_text(
        dedent(workload).lstrip("\n")
        if isinstance(workload, str)
        else yaml.safe_dump(workload, sort_keys=False)
    )
    return path


def run(folder, workload, machine="aie", **options):
    return tilesim.run(machine, write(folder, workload), **options)


def check(folder, workload, machine="aie", **options):
    return tilesim.check(machine, write(folder, workload), **options)


def succeeded(result):
    assert result.status == "ok", str(result)
    assert_cycles_add_up(result.report)
    return result


def assert_cycles_add_up(report):
    for name, row in [
        *report["kernels"].items(),
        *report["channels"].items(),
        *report.get("ports", {}).items(),
    ]:
        parts = [row["busy"], row["idle"], *row["stalls"].values()]
        assert min(parts) >= 0 and sum(parts) == report["cycles"], name


def found(result, code):
    """The diagnostics with that code, of which there must be some."""
    matches = [diagnostic for diagnostic in result.report["diagnostics"] if diagnostic["code"] == code]
    assert matches, f"no [{code}] in:\n{result}"
    return matches


def without_notes(report):
    """Without what it says of how it was run."""
    kept = [each for each in report["diagnostics"] if each["code"] not in ("engine", "fast-forward")]
    return report | {"diagnostics": kept, "engine": None}


def errors(result):
    return [
        diagnostic["code"] for diagnostic in result.report["diagnostics"] if diagnostic["severity"] == "error"
    ]


def splitmix(seed, count):
    """The documented generator, written out on Python's integers."""
    mask, numbers = 2**64 - 1, []
    for _ in range(count):
        seed = z = (seed + 0x9E3779B97F4A7C15) & mask
        z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & mask
        z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & mask
        numbers.append(z ^ (z >> 31))
    return numbers


def random_integers(seed, low, high, *shape):
    return np.array([low + z % (high - low + 1) for z in splitmix(seed, int(np.prod(shape)))]).reshape(shape)


def random_bfloat16(seed, low, high, *shape):
    reals = np.array([low + (high - low) * (z >> 11) / 2**53 for z in splitmix(seed, int(np.prod(shape)))])
    return bfloat16(reals).reshape(shape)


def bfloat16(values):
    """Rounded to nearest even, as float64."""
    import ml_dtypes

    return np.asarray(values, np.float32).astype(ml_dtypes.bfloat16).astype(np.float64)
