"""The layers that the importer drafts for each form of an operator compute what onnxruntime does."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime import InferenceSession
from onnxruntime.quantization import QuantType, quantize_dynamic

from tests.frontends.onnx.drafts import evaluate
from tests.frontends.onnx.models import Net, error
from tilesim.frontends.onnx.layered.walk import read_layers
from tilesim.frontends.onnx.model import read_model
from tilesim.frontends.onnx.sizes import fix_sizes
from tilesim.spec.diagnostics import Location, Refused

WHERE = Location("net")


def agrees(model, tolerance=1e-3, dims=None, **feeds):
    """Inputs that aren't given are random. The result is what the layers use."""
    model = model.model() if isinstance(model, Net) else model
    session, random = InferenceSession(model.SerializeToString()), np.random.default_rng(1)
    fix_sizes(model, dims or {}, WHERE)
    shapes = {
        port.name: [size.dim_value for size in port.type.tensor_type.shape.dim] for port in model.graph.input
    }
    feeds = {name: np.float32(random.normal(0, 1, shape)) for name, shape in shapes.items()} | feeds
    imported = read_layers(model, WHERE)
    results = evaluate(imported, [values for values in feeds.values() if values.size])
    for ours, expected in zip(results, session.run(None, feeds), strict=True):
        assert ours.shape == expected.shape and error(ours, expected) <= tolerance
    return [entry.keys.get("function", entry.use) for entry in imported.entries if entry.use != "input"]


def refusal(net):
    with pytest.raises(Refused) as caught:
        read_layers(net.model(), WHERE)
    return caught.value.diagnostics[0].message


def image(channels=5, opset=18):
    """A convolution leaves its result with the channels last."""
    net = Net([1, 2, 6, 7], opset=opset)
    net.conv(channels, pads=[1] * 4)
    return net


def integers(net, *numbers):
    return net.constant(numbers, np.int64)


def further_input(net, name, shape, dtype=TensorProto.FLOAT):
    net.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
    return name


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        *((kind, {}) for kind in ("Softplus", "Mish", "Selu", "Softsign", "ThresholdedRelu", "Celu")),
        ("Elu", {"alpha": 0.7}),
        ("LRN", {"size": 3, "alpha": 0.5}),
        ("MeanVarianceNormalization", {}),
        ("ReduceMin", {}),
        ("ReduceL1", {}),
        ("ReduceLogSumExp", {}),
    ],
)
def test_an_operator_of_one_tensor(kind, attributes):
    net = image()
    net.op(kind, **attributes)
    agrees(net)


@pytest.mark.parametrize("exponent", [-2, 0.75, 5])
def test_any_constant_power(exponent):
    net = image()
    net.op("Softplus")
    net.op("Pow", net.constant(exponent))
    agrees(net)


def test_slopes_and_norms_by_channel():
    net = image(6, opset=21)
    net.op("PRelu", net.random(6, 1, 1))
    net.op("InstanceNormalization", net.random(6), net.random(6))
    net.op("GroupNormalization", net.random(6), net.random(6), num_groups=2)
    agrees(net)


def test_one_slope_makes_a_leaky_relu():
    net = image()
    net.op("PRelu", net.constant([0.25]))
    assert agrees(net) == ["leaky_relu"]


def test_an_epsilon_that_keeps_a_reciprocal_finite_is_kept():
    net = Net([2, 4])
    net.op("Add", net.constant(1e-9))
    net.op("Reciprocal")
    agrees(net, x=np.zeros((2, 4), np.float32))


@pytest.mark.parametrize(
    "attributes",
    [
        {"kernel_shape": [2, 2], "strides": [2, 2]},
        {"kernel_shape": [4, 3], "strides": [2, 3], "pads": [1, 0, 2, 1], "output_padding": [1, 0]},
        {"kernel_shape": [3, 2], "dilations": [2, 1], "group": 2},
    ],
)
def test_a_transposed_convolution(attributes):
    net = image(4)
    weights = net.random(4, 3, *attributes["kernel_shape"])
    net.op("ConvTranspose", weights, net.random(3 * attributes.get("group", 1)), **attributes)
    net.conv(2)
    agrees(net)


@pytest.mark.parametrize("mode", ["reflect", "edge"])
def test_padding_with_the_image_itself(mode):
    net = image()
    net.op("Pad", integers(net, 0, 0, 2, 1, 0, 0, 1, 3), mode=mode)
    net.conv(2)
    agrees(net)


@pytest.mark.parametrize("seed", range(40))
def test_any_chain_of_rearrangements(seed):
    random = np.random.default_rng(seed)
    net = image(int(random.choice([4, 9, 12])))
    for _ in range(4):
        shape = net.shape
        axis = int(random.integers(len(shape)))
        match random.integers(5):
            case 0:
                net.op("Transpose", perm=random.permutation(len(shape)).tolist())
            case 1:
                size = int(np.prod(shape))
                first = int(random.choice([n for n in range(1, size + 1) if size % n == 0]))
                net.reshape(1, first, -1)
            case 2:
                step = int(random.choice([-1, 2]))
                net.op("Slice", *(integers(net, n) for n in (-(step < 0), 999 * step, axis, step)))
            case 3:
                net.op("Gather", integers(net, *random.integers(shape[axis], size=3)), axis=axis)
            case 4:
                net.op("Concat", net.last, axis=axis)
    if seed % 2:
        net.op("Softmax")
    agrees(net)


