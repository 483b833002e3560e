"""Writes small MLIR-AIE designs for the tests, and runs them."""

import numpy as np

import tilesim
from tests.helpers import succeeded, write

TILES = """
%shim = aie.tile(0, 0)
%mem = aie.tile(0, 1)
%a = aie.tile(0, 2)
%b = aie.tile(0, 3)
"""
NUMBERS = "".join(
    f"%c{n} = arith.constant {n} : index\n%w{n} = arith.constant {n} : i32\n"
    for n in (0, 1, 2, 3, 4, 5, 8, 16)
)


def device(*parts, target="npu1_1col", tiles=TILES):
    return f"module {{\naie.device({target}) {{{tiles}{NUMBERS}" + "\n".join(parts) + "\n}\n}\n"


def fifo(name, source, targets, of="8xi32", depth="2 : i32", attributes="", after=""):
    attributes = f"{{{attributes}}} " if attributes else ""
    ends = f"{source}, {{{targets}}}, {depth}"
    return f"aie.objectfifo @{name}({ends}) {attributes}: !aie.objectfifo<memref<{of}>> {after}"


def link(inputs, outputs, offsets="[] []"):
    return f"aie.objectfifo.link [{inputs}] -> [{outputs}] ({offsets})"


def core(tile, *code, attributes=""):
    return f"aie.core({tile}) {{\n" + "\n".join(code) + f"\naie.end\n}} {attributes}"


def loop(count, *code, counter="%n"):
    bound = f"%to{counter[1:]}"
    return (
        f"{bound} = arith.constant {count} : index\n" * isinstance(count, int)
        + f"scf.for {counter} = %c0 to {bound if isinstance(count, int) else count} step %c1 {{\n"
        + "\n".join(code)
        + "\n}"
    )


def for_ever(*code):
    return loop(2**63 - 1, *code, counter="%turn")


def take(names, fifo="in", of="8xi32", port="Consume"):
    count = names.count("%")
    return f"{names} = aie.objectfifo.acquire @{fifo}({port}, {count}) : " + ", ".join(
        [f"memref<{of}>"] * count
    )


def room(names, fifo="out", of="8xi32"):
    return take(names, fifo, of, "Produce")


def free(fifo="in", count=1):
    return f"aie.objectfifo.release @{fifo}(Consume, {count})"


def give(fifo="out", count=1):
    return f"aie.objectfifo.release @{fifo}(Produce, {count})"


def each(*code, source="%x", target="%y", of="8xi32", to=None):
    """The code makes `%r` of each element `%v`."""
    load = f"%v = memref.load {source}[%i] : memref<{of}>"
    store = f"memref.store %r, {target}[%i] : memref<{to or of}>"
    return loop(int(of.split("x")[0]), load, *code, store, counter="%i")


INCREMENT = each("%r = arith.addi %v, %w1 : i32")


def memcpy(argument, name, size, of="i32", sizes=None, strides="0, 0, 0, 1", offset=0, identity=0):
    return (
        f"aiex.npu.dma_memcpy_nd({argument}[0, 0, 0, {offset}][{sizes or f'1, 1, 1, {size}'}][{strides}]) "
        f"{{id = {identity} : i64, metadata = @{name}}} : memref<{size}x{of}>"
    )


def wait(name="out"):
    return f"aiex.npu.dma_wait {{symbol = @{name}}}"


def task(result, name, argument, fields, size=32, attributes=""):
    return (
        f"{result} = aiex.dma_configure_task_for @{name} {{\naie.dma_bd({argument} : memref<{size}xi32> {fields})\n"
        f"aie.end\n}} {{{attributes}}}\naiex.dma_start_task({result})"
    )


def sequence(*commands, inputs="32xi32", outputs="32xi32", more=""):
    """With no commands, it sends all of `%in` and receives all of `%out`."""
    (size, of), (out_size, out_of) = inputs.split("x"), outputs.split("x")
    commands = commands or (
        memcpy("%in", "in", size, of),
        memcpy("%out", "out", out_size, out_of, identity=1),
        wait(),
    )
    header = f"aie.runtime_sequence(%in: memref<{inputs}>, %out: memref<{outputs}>{more}) {{\n"
    return header + "\n".join(commands) + "\n}"


def one_core(*code, of="8xi32", to=None, declared="", host=None, attributes=""):
    """One core lies between the FIFOs `in` and `out`."""
    to = to or of
    arrays = {
        key: f"{4 * int(t.split('x')[0])}x{t.split('x')[1]}" for key, t in (("inputs", of), ("outputs", to))
    }
    fifos = fifo("in", "%shim", "%a", of), fifo("out", "%a", "%shim", to)
    return device(*fifos, declared, core("%a", *code, attributes=attributes), host or sequence(**arrays))


def each_object(*code, of="8xi32", to=None, **options):
    """The code makes the object `%y` of each object `%x`."""
    body = for_ever(take("%x", of=of), room("%y", of=to or of), *code, free(), give())
    return one_core(body, of=of, to=to, **options)


def run(folder, text, machine="npu1", **options):
    return tilesim.run(machine, write(folder, text, "aie.mlir"), **options)


def check(folder, text, machine="npu1", **options):
    return tilesim.check(machine, write(folder, text, "aie.mlir"), **options)


def output(folder, text, name="arg1", **options):
    """Runs a design that must give no warning but of assumed cycles, and returns what it wrote."""
    result = succeeded(run(folder, text, **options))
    warnings = {each["code"] for each in result.report["diagnostics"] if each["severity"] != "note"}
    assert warnings <= {"unmodelled"}, str(result)
    return result.outputs[name].reshape(-1)


def line_of(text, fragment):
    return next(n for n, line in enumerate(text.lstrip("\n").splitlines(), 1) if fragment in line)


def same(actual, expected):
    np.testing.assert_array_equal(actual, np.reshape(expected, -1))


FAST_HOST = {"machine.host.command_cycles": 1}
RAMP = np.arange(32)
