"""A core's code computes what NumPy does, whether it becomes a kernel or the core's control."""

import ml_dtypes
import numpy as np
import pytest

from tests.frontends.mlir.designs import (
    INCREMENT,
    RAMP,
    core,
    device,
    each,
    each_object,
    fifo,
    for_ever,
    free,
    give,
    loop,
    memcpy,
    one_core,
    output,
    room,
    run,
    same,
    sequence,
    take,
    wait,
)  # fmt: skip
from tests.helpers import found, succeeded, write
from tilesim.design.ops import ScalarOp
from tilesim.search.candidate import prepare

X = np.random.default_rng(0).integers(-(2**31), 2**31, 32).astype(np.int32)
U = X.view(np.uint32)

# Each takes `%v`, and leaves its result under its own name.
INTEGERS = {
    "arith.muli %v, %v : i32": X * X,
    "arith.divsi %v, %w5 : i32": np.trunc(X / 5),
    "arith.floordivsi %v, %w5 : i32": X // 5,
    "arith.ceildivsi %v, %w5 : i32": -(-X.astype(np.int64) // 5),
    "arith.divui %v, %w5 : i32": U // 5,
    "arith.remsi %v, %w5 : i32": np.fmod(X, 5),
    "arith.remui %v, %w5 : i32": U % 5,
    "arith.shrsi %v, %w3 : i32": X >> 3,
    "arith.shrui %v, %w3 : i32": U >> 3,
    "arith.shli %v, %w3 : i32": X << 3,
    "arith.minui %v, %w16 : i32": np.minimum(U, 16),
    "arith.maxsi %v, %w16 : i32": np.maximum(X, 16),
    "arith.extsi %byte : i8 to i32": X.astype(np.int8),
    "arith.extui %byte : i8 to i32": X.astype(np.uint8),
    "arith.extsi %less : i1 to i32": -(X < 4).astype(int),
    "arith.select %above, %v, %w1 : i32": np.where(U > 4, X, 1),
}
SHARED = """%byte = arith.trunci %v : i32 to i8
%less = arith.cmpi slt, %v, %w4 : i32
%above = arith.cmpi ugt, %v, %w4 : i32"""


@pytest.mark.parametrize("between", ["", "aie.use_lock(%lock, Acquire, %w0)"], ids=["kernel", "control"])
def test_integer_arithmetic(tmp_path, between):
    """A lock operation between the arithmetic and the stores leaves the arithmetic to the core's registers."""
    size = len(INTEGERS)
    code = [f"%r{n} = {text}" for n, text in enumerate(INTEGERS)] + [between]
    code += [
        f"%at{n} = arith.constant {n} : index\nmemref.store %r{n}, %y[%at{n}] : memref<{size}xi32>"
        for n in range(size)
    ]
    host = sequence(outputs=f"{32 * size}xi32")
    load = "%v = memref.load %x[%c0] : memref<1xi32>"
    text = each_object(
        load, SHARED, *code, of="1xi32", to=f"{size}xi32", declared="%lock = aie.lock(%a)", host=host
    )
    expected = np.stack(
        [np.asarray(values).astype(np.int64).astype(np.int32) for values in INTEGERS.values()], 1
    )
    same(output(tmp_path, text, args={0: X}), expected)


def test_floats_round_as_their_types_do(tmp_path):
    x = np.random.default_rng(1).normal(size=32).astype(np.float32)
    code = """%k = arith.constant 0x3FC00000 : f32
    %p = arith.mulf %v, %k : f32
    %zero = arith.constant 0.0 : f32
    %m = arith.maximumf %p, %zero : f32
    %s = math.sqrt %m : f32
    %r = arith.truncf %s : f32 to bf16"""
    text = each_object(each(code, of="8xf32", to="8xbf16"), of="8xf32", to="8xbf16")
    expected = np.sqrt(np.maximum(x * np.float32(1.5), 0)).astype(ml_dtypes.bfloat16).astype(np.float32)
    same(output(tmp_path, text, args={0: x}), expected)


def test_a_while_loop_and_a_branch_follow_the_data(tmp_path):
    code = """%r:2 = scf.while (%steps = %w0, %now = %v) : (i32, i32) -> (i32, i32) {
      %more = arith.cmpi sgt, %now, %w1 : i32
      scf.condition(%more) %steps, %now : i32, i32
    } do {
    ^bb0(%count: i32, %number: i32):
      %odd = arith.trunci %number : i32 to i1
      %next = scf.if %odd -> (i32) {
        %thrice = arith.muli %number, %w3 : i32
        %up = arith.addi %thrice, %w1 : i32
        scf.yield %up : i32
      } else {
        %down = arith.divsi %number, %w2 : i32
        scf.yield %down : i32
      }
      %counted = arith.addi %count, %w1 : i32
      scf.yield %counted, %next : i32, i32
    }"""

    def steps(n):
        return 0 if n <= 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    same(output(tmp_path, each_object(each(code))), [steps(n) for n in range(32)])


def test_jumps_are_loops_and_branches(tmp_path):
    code = f"""cf.br ^turn
    ^turn:
      {take("%x")}
      {room("%y")}
      cf.br ^test(%c0 : index)
    ^test(%i: index):
      %done = arith.cmpi sge, %i, %c8 : index
      cf.cond_br %done, ^finish, ^body
    ^body:
      %v = memref.load %x[%i] : memref<8xi32>
      %small = arith.cmpi slt, %v, %w16 : i32
      cf.cond_br %small, ^double, ^store(%v : i32)
    ^double:
      %twice = arith.addi %v, %v : i32
      cf.br ^store(%twice : i32)
    ^store(%r: i32):
      memref.store %r, %y[%i] : memref<8xi32>
      %next = arith.addi %i, %c1 : index
      cf.br ^test(%next : index)
    ^finish:
      {free()}
      {give()}
      cf.br ^turn
    ^never:"""
    same(output(tmp_path, one_core(code)), np.where(RAMP < 16, 2 * RAMP, RAMP))


def test_views_copies_globals_and_inlined_functions(tmp_path):
    declared = """memref.global "private" constant @table : memref<4xi32> = dense<"0x0A000000140000001E00000028000000">
    func.func @plus(%p: i32, %at: index) -> i32 {
      %table = memref.get_global @table : memref<4xi32>
      %v = memref.load %table[%at] : memref<4xi32>
      %sum = arith.addi %p, %v : i32
      return %sum : i32
    }"""
    code = """%square = memref.expand_shape %x [[0, 1]] output_shape [4, 2] : memref<8xi32> into memref<4x2xi32>
    %odd = memref.subview %square[0, 1] [4, 1] [1, 1] : memref<4x2xi32> to memref<4xi32, strided<[2], offset: 1>>
    %kept = memref.alloca() : memref<4xi32>
    memref.copy %odd, %kept : memref<4xi32, strided<[2], offset: 1>> to memref<4xi32>"""
    add = each("%r = func.call @plus(%v, %i) : (i32, index) -> i32", source="%kept", of="4xi32")
    text = each_object(code, add, to="4xi32", declared=declared)
    same(output(tmp_path, text), RAMP[1::2].reshape(4, 4) + np.array([10, 20, 30, 40]))


def test_vectors(tmp_path):
    x = np.random.default_rng(2).integers(-300, 300, 128).astype(np.int16)
    code = """%zero = arith.constant 0 : i16
    %v = vector.transfer_read %x[%c0], %zero : memref<32xi16>, vector<32xi16>
    %three = arith.constant dense<3> : vector<32xi16>
    %square = arith.muli %v, %v : vector<32xi16>
    %third = arith.divsi %square, %three : vector<32xi16>
    %low = arith.cmpi slt, %v, %three : vector<32xi16>
    %total = vector.reduction <add>, %v : vector<32xi16> into i16
    %all = vector.broadcast %total : i16 to vector<32xi16>
    %mixed = arith.select %low, %third, %all : vector<32xi1>, vector<32xi16>
    %rows = vector.shape_cast %mixed : vector<32xi16> to vector<4x8xi16>
    %columns = vector.transpose %rows, [1, 0] : vector<4x8xi16> to vector<8x4xi16>
    %flat = vector.shape_cast %columns : vector<8x4xi16> to vector<32xi16>
    vector.store %flat, %y[%c0] : memref<32xi16>, vector<32xi16>"""
    rows = x.reshape(4, 32)
    mixed = np.where(rows < 3, np.trunc(rows * rows / 3), rows.sum(1, keepdims=True))
    text = each_object(code, of="32xi16", attributes="{stack_size = 4096 : i32}")
    same(output(tmp_path, text, args={0: x}), mixed.reshape(4, 4, 8).transpose(0, 2, 1))


def test_vector_code_takes_fewer_cycles_than_scalar_code(tmp_path):
    vector = """%v = vector.load %x[%i] : memref<256xi32>, vector<16xi32>
    %r = arith.addi %v, %v : vector<16xi32>
    vector.store %r, %y[%i] : memref<256xi32>, vector<16xi32>"""
    codes = (
        f"%end = arith.constant 256 : index\nscf.for %i = %c0 to %end step %c16 {{\n{vector}\n}}",
        each("%r = arith.addi %v, %v : i32", of="256xi32"),
    )
    results = [succeeded(run(tmp_path, each_object(code, of="256xi32"))) for code in codes]
    fast, slow = (sum(row["busy"] for row in result.report["kernels"].values()) for result in results)
    assert slow >= 1024 and fast < slow / 3
    same(results[0].outputs["arg1"].reshape(-1), 2 * np.arange(1024))


@pytest.mark.parametrize(("of", "zero"), [("i32", "0"), ("vector<8xi32>", "dense<0>")])
def test_a_sum_is_carried_from_one_object_to_the_next(tmp_path, of, zero):
    load, store, types = (
        ("memref.load", "memref.store", "") if of == "i32" else ("vector.load", "vector.store", f", {of}")
    )
    size = 1 if of == "i32" else 8
    code = f"""%zero = arith.constant {zero} : {of}
    %sum = scf.for %n = %c0 to %c4 step %c1 iter_args(%so_far = %zero) -> ({of}) {{
      {take("%x")}
      %v = {load} %x[%c0] : memref<8xi32>{types}
      %more = arith.addi %so_far, %v : {of}
      {free()}
      scf.yield %more : {of}
    }}
    {room("%y", of=f"{size}xi32")}
    {store} %sum, %y[%c0] : memref<{size}xi32>{types}
    {give()}"""
    text = one_core(for_ever(code), to=f"{size}xi32", host=sequence(outputs=f"{size}xi32"))
    same(output(tmp_path, text, iterations=2), np.arange(64).reshape(2, 4, 8).sum(1)[:, :size])


def test_the_data_decides_which_objects_are_passed_on(tmp_path):
    test = """%first = memref.load %x[%c0] : memref<8xi32>
    %keep = arith.cmpi sgt, %first, %w0 : i32"""
    kept = f"scf.if %keep {{\n{room('%y')}\n{INCREMENT}\n{give()}\n}}"
    x = np.arange(64).reshape(8, 8) * np.array([1, 1, -1, 1, 1, -1, -1, 1])[:, None]
    text = one_core(for_ever(take("%x"), test, kept, free()), host=sequence(inputs="64xi32"))
    same(output(tmp_path, text, args={0: x.reshape(-1)}), x[[1, 3, 4, 7]] + 1)


def test_a_run_time_parameter_sets_a_loop_count_behind_a_barrier(tmp_path):
    declared = '%rtp = aie.buffer(%a) {sym_name = "rtp"} : memref<4xi32>\n%barrier = aie.lock(%a)'
    read = """aie.use_lock(%barrier, Acquire, %w1)
    %word = memref.load %rtp[%c1] : memref<4xi32>
    %skipped = arith.index_cast %word : i32 to index"""
    turn = read, loop("%skipped", take("%z"), free()), take("%x"), room("%y"), INCREMENT, free(), give()
    commands = (
        "aiex.npu.rtp_write(@rtp, 1, %skip) : i32",
        "aiex.set_lock(%barrier, 1)",
        memcpy("%in", "in", 96),
    )
    host = sequence(
        *commands, memcpy("%out", "out", 32, identity=1), wait(), inputs="96xi32", more=", %skip: i32"
    )
    text = one_core(for_ever(*turn), declared=declared, host=host)
    same(output(tmp_path, text, args={2: 2}), np.arange(96).reshape(4, 3, 8)[:, 2] + 1)
    assert "--arg 2=N" in found(run(tmp_path, text), "option")[0]["message"]


def test_a_switch_picks_a_buffer(tmp_path):
    declared = "\n".join(f"%k{n} = aie.buffer(%a) : memref<8xi32> = dense<{100 * n}>" for n in range(3))
    cases = "".join(
        f"{case} {{\nscf.yield %k{n} : memref<8xi32>\n}}\n"
        for n, case in enumerate(["case 0", "case 1", "default"])
    )
    choose = (
        f"%which = arith.remui %turn, %c3 : index\n%k = scf.index_switch %which -> memref<8xi32>\n{cases}"
    )
    add = each("%u = memref.load %k[%i] : memref<8xi32>", "%r = arith.addi %u, %v : i32")
    same(output(tmp_path, each_object(choose, add, declared=declared)), RAMP + np.repeat([0, 100, 200, 0], 8))


def test_static_control_uses_no_registers(tmp_path):
    design = prepare("npu1", write(tmp_path, each_object(INCREMENT), "aie.mlir")).design
    assert not any(isinstance(op, ScalarOp) for _, op, _ in design.operations())


def test_the_cascade_joins_two_cores(tmp_path):
    vector = "memref<16xi32>, vector<16xi32>"
    send = f"%v = vector.load %x[%c0] : {vector}\naie.put_cascade(%v : vector<16xi32>)"
    receive = f"%v = aie.get_cascade() : vector<16xi32>\nvector.store %v, %y[%c0] : {vector}"
    text = device(
        fifo("in", "%shim", "%b", "16xi32"),
        fifo("out", "%a", "%shim", "16xi32"),
        "aie.cascade_flow(%b, %a)",
        core("%b", for_ever(take("%x", of="16xi32"), send, free())),
        core("%a", for_ever(room("%y", of="16xi32"), receive, give())),
        sequence(),
    )
    same(output(tmp_path, text), RAMP)


def test_a_core_reads_a_fifo_from_its_stream_port(tmp_path):
    read = loop(8, "%r = aie.get_stream(%w0 : i32) : i32", "memref.store %r, %y[%n] : memref<8xi32>")
    stream = fifo("in", "%shim", "%a", attributes="aie_stream = 1 : i32, aie_stream_port = 0 : i32")
    text = device(
        stream, fifo("out", "%a", "%shim"), core("%a", for_ever(room("%y"), read, give())), sequence()
    )
    same(output(tmp_path, text), RAMP)


def test_an_access_past_a_buffer_is_reported_at_its_line(tmp_path):
    text = each_object(INCREMENT.replace("constant 8", "constant 40"))
    (fault,) = found(run(tmp_path, text), "kernel-bounds")
    assert "memref.load" in text.splitlines()[fault["line"] - 1]


def test_affine_maps_and_subscripts(tmp_path):
    code = """affine.for %i = 0 to 8 {
      %j = affine.apply #turned(%i)[%c3]
      %k = affine.min affine_map<(d0) -> (d0 ceildiv 2, 3)>(%i)
      %v = affine.load %x[%j] : memref<8xi32>
      %u = affine.load %x[symbol(%k) * 2 + 1] : memref<8xi32>
      %r = scf.execute_region -> i32 {
        %product = arith.muli %v, %u : i32
        scf.yield %product : i32
      }
      affine.store %r, %y[-%i + 7] : memref<8xi32>
    }"""
    text = "#turned = affine_map<(d0)[s0] -> ((-d0 + s0 - 1) mod 8)>\n" + each_object(code)
    rows, i = RAMP.reshape(4, 8), np.arange(8)
    expected = rows[:, (2 - i) % 8] * rows[:, np.minimum(-(-i // 2), 3) * 2 + 1]
    same(output(tmp_path, text), expected[:, ::-1])


def test_the_default_data_of_a_design_that_divides_by_it_has_no_zero(tmp_path):
    text = each_object(each("%r = arith.remsi %w16, %v : i32"))
    assert found(succeeded(run(tmp_path, text)), "kernel-divide")[0]["severity"] == "note"
    assert run(tmp_path, text, args={0: RAMP}).status == "invalid"
