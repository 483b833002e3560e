"""Models whose layers take turns agree with onnxruntime, and their spelled-out nodes become single layers."""

import numpy as np
import onnx
import pytest
import yaml
from onnx import TensorProto, helper
from onnxruntime import InferenceSession

import tilesim
from tests.frontends.onnx.models import FLOAT_TOLERANCE, Net, assert_agrees, error, quantised
from tests.helpers import found, succeeded
from tilesim.frontends.onnx.layered.walk import read_layers
from tilesim.spec.diagnostics import Location


def agrees(net, feeds, folder, machine="npu1", **options):
    """The model is imported and run on one frame, and the run's report is returned."""
    onnx.save(net.model(), folder / "net.onnx")
    for name, values in feeds.items():
        np.save(folder / f"{name}.npy", values)
    inputs = [folder / f"{name}.npy" for name in feeds]
    made = tilesim.import_model(
        folder / "net.onnx", folder / "out", machine=machine, inputs=inputs, **options
    )
    assert made.report["schedule"] == "layers", str(made)
    result = succeeded(tilesim.run(machine, folder / "out/workload.yaml"))
    (ours,), (expected,) = result.outputs.values(), InferenceSession(folder / "net.onnx").run(None, feeds)
    assert error(ours[0], expected) <= FLOAT_TOLERANCE
    return result.report


def uses(net):
    entries = read_layers(net.model(), Location("net")).entries
    return [entry.keys.get("function", entry.use) for entry in entries if entry.use != "input"]


def integers(net, *numbers):
    return net.constant(numbers, np.int64)


def gelu(net):
    x = net.last
    net.op("Div", net.constant(np.sqrt(2)))
    net.op("Erf")
    net.op("Add", net.constant(1))
    net.op("Mul", x)
    return net.op("Mul", net.constant(0.5))


def tanh_gelu(net):
    x, half = net.last, net.op("Mul", net.constant(0.5))
    net.op("Pow", net.constant(3), of=x)
    net.op("Mul", net.constant(0.044715))
    net.op("Add", x)
    net.op("Mul", net.constant(np.sqrt(2 / np.pi)))
    net.op("Tanh")
    net.op("Add", net.constant(1))
    return net.op("Mul", half)


def silu(net):
    x = net.last
    net.op("Sigmoid")
    return net.op("Mul", x)


def hard_swish(net):
    x = net.last
    net.op("Add", net.constant(3))
    net.op("Clip", net.constant(0), net.constant(6))
    net.op("Mul", x)
    return net.op("Div", net.constant(6))


def norm(net, centre=True, epsilon=1e-5):
    x = net.last
    if centre:
        x = net.op("Sub", net.op("ReduceMean", axes=[-1]), of=x)
    net.op("Pow", net.constant(2))
    net.op("ReduceMean", axes=[-1])
    net.op("Add", net.constant(epsilon))
    net.op("Div", net.op("Sqrt"), of=x)
    return net.op("Mul", net.constant(net.rng.uniform(0.5, 1.5, net.shape[-1])))


@pytest.mark.parametrize(
    ("spell", "use"),
    [(gelu, "gelu"), (tanh_gelu, "gelu"), (silu, "silu"), (hard_swish, "hard_swish"), (norm, "layer_norm")],
)
def test_a_function_that_is_spelled_out_is_one_layer(spell, use):
    net = Net([3, 8])
    spell(net)
    assert uses(net) == [use]


def test_a_look_alike_is_not_taken_for_a_norm():
    net = Net([3, 8])
    net.op("Mul", "x")
    net.op("ReduceMean", axes=[-1])
    net.op("Sqrt")
    net.op("Div", net.op("Add", net.constant(0.01)), of="x")
    assert "rms_norm" not in uses(net)


def test_scales_biases_and_activations_join_the_layer_before():
    net = Net([1, 4, 6, 6])
    net.conv(8)
    net.norm()
    silu(net)
    net.conv(8, group=8)
    net.norm()
    net.op("Relu")
    assert uses(net) == ["silu", "depthwise"]


def test_an_encoder_with_tokens_a_mask_and_a_named_length(tmp_path):
    net = Net(["batch", "tokens"], dtype=TensorProto.INT64)
    net.inputs.append(helper.make_tensor_value_info("mask", TensorProto.INT64, ["batch", "tokens"]))
    net.op("Unsqueeze", integers(net, 1, 2), of="mask")
    net.op("Sub", net.op("Cast", to=TensorProto.FLOAT), of=net.constant(1))
    mask = net.op("Mul", net.constant(np.finfo(np.float32).min))
    net.op("Gather", "x", of=net.random(50, 24))
    x = norm(net)
    sizes = net.op("Concat", integers(net, 2, 12), of=net.op("Shape", end=2), axis=0)

    def heads(order):
        net.op("MatMul", net.random(24, 24, spread=0.2), of=x)
        net.op("Reshape", sizes)
        return net.op("Transpose", perm=order)

    values, queries = heads([0, 2, 1, 3]), heads([0, 2, 1, 3])
    net.op("MatMul", heads([0, 2, 3, 1]), of=queries)
    net.op("Div", net.constant(12**0.5))
    net.op("Add", mask)
    net.op("MatMul", values, of=net.op("Softmax"))
    net.op("Transpose", perm=[0, 2, 1, 3])
    net.reshape(0, 0, 24)
    net.op("Sum", x, x)
    net.op("LayerNormalization", net.random(24), net.random(24))
    net.op("MatMul", net.random(24, 24, spread=0.2))
    gelu(net)
    feeds = {"x": net.rng.integers(0, 50, (1, 9)), "mask": np.array([[1] * 6 + [0] * 3])}
    report = agrees(net, feeds, tmp_path, "npu2", dims={"tokens": 9})
    hosted = {
        layer["kind"]: layer["host_bytes"] for layer in report["layers"].values() if layer["bound"] == "host"
    }
    assert hosted == {"gather": 9 * 24 * 2, "host": 9 * 2}


