"""Seeded ONNX models, and what onnxruntime and an imported design make of them."""

from itertools import starmap
from math import prod

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper, shape_inference
from onnxruntime import quantization

import tilesim
from tilesim.search.importer.convert import convert

FLOAT_TOLERANCE = 0.02  # of the largest output
STEP_TOLERANCE = 3  # of a quantised output


def _sizes(value):
    return [max(1, size.dim_value) for size in value.type.tensor_type.shape.dim]


class Net:
    """Builds a graph node by node. `last` is the newest tensor, which is the next node's input."""

    def __init__(self, shape, seed=0, opset=17, dtype=TensorProto.FLOAT):
        self.rng, self.opset = np.random.default_rng(seed), opset
        self.inputs = [helper.make_tensor_value_info("x", dtype, shape)]
        self.nodes, self.constants, self.last = [], [], "x"

    def constant(self, values, dtype=np.float32):
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def random(self, *shape, spread=1.0):
        return self.constant(self.rng.normal(0, spread, shape))

    def op(self, kind, *others, of=None, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(kind, [of or self.last, *others], [name], f"{kind}_{name}", **attributes)
        )
        self.last = name
        return name

    @property
    def shape(self):
        graph = shape_inference.infer_shapes(self.model(), strict_mode=True).graph
        return _sizes(graph.output[0] if self.nodes else graph.input[0])

    def conv(self, filters, window=(3, 3), group=1, **attributes):
        shape = (self.shape[1] // group, *window)
        weights = self.random(filters, *shape, spread=(2 / prod(shape)) ** 0.5)
        return self.op("Conv", weights, self.random(filters, spread=0.2), group=group, **attributes)

    def norm(self):
        size = self.shape[1]
        gain, variance = (self.constant(self.rng.uniform(0.6, 1.4, size)) for _ in range(2))
        return self.op(
            "BatchNormalization", gain, self.random(size, spread=0.2), self.random(size, spread=0.2), variance
        )

    def gemm(self, outputs, inputs=None):
        inputs = inputs or self.shape[-1]
        weights = self.random(outputs, inputs, spread=inputs**-0.5)
        return self.op("Gemm", weights, self.random(outputs, spread=0.2), transB=1)

    def reshape(self, *shape):
        return self.op("Reshape", self.constant(shape, np.int64))

    def model(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs or [self.last]]
        graph = helper.make_graph(self.nodes, "net", self.inputs, results, self.constants)
        opsets = {"": self.opset} | {node.domain: 1 for node in self.nodes if node.domain}
        return helper.make_model(
            graph, opset_imports=[*starmap(helper.make_opsetid, opsets.items())], ir_version=10
        )

    def save(self, folder, *outputs):
        onnx.save(shape_inference.infer_shapes(self.model(*outputs)), folder / "net.onnx")
        return folder / "net.onnx"

    def frames(self, count):
        return self.rng.uniform(-1, 1.5, (count, *_sizes(self.inputs[0]))).astype(np.float32)


def resnet8(folded=False):
    """The shape of MLPerf Tiny's image classifier: three residual stacks of 16, 32 and 64 filters."""
    net = Net(["batch", 3, 32, 32])

    def conv(filters, side, stride):
        net.conv(filters, (side, side), strides=[stride] * 2, pads=[side // 2] * 4)
        return net.last if folded else net.norm()

    conv(16, 3, 1)
    net.op("Relu")
    for filters, stride in (16, 1), (32, 2), (64, 2):
        skip = net.last
        conv(filters, 3, stride)
        net.op("Relu")
        main = conv(filters, 3, 1)
        if stride > 1:
            net.last = skip
            skip = conv(filters, 1, stride)
        net.op("Add", skip, of=main)
        net.op("Relu")
    net.op("GlobalAveragePool")
    net.op("Flatten")
    net.gemm(10)
    return net


class _RandomNet:
    """A few layers of any kind, with awkward sizes, in the forms that different exporters write."""

    def __init__(self, seed, opsets):
        self.rng = np.random.default_rng(seed)
        sides = self.pick([self.number(5, 40)], *[[self.number(5, 14), self.number(5, 14)]] * 4)
        batch, channels, self.rank = self.pick(1, 1, "N", "N", 3), self.number(1, 6), len(sides)
        channels_last = self.pick(False, False, True)
        shape = [batch, *sides, channels] if channels_last else [batch, channels, *sides]
        self.net = net = Net(shape, seed, self.pick(*opsets))
        if channels_last:
            net.op("Transpose", perm=[0, self.rank + 1, *range(1, self.rank + 1)])
        steps = [self.conv] * 4 + [self.pool, self.pool, self.skip, self.halve, self.clip, self.turn]
        steps += [self.pad, self.scale, net.norm, lambda: net.op("Relu")]
        for _ in range(self.number(2, 6)):
            self.pick(*steps)()
        self.pick(lambda: None, self.flat, self.flat, self.mean, self.rows)()
        if last := self.pick(None, None, "Softmax", "LogSoftmax"):
            net.op(last, axis=self.pick(1, len(net.shape) - 1))

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def sliding(self):
        window = [self.number(1, min(self.pick(3, 3, 5), side)) for side in self.net.shape[2:]]
        strides = self.pick([1, 1], [1, 1], [2, 2], [2, 1], [1, 3], window)[: self.rank]
        same = {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER")} if max(strides) <= min(window) else {}
        uneven = {"pads": [self.number(0, side - 1) for side in window * 2]}
        return window, {"strides": strides} | self.pick({}, same, uneven, uneven)

    def conv(self):
        (window, attributes), channels = self.sliding(), self.net.shape[1]
        group = self.pick(1, 1, channels, *(n for n in (2, 3, 4) if channels % n == 0))
        filters = group * (self.number(1, 20) if group == 1 else self.pick(1, 1, 2, 4))
        if "auto_pad" not in attributes and min(self.net.shape[2:]) >= 2 * max(window):
            attributes["dilations"] = [self.pick(1, 1, 2)] * self.rank
        self.net.conv(filters, window, group, **attributes)

    def pool(self):
        window, attributes = self.sliding()
        kind, extra = self.pick(("MaxPool", {}), ("AveragePool", {"count_include_pad": self.pick(0, 1)}))
        if self.net.opset >= 22 and "auto_pad" not in attributes:  # before, its shape inference is wrong
            extra["ceil_mode"] = self.pick(0, 1)
        self.net.op(kind, kernel_shape=window, **attributes, **extra)

    def skip(self):
        before = self.net.last
        for _ in range(self.number(1, 2)):
            self.net.conv(self.net.shape[1], [3] * self.rank, pads=[1] * 2 * self.rank)
        self.net.op("Add", before)

    def halve(self):
        window = [min(self.pick(2, 3), *self.net.shape[2:])] * self.rank
        self.net.op("MaxPool", kernel_shape=window, strides=window)

    def clip(self):
        net, low, high = self.net, self.pick(0.0, -0.5), self.pick(6.0, 1.0)
        net.op("Clip", min=low, max=high) if net.opset < 11 else net.op(
            "Clip", *map(net.constant, (low, high))
        )

    def turn(self):
        self.net.op("Transpose", perm=[0, *1 + self.rng.permutation(self.rank + 1)])

    def pad(self):
        net, pads = self.net, [n for _ in "ab" for n in (0, 0, *self.rng.integers(0, 3, self.rank))]
        net.op("Pad", pads=pads) if net.opset < 11 else net.op("Pad", net.constant(pads, np.int64))

    def scale(self):
        shape = self.pick([], [self.net.shape[1], *[1] * self.rank], self.net.shape[1:])
        self.net.op(self.pick("Add", "Sub", "Mul", "Div"), self.net.constant(self.rng.uniform(0.5, 2, shape)))

    def flat(self):
        net = self.net
        size = prod(net.shape[1:])
        self.pick(lambda: net.op("Flatten"), lambda: net.reshape(0, -1), lambda: net.reshape(-1, size))()
        net.gemm(self.number(1, 11), size)

    def mean(self):
        self.net.op("GlobalAveragePool")
        self.flat()

    def rows(self):
        net = self.net
        net.op("MatMul", net.random(net.shape[-1], self.number(1, 9), spread=0.4))
        net.op("Add", net.random(net.shape[-1]))


def random_net(seed, opsets=(7, 9, 11, 13, 17, 22)):
    return _RandomNet(seed, opsets).net


def quantised(path, frames, signed=True, per_channel=True, signed_weights=True):
    """The model in the QDQ format, by onnxruntime's own quantiser."""

    class Calibration(quantization.CalibrationDataReader):
        feeds = ({"x": frame} for frame in frames)

        def get_next(self):
            return next(self.feeds, None)

    kinds = {True: quantization.QuantType.QInt8, False: quantization.QuantType.QUInt8}
    target = path.with_name("qdq.onnx")
    quantization.quantize_static(
        path,
        target,
        Calibration(),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=per_channel,
        activation_type=kinds[signed],
        weight_type=kinds[signed_weights],
    )
    return target


def reference(path, frames):
    """Each output, [frame, ...]. Unoptimised, so that the nodes run as the standard defines them."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    return [np.stack(each) for each in zip(*(session.run(None, {name: f}) for f in frames), strict=True)]


def simulated(path, frames, folder, machine="aie", **budget):
    """The result of importing the model and running the design on `frames`."""
    np.save(folder / "frames.npy", frames)
    convert(path, machine, folder / "design", [folder / "frames.npy"], **budget)
    result = tilesim.run(machine, folder / "design" / "workload.yaml")
    assert result.status == "ok", str(result)
    return result


def error(found, expected):
    """The largest difference, as a share of the largest expected value."""
    assert found.shape == expected.shape
    return float(
        np.abs(found.astype(float) - expected).max() / max(np.abs(expected.astype(float)).max(), 1e-30)
    )


def output_step(path):
    """The scale of a QDQ model's output, or None if that is not quantised."""
    graph = onnx.load(path).graph
    last = next(node for node in graph.node if node.output[0] == graph.output[0].name)
    scales = {c.name: numpy_helper.to_array(c) for c in graph.initializer}
    return scales[last.input[1]].item() if last.op_type == "DequantizeLinear" else None


def assert_agrees(path, frames, folder, **options):
    """With onnxruntime, on every output, within the tolerances that docs/import.md states."""
    result = simulated(path, frames, folder, **options)
    step = output_step(path)
    for found, expected in zip(result.outputs.values(), reference(path, frames), strict=True):
        if step:
            assert found.shape == expected.shape
            assert np.rint(np.abs(found - expected).max() / step) <= STEP_TOLERANCE
        else:
            assert error(found, expected) <= FLOAT_TOLERANCE
    return result