def test_a_detectors_head_with_rows_of_odd_length():
    net = image(21)
    net.reshape(1, 3, 7, 6, 7)
    net.op("Transpose", perm=[0, 1, 3, 4, 2])
    x = net.op("Sigmoid")
    box, rest = (net.op("Slice", *(integers(net, n) for n in (a, b, 4)), of=x) for a, b in ((0, 2), (2, 7)))
    net.op("Concat", rest, of=net.op("Add", net.random(6, 7, 2), of=box), axis=4)
    net.reshape(1, -1, 7)
    agrees(net)


def test_a_product_by_its_equation():
    net = Net([2, 5, 3, 4])
    net.op("Einsum", further_input(net, "k", [2, 6, 3, 4]), equation="bqhd,bkhd->bhqk")
    net.op("Einsum", net.random(6, 3, 7), equation="bhqk,khe->qbe")
    agrees(net)


def test_bounds_that_are_data_are_not_taken_for_absent():
    net = Net([3, 4])
    net.op("Clip", further_input(net, "low", []))
    agrees(net, low=np.array(0.25, np.float32))
    net.op("Pad", integers(net, 1, 0, 0, 0), "low")
    assert "`low` must be a constant" in refusal(net)


def test_an_attribute_that_is_not_modelled_is_refused():
    net = Net([3, 4])
    net.op("BiasGelu", net.random(4), domain="com.microsoft", mystery=1)
    assert "`mystery` is not modelled" in refusal(net)


def test_a_row_that_a_mask_hides_wholly_becomes_zeros_as_pytorch_exports_it():
    net = Net([3, 4])
    mask = further_input(net, "mask", [3, 4], TensorProto.BOOL)
    net.op("Add", "x", of=net.op("Where", net.constant(0), net.constant(-np.inf), of=mask))
    shares = net.op("Softmax")
    net.op("Where", net.constant(0), shares, of=net.op("IsNaN"))
    assert agrees(net, mask=np.tri(3, 4, -1, dtype=bool)) == ["host", "add", "softmax"]


@pytest.mark.parametrize("past", [0, 3])
def test_attention_with_a_cache_and_positions_that_are_inputs(past):
    net = Net([1, 2, 4, 8], opset=23)
    positions = further_input(net, "positions", [1, 4], TensorProto.INT64)
    cache = further_input(net, "cache", [1, 2, "past", 8])
    x = net.op(
        "RotaryEmbedding",
        net.random(9, 2),
        net.random(9, 2),
        positions,
        interleaved=1,
        rotary_embedding_dim=4,
    )
    net.op("Attention", x, "x", "", cache, cache, is_causal=1, softcap=2.0)
    net.nodes[-1].output.extend(["keys", "values"])
    agrees(net, dims={"past": past}, positions=np.array([[3, 4, 5, 6]]))


def test_a_branch_that_shapes_decide():
    net = image()
    x, out = net.last, [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    then, otherwise = (
        helper.make_graph([helper.make_node(op, [x], ["y"])], op, [], out) for op in ("Tanh", "Sin")
    )
    net.op("Equal", integers(net, 5), of=net.op("Shape", start=1, end=2))
    net.op("If", then_branch=then, else_branch=otherwise)
    assert agrees(net) == ["tanh"]


def test_onnxruntimes_fused_norm_and_activation():
    net = Net([1, 3, 8])
    net.op("FusedMatMul", net.random(8, 8), domain="com.microsoft", transB=1, alpha=0.5)
    net.op("QuickGelu", domain="com.microsoft")
    net.op("BiasGelu", net.random(8), domain="com.microsoft")
    net.op("SkipLayerNormalization", "x", net.random(8), net.random(8), net.random(8), domain="com.microsoft")
    net.op("SkipSimplifiedLayerNormalization", "x", net.random(8), domain="com.microsoft", epsilon=1e-3)
    agrees(net)


@pytest.mark.parametrize("zeros", [False, True])
def test_an_embedding_of_4_bits(zeros):
    net = Net([1, 5], dtype=TensorProto.INT64)
    table, points = (net.constant(net.rng.integers(0, 256, (9, size)), np.uint8) for size in (16, 1))
    others = net.random(9, 2), *[points] * zeros
    net.op("GatherBlockQuantized", "x", *others, of=table, domain="com.microsoft", block_size=16)
    net.op("Tanh")
    assert agrees(net, x=np.array([[0, 8, 3, 3, 5]])) == ["gather", "tanh"]


def test_nodes_that_are_out_of_order(tmp_path):
    net = image()
    net.op("Tanh")
    net.nodes.reverse()
    onnx.save(net.model(), tmp_path / "net.onnx")
    assert agrees(read_model(tmp_path / "net.onnx")) == ["tanh"]


def test_a_model_that_quantises_as_it_runs_keeps_its_8_bit_weights(tmp_path):
    net = image(8)
    net.reshape(1, 8, -1)
    net.op("MatMul", net.random(42, 6))
    quantize_dynamic(net.save(tmp_path), tmp_path / "small.onnx", weight_type=QuantType.QUInt8)
    model = onnx.load(tmp_path / "small.onnx")
    agrees(model, tolerance=0.02)  # the model rounds its activations to 8 bits, and the layers don't
    imported = read_layers(model, WHERE)
    assert [entry.keys["bits"] for entry in imported.entries if "bits" in entry.keys] == [8, 8]
    assert [note.code for note in imported.notes] == ["onnx-widened"]
