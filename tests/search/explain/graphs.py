"""Seeded random workloads of sketches: forks, joins, broadcasts, buffers, several rates and paced ports."""

from random import Random

FRAME = 256  # elements on every link in an iteration


def random_workload(seed):
    random = Random(seed)
    workload = {"iterations": 24, "inputs": {}, "buffers": {}, "kernels": {}, "outputs": {}, "links": []}

    def paced():
        return {"rate": f"{random.randint(100, 900)} MSa/s"} if random.random() < 0.3 else {}

    def link(source, targets):
        """From anything to kernels' ports or an output, at times by way of a memory tile."""
        if random.random() < 0.25:
            name = f"b{len(workload['buffers'])}"
            workload["buffers"][name] = {"dtype": "int32", "size": FRAME, "depth": random.randint(1, 2)}
            workload["links"].append({"from": source, "to": name})
            source = name
        depth = {"depth": random.choice([1, 2, 2, 3])} if "." in source + "".join(targets) else {}
        workload["links"].append({"from": source, "to": targets, **depth})

    readers = {}
    for n in range(random.randint(1, 2)):
        workload["inputs"][f"x{n}"] = {"dtype": "int32", "size": FRAME, **paced()}
        readers[f"x{n}"] = []
    for n in range(random.randint(2, 6)):
        name, firings = f"k{n}", random.choice([1, 1, 2, 4])
        block = {"dtype": "int32", "size": FRAME // firings}
        unread = [source for source, ports in readers.items() if not ports]
        sources = dict.fromkeys([random.choice(unread), *random.sample(list(readers), random.randint(0, 1))])
        outs = [f"o{port}" for port in range(random.randint(1, 2))]
        workload["kernels"][name] = {
            "in": {f"i{port}": dict(block) for port in range(len(sources))},
            "out": {port: dict(block) for port in outs},
            "cycles": random.randint(40, 1200) // firings,
        }
        for port, source in enumerate(sources):
            readers[source].append(f"{name}.i{port}")
        readers |= {f"{name}.{port}": [] for port in outs}
    for source, ports in readers.items():
        if not ports:
            ports.append(f"y{len(workload['outputs'])}")
            workload["outputs"][ports[0]] = paced()
        link(source, ports)
    return workload


def chain(*cycles, depth=2, size=64, **source):
    """Sketches `k0`, `k1`, ... in a row between the input `x` and the output `y`."""
    block = {"dtype": "int32", "size": size}
    names = [f"k{n}" for n in range(len(cycles))]
    senders, receivers = ["x", *(f"{k}.o" for k in names)], [*(f"{k}.i" for k in names), "y"]
    return {
        "iterations": 12,
        "inputs": {"x": {**block, **source}},
        "kernels": {
            name: {"in": {"i": dict(block)}, "out": {"o": dict(block)}, "cycles": cost}
            for name, cost in zip(names, cycles, strict=True)
        },
        "outputs": {"y": {}},
        "links": [{"from": a, "to": b, "depth": depth} for a, b in zip(senders, receivers, strict=True)],
    }


def shared_core():
    """Two sketches of 300 and 100 cycles, on one core."""
    workload = chain(300, 100)
    for kernel in workload["kernels"].values():
        kernel["at"] = [10, 3]
    return workload
