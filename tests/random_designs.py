"""Seeded random workloads: broadcasts, fractional port rates, uneven blocks, shared buffers and depths of 1 to 3."""

from random import Random

import yaml

from tilesim.search.candidate import prepare

WORDS = 48
BLOCKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 48)
PORTS = (
    {},
    {"bits": 64, "clock": "500 MHz"},  # 1.25 cycles a word
    {"bits": 32, "clock": "500 MHz"},  # 2.5
    {"bits": 32, "clock": "750 MHz"},  # 5/3
    {"rate": "312.5 MSa/s"},  # 4
)


def random_workload(seed):
    """A workload that passes its input through unchanged to every output, and the machine values to set."""
    random = Random(seed)
    workload = {
        "iterations": random.randint(4, 6),
        "inputs": {"x": {"dtype": "int32", "size": WORDS, "data": "ramp", **random.choice(PORTS)}},
        "buffers": {},
        "kernels": {},
        "outputs": {},
        "links": [],
    }
    _grow(workload, "x", random, levels=random.randint(1, 3))
    # FIFOs too shallow for the closed form, in one design of five.
    shallow = {"machine.stream.hop_beats": 1, "machine.stream.local_beats": random.randint(1, 3)}
    return workload, shallow | {"machine.interface.plio.crossing_words": 0} if seed % 5 == 4 else {}


def random_design(seed, folder):
    workload, settings = random_workload(seed)
    path = folder / f"random{seed}.yaml"
    path.write_text(yaml.safe_dump(workload))
    return prepare("aie", path, settings).design


def _grow(workload, source, random, levels):
    """Sends `source` to one to three branches at once."""
    targets = []
    for _ in range(random.choice([1, 1, 2, 3]) if levels else 1):
        kind = random.choice([_kernel, _kernel, _buffer, _split]) if levels else _output
        target, onward = kind(workload, random)
        targets.append(target)
        if onward:
            _grow(workload, onward, random, levels - 1)
    link = {"from": source, "to": targets}
    if any("." in name for name in (source, *targets)):
        link["depth"] = [random.randint(1, 3), random.randint(1, 3)]
    workload["links"].append(link)


def _add(workload, section, entry):
    name = f"{section[0]}{len(workload[section])}"
    workload[section][name] = entry
    return name


def _output(workload, random):
    return _add(workload, "outputs", {**random.choice(PORTS), "expect": "ramp"}), None


def _kernel(workload, random, words=WORDS):
    size = random.choice([block for block in BLOCKS if words % block == 0])
    entry = {"use": "copy", "with": {"dtype": "int32", "size": size}, "cycles": random.randint(1, 5 * size)}
    name = _add(workload, "kernels", entry)
    return f"{name}.in", f"{name}.out"


def _buffer(workload, random, sizes=BLOCKS):
    name = _add(
        workload, "buffers", {"dtype": "int32", "size": random.choice(sizes), "depth": random.randint(1, 3)}
    )
    return name, name


def _split(workload, random):
    """One buffer read in parts by several kernels, which write a second."""
    ways, size = random.choice([2, 3]), random.choice([12, 24, 48])
    (first, _), (second, _) = _buffer(workload, random, [size]), _buffer(workload, random, [size])
    for way in range(ways):
        part = {"offset": way, "sizes": [size // ways], "strides": [ways]}
        inlet, outlet = _kernel(workload, random, size // ways)
        workload["links"] += [
            {"from": first, "to": inlet, "read": part},
            {"from": outlet, "to": second, "write": part},
        ]
    return first, second
