"""Rare forms that the ONNX standard allows give what onnxruntime gives."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.frontends.onnx.models import FLOAT_TOLERANCE, Net, assert_agrees, error, reference, simulated


def test_an_empty_auto_pad_keeps_the_pads(tmp_path):
    net = Net([1, 2, 5, 5])
    net.op("Conv", net.random(2, 2, 3, 3), auto_pad="", pads=[1] * 4)
    assert assert_agrees(net.save(tmp_path), net.frames(1), tmp_path).outputs["t0"].shape == (1, 1, 2, 5, 5)


def test_squeeze_with_empty_axes_drops_every_axis_of_one(tmp_path):
    net = Net([1, 4, 1, 2])
    net.op("Relu")
    net.op("Squeeze", net.constant([], np.int64))
    onnx.save(net.model(), tmp_path / "net.onnx")
    assert assert_agrees(tmp_path / "net.onnx", net.frames(1), tmp_path).outputs["t1"].shape == (1, 4, 2)


def test_a_size_given_by_dim(tmp_path):
    net = Net(["T", 8])
    net.op("Softmax", axis=0)
    frames = net.rng.normal(size=(1, 6, 8)).astype(np.float32)
    assert_agrees(net.save(tmp_path), frames, tmp_path, dims={"T": 6})


def test_batch_normalization_of_each_element(tmp_path):
    net = Net([1, 2, 3, 2], opset=7)
    numbers = [net.constant(net.rng.uniform(0.5, 2, (2, 3, 2))) for _ in range(4)]
    net.op("BatchNormalization", *numbers, spatial=0)
    assert_agrees(net.save(tmp_path), net.frames(1), tmp_path)


@pytest.mark.parametrize("form", ["domain", "sparse", "coordinates"])
def test_other_spellings_of_one_model(form, tmp_path):
    net, weights = Net([1, 4]), np.diag([1, 2, 0, -3]).astype(np.float32)[::-1]
    net.op("MatMul", net.constant(weights))
    frames, model = net.frames(1), net.model()
    (expected,) = reference(net.save(tmp_path), frames)
    if form == "domain":
        model.graph.node[0].domain = model.opset_import[0].domain = "ai.onnx"
    else:
        places = np.flatnonzero(weights) if form == "sparse" else np.argwhere(weights)
        values = numpy_helper.from_array(weights[weights != 0], model.graph.initializer.pop().name)
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(places), weights.shape)
        model.graph.sparse_initializer.append(sparse)
    onnx.save(model, tmp_path / "other.onnx")
    assert (
        error(simulated(tmp_path / "other.onnx", frames, tmp_path).outputs["t0"], expected) < FLOAT_TOLERANCE
    )
