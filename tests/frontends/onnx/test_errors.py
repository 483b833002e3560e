"""Models and options that can't be imported: each says why, and writes nothing."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.frontends.onnx.models import Net, resnet8
from tilesim.cli import EXIT_CODES, main


@pytest.fixture
def faults(tmp_path, capsys):
    """The diagnostics of an import that must end in `status`."""

    def run(model, status, *options):
        path = model.save(tmp_path) if isinstance(model, Net) else model
        code = main(
            [
                "import",
                str(path),
                "--out",
                str(tmp_path / "out"),
                "--json",
                "-",
                "--schedule",
                "pipeline",
                *map(str, options),
            ]
        )
        report = json.loads(capsys.readouterr().out)
        assert (code, report["status"]) == (EXIT_CODES[status], status), report
        assert not (tmp_path / "out").exists()
        return report["diagnostics"]

    return run


def dense(inputs=8, outputs=3):
    net = Net([1, inputs])
    net.gemm(outputs)
    return net


def test_every_unsupported_node_is_listed_at_once(faults):
    net = Net([1, 2, 8, 8])
    net.op("Sigmoid")
    net.conv(4)
    net.op("MaxPool", kernel_shape=[2, 2], dilations=[2, 2])
    net.op("Mul", net.last)
    net.op("Pad", net.constant([0, 0, 1, 1] * 2, np.int64), mode="reflect")
    net.op("Mystery", domain="com.example")
    net.op("Tanh")
    found = faults(net, "refused")
    assert {fault["code"] for fault in found} == {"onnx-unsupported"}
    named = [fault["message"].split("`")[1] for fault in found]
    assert named == [node.name for node in net.nodes if node.op_type != "Conv"]


@pytest.mark.parametrize("kind", ["Softmax", "Flatten"])
def test_a_node_that_mixes_the_images_of_a_batch_is_unsupported(kind, faults):
    net = Net([2, 2, 4, 4])
    net.conv(2)
    net.op(kind, axis=0)
    (fault,) = faults(net, "refused")
    assert fault["message"].startswith(kind) and "mixes the images" in fault["message"]


def test_where_layers_take_turns_every_unsupported_node_is_listed_too(faults):
    net = Net([1, 2, 8, 8])
    net.op("Sigmoid")
    net.op("Floor")
    net.op("Mystery", domain="com.example")
    net.op("Sin")
    net.op("MaxPool", kernel_shape=[2, 2], dilations=[2, 2])
    named = [fault["message"].split("`")[1] for fault in faults(net, "refused", "--schedule", "auto")]
    assert named == [node.name for node in net.nodes[1:]]


def test_nodes_after_one_of_unknown_shape_are_listed_too(faults):
    net = Net([1, 2, 8, 8])
    net.op("Mystery", domain="com.example")
    net.op("Sqrt")
    net.op("MaxPool", kernel_shape=[2, 2], dilations=[2, 2])
    net.op("Relu")
    net.op("Mul", net.last)
    named = [fault["message"].split("`")[1] for fault in faults(net, "refused")]
    assert named == [node.name for node in net.nodes if node.op_type != "Relu"]


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"auto_pad": "SAME"}, "auto_pad"),
        ({"auto_pad": "VALID", "pads": [1, 1, 1, 1]}, "has pads"),
        ({"kernel_shape": [2, 2]}, "kernel_shape"),
        ({"dilations": [0, 1]}, "dil"),
    ],
)
def test_attributes_that_the_standard_forbids(attributes, words, faults):
    net = Net([1, 2, 8, 8])
    net.op("Conv", net.random(2, 2, 3, 3), **attributes)
    (fault,) = faults(net, "invalid")
    assert fault["code"] == "onnx-node" and words in fault["message"]


@pytest.mark.parametrize("form", ["softmax", "transposed", "convolved"])
def test_a_free_first_size_that_a_node_works_along_is_no_batch(form, faults):
    net = Net(["T", 8])
    if form != "softmax":
        net.op("Transpose")
    if form == "convolved":
        net.op("Unsqueeze", net.constant([0], np.int64))
        net.op("Conv", net.random(4, 8, 3), pads=[1, 1])
    else:
        net.op("Softmax", axis=0 if form == "softmax" else 1)
    assert "no batch; give --dim T=N" in faults(net, "refused")[0]["message"]
    assert "did you mean `T`?" in faults(net, "invalid", "--dim", "t=4")[0]["message"]


@pytest.mark.parametrize("form", ["joined", "tiled", "counted"])
def test_a_free_first_size_that_is_joined_or_counted_is_no_batch(form, faults):
    net = Net(["T", 8])
    net.op("Relu")
    data = net.last
    if form == "joined":
        net.op("Concat", data, axis=0)
    elif form == "tiled":
        net.op("Tile", net.constant([2, 1], np.int64))
    else:
        net.op("Shape")
        net.op("Gather", net.constant(0, np.int64))
        net.op("Cast", to=onnx.TensorProto.FLOAT)
        net.op("Div", net.last, of=data)
    assert "no batch; give --dim T=N" in faults(net, "refused")[0]["message"]


def test_weights_with_no_data_are_named_and_can_be_made_up(faults, tmp_path):
    net = dense()
    for tensor in net.constants:
        tensor.ClearField("raw_data")
    (fault,) = faults(net, "invalid")
    assert "`c0`, `c1` have shapes but no data" in fault["message"] and "--random-weights" in fault["message"]
    for out in "ab":
        assert (
            main(["import", str(net.save(tmp_path)), "--out", str(tmp_path / out), "--random-weights", "1"])
            == 0
        )
    first, second = (np.load(tmp_path / out / "dense1.weights.npy") for out in "ab")
    assert first.any() and (first == second).all()


def test_a_tflite_file_is_told_how_to_become_onnx(faults, tmp_path):
    assert "tf2onnx.convert --tflite m.tflite" in faults(tmp_path / "m.tflite", "invalid")[0]["message"]


def test_only_the_batch_may_be_free(faults):
    net = Net(["N", 2, "H", 4])
    net.op("Relu")
    assert "give --dim H=N" in faults(net, "refused")[0]["message"]


@pytest.mark.parametrize(
    ("weights", "words"), [(np.ones((3, 7)), "multiplies"), (np.full((3, 8), np.nan), "NaN")]
)
def test_a_malformed_node_is_invalid(weights, words, faults):
    net = Net([1, 8])
    net.op("Gemm", net.constant(weights), transB=1)
    (fault,) = faults(net, "invalid")
    assert fault["code"] == "onnx-node" and words in fault["message"]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda _: b"not a model", lambda data: data[: len(data) // 2]]
)
def test_a_corrupt_file(damage, faults, tmp_path):
    path = dense().save(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    assert [fault["code"] for fault in faults(path, "invalid")] == ["onnx-file"]


@pytest.fixture
def external(tmp_path):
    """Saves a model whose weights are said to be at `location`. They are in `w`, inside and outside its folder."""

    def save(location, **entries):
        model = dense().model()
        weights = model.graph.initializer[0]
        (tmp_path / "model").mkdir()
        for folder in tmp_path, tmp_path / "model":
            (folder / "w").write_bytes(weights.raw_data)
        (tmp_path / "model/link").symlink_to(tmp_path / "w")
        onnx.external_data_helper.set_external_data(weights, location.format(tmp_path), **entries)
        weights.ClearField("raw_data")
        (tmp_path / "model/net.onnx").write_bytes(model.SerializeToString())
        return tmp_path / "model/net.onnx"

    return save


@pytest.mark.parametrize(
    ("location", "entries", "words"),
    [
        ("../w", {}, "outside the model's folder"),
        ("{}/w", {}, "outside the model's folder"),
        ("link", {}, "outside the model's folder"),
        ("gone", {}, "no such file"),
        ("w", {"offset": 90, "length": 96}, "the file has 96"),
    ],
)
def test_bad_external_data(location, entries, words, external, faults):
    (fault,) = faults(external(location, **entries), "invalid")
    assert fault["code"] == "onnx-external" and words in fault["message"]


def test_external_data_beside_the_model_is_read(external, tmp_path):
    assert main(["import", str(external("w")), "--out", str(tmp_path / "out")]) == 0
    expected = onnx.numpy_helper.to_array(dense().constants[0])
    np.testing.assert_array_equal(np.load(tmp_path / "out/dense1.weights.npy")[:3], expected)


def test_weights_that_the_array_cannot_hold(faults):
    (fault,) = faults(dense(1024, 1024), "refused", "--machine", "npu1")
    assert (fault["code"], fault["needed"], fault["available"]) == ("memory", 2 * 1024**2, 16 * 65536)


def test_an_image_that_no_buffer_holds(faults):
    net = Net([1, 2, 256, 256])
    net.conv(16, (1, 1))
    fault = faults(net, "refused")[0]
    assert (fault["code"], fault["needed"], fault["available"]) == ("memory", 256 * 256 * 16 * 2, 3 * 2**19)


def test_too_few_tiles(faults):
    (fault,) = faults(resnet8(), "refused", "--tiles", 8)
    assert (fault["code"], fault["needed"], fault["available"]) == ("tiles", 16, 8)


def test_a_rate_out_of_reach(faults):
    (fault,) = faults(dense(1000), "refused", "--rate", "1e7")
    # 1,000 bfloat16 values are 500 words, and a stream moves one a cycle.
    assert fault["code"] == "import-rate" and fault["available"] == pytest.approx(1.25e9 / 500, rel=0.05)
    assert "one stream" in fault["message"]


@pytest.mark.parametrize(("machine", "code"), [("aie1", "tiles"), ("torq", "machine-kind")])
def test_machines_without_memory_tiles(machine, code, faults):
    assert [fault["code"] for fault in faults(dense(), "refused", "--machine", machine)] == [code]


@pytest.mark.parametrize(
    "option", [("--tiles", "0"), ("--tiles", "2.5"), ("--rate", "nan"), ("--rate", "-1")]
)
def test_bad_budgets(option, faults):
    assert [fault["code"] for fault in faults(dense(), "invalid", *option)] == ["option"]


@pytest.mark.parametrize(
    ("shape", "words"),
    [((5, 5), "not whole frames"), ((2, 4, 4, 3), "transpose"), ((12, 8, 8), "each frame")],
)
def test_frames_that_are_not_the_models(shape, words, faults, tmp_path):
    net = Net([1, 3, 4, 4])
    net.conv(2)
    np.save(tmp_path / "x.npy", np.zeros(shape))
    (fault,) = faults(net, "invalid", "--input", tmp_path / "x.npy")
    assert fault["code"] == "data-length" and words in fault["message"]


def test_each_input_needs_its_frames(faults, tmp_path):
    net = Net([1, 8])
    net.inputs.append(helper.make_tensor_value_info("other", TensorProto.FLOAT, [1, 8]))
    net.op("Add", "other")
    np.save(tmp_path / "x.npy", np.zeros(8))
    assert "`x`, `other`" in faults(net, "invalid", "--input", tmp_path / "x.npy")[0]["message"]