def test_a_decoder_with_rotated_heads_and_4_bit_weights(tmp_path):
    net = Net([1, 5, 64])
    norm(net, centre=False)
    packed = net.constant(net.rng.integers(0, 256, (32, 2, 16)), np.uint8)
    scales, zeros = net.random(64, spread=0.03), net.constant(net.rng.integers(0, 256, 32), np.uint8)
    net.op("MatMulNBits", packed, scales, zeros, domain="com.microsoft", K=64, N=32, bits=4, block_size=32)
    net.reshape(1, 5, 2, 16)
    x = net.op("Transpose", perm=[0, 2, 1, 3])
    first, second = (net.op("Slice", *(integers(net, n) for n in (at, at + 8, 3)), of=x) for at in (0, 8))
    net.op("Concat", first, of=net.op("Neg", of=second), axis=-1)
    turned = net.op("Mul", net.random(5, 16))
    net.op("Add", turned, of=net.op("Mul", net.random(5, 16), of=x))
    agrees(net, {"x": net.frames(1)[0]}, tmp_path)
    assert yaml.safe_load((tmp_path / "out/workload.yaml").read_text())["layers"]["matmul1"]["bits"] == 4


def test_the_standards_own_attention_and_rotation(tmp_path):
    net = Net([1, 6, 64], opset=23)
    net.op("RMSNormalization", net.random(64))
    queries = net.op(
        "RotaryEmbedding", net.random(1, 6, 8, spread=0.5), net.random(1, 6, 8, spread=0.5), num_heads=4
    )
    net.nodes.append(helper.make_node("Split", ["x"], ["keys", "values"], axis=2, num_outputs=2))
    net.op("Attention", "keys", "values", of=queries, q_num_heads=4, kv_num_heads=2, is_causal=1)
    agrees(net, {"x": net.frames(1)[0]}, tmp_path)


def test_images_that_are_joined_shuffled_gated_and_resized(tmp_path):
    net = Net([1, 3, 11, 11])
    net.conv(6, pads=[1] * 4)
    x = net.op("MaxPool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    net.conv(5, (1, 1))
    net.op("Concat", x, net.op("LeakyRelu", alpha=0.1), of=net.last, axis=1)
    net.reshape(1, 4, 4, 6, 6)
    net.op("Transpose", perm=[0, 2, 1, 3, 4])
    net.reshape(1, 16, 6, 6)
    x = net.op("AveragePool", kernel_shape=[3, 3], pads=[1] * 4)
    net.op("GlobalAveragePool")
    net.op("Mul", x, of=net.op("HardSigmoid"))
    net.op("Resize", "", net.constant([1, 1, 2, 2]))
    net.op("Resize", "", "", integers(net, 1, 16, 7, 12), mode="linear")
    net.op("Flatten")
    net.gemm(7)
    net.op("Tanh")
    agrees(net, {"x": net.frames(1)[0]}, tmp_path)


def test_a_tensor_is_transposed_where_a_row_runs_the_other_way(tmp_path):
    net = Net([7, 10])
    net.op("Relu")
    net.op("Softmax", axis=0)
    net.op("ReduceSum", integers(net, 1), keepdims=0, of=net.op("Mul", "x"))
    agrees(net, {"x": net.frames(1)[0]}, tmp_path)


def test_a_quantised_model_keeps_its_8_bit_weights_and_says_that_it_computes_in_floats(tmp_path):
    net = Net([1, 4, 6, 6])
    net.conv(8, pads=[1] * 4)
    net.op("Relu")
    net.op("Flatten")
    net.gemm(5)
    path = quantised(net.save(tmp_path), net.frames(8))
    assert_agrees(path, net.frames(2), tmp_path, machine="npu1", schedule="layers")
    layers = yaml.safe_load((tmp_path / "design/workload.yaml").read_text())["layers"]
    assert [layer["bits"] for layer in layers.values() if "weights" in layer] == [8, 8]
    assert found(
        tilesim.import_model(path, tmp_path / "again", machine="npu1", schedule="layers"), "onnx-widened"
    )


def test_a_shape_that_only_layers_can_fold(tmp_path):
    path = tmp_path / "net.onnx"
    net = Net([2, 4])
    net.op("Mod", integers(net, 3), of=integers(net, 4))
    net.op("Gather", net.last, of=integers(net, 0, 8))
    net.op("Reshape", net.last, of="x")
    net.op("Relu")
    onnx.save(net.model(), path)
    assert (
        succeeded(tilesim.import_model(path, tmp_path / "out", machine="npu1")).report["schedule"] == "layers"
    )


def test_weights_that_the_array_cannot_hold_stream_from_dram(tmp_path):
    net = Net([1, 1024])
    net.gemm(1024)
    made = succeeded(tilesim.import_model(net.save(tmp_path), tmp_path / "out", machine="npu1"))
    (layer,) = made.report["layers"].values()
    assert layer["macs"] == 2**20 and 2**21 <= layer["dram_bytes"] < 1.2 * 2**21


def test_a_model_with_no_layers_is_told_so(tmp_path):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 8]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "same", [x], [y])
    onnx.save(helper.make_model(graph), tmp_path / "same.onnx")
    made = tilesim.import_model(tmp_path / "same.onnx", tmp_path / "out", machine="npu1", schedule="layers")
    assert "no layers" in found(made, "onnx-unsupported")[0]["message"]
