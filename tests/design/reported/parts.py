"""Parts of the designs that public bug reports describe."""

SHIM, MEMORY, CORE = [2, 0], [2, 1], [2, 3]
FOREVER = "forever"

KERNELS = '''
from tilesim.dsl import int32
from tilesim.dsl import kernel


@kernel
def number(k, size: int):
    """Fills block n with n, from 1."""
    out, calls = k.output("out", int32, size), k.state("calls", int32, 1)
    now = calls.load(0, 1) + 1
    calls.store(0, now, aligned=False)
    for i in k.loop(0, size):
        out.store(i, now, aligned=False)


@kernel
def sum3(k, size: int):
    a, b, c = (k.input(name, int32, size) for name in "abc")
    out = k.output("out", int32, size)
    for i in k.loop(0, size, 16):
        out.store(i, a.load(i, 16) + b.load(i, 16) + c.load(i, 16))
'''


def merged(*parts):
    workload = {}
    for part in parts:
        for key, value in part.items():
            old = workload.get(key)
            workload[key] = value if old is None else old + value if isinstance(old, list) else old | value
    return workload


def fifo(name, at, size, depth=2, dtype="int32"):
    """Copies `name[i]`, with their pair of locks."""
    return {
        "memories": {name: {"for": {"i": depth}, "at": at, "dtype": dtype, "size": size}},
        "locks": {f"{name}_free": {"at": at, "initial": depth}, f"{name}_full": {"at": at}},
    }


def ring(name, at, direction, depth=2, number=None, **access):
    """The channel `name_in` or `name_out`, going round a FIFO's copies for ever."""
    takes, gives = ("free", "full") if direction == "s2mm" else ("full", "free")
    descriptor = {
        "for": {"i": depth},
        "acquire": f"{name}_{takes}",
        "memory": f"{name}[i]",
        "release": f"{name}_{gives}",
    }
    channel = {
        "at": at,
        "direction": direction,
        "number": number,
        "descriptors": [descriptor | access],
        "repeat": FOREVER,
    }
    return {"channels": {f"{name}_{'in' if direction == 's2mm' else 'out'}": channel}}


def port(size, dtype="int32", **more):
    return {"dtype": dtype, "size": size, **more}


def step(inputs, outputs, work):
    """One turn of a core: a block of each FIFO."""
    return [
        {"acquire": [f"{name}_full" for name in inputs] + [f"{name}_free" for name in outputs]},
        work,
        {"release": [f"{name}_free" for name in inputs] + [f"{name}_full" for name in outputs]},
    ]


def delivered(result, block):
    return sum(output["elements"] for output in result.report["outputs"].values()) // block
