"""This benchmark shows what the search finds, and how long it takes. It needs the `onnx` extra.

python benchmarks/tuning.py [cnn] [fft] [import]
"""

import os
import sys
import time
from collections.abc import Callable
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import tilesim
from tilesim.api.result import Result


def save_cnn(path: Path) -> Path:
    """Writes the network of cnn.yaml as an ONNX model, with the same uint8 input."""
    shapes = {
        "w1": (16, 1, 6, 6),
        "b1": (16,),
        "w2": (16, 16, 6, 6),
        "b2": (16,),
        "w3": (10, 6160),
        "b3": (10,),
    }
    random, nodes = (
        np.random.default_rng(0),
        [helper.make_node("Cast", ["image"], ["x0"], to=TensorProto.FLOAT)],
    )
    arrays = {name: random.uniform(-1, 1, shape) / prod(shape[1:]) ** 0.5 for name, shape in shapes.items()}
    for n in 1, 2:
        nodes += [
            helper.make_node("Conv", [f"x{n - 1}", f"w{n}", f"b{n}"], [f"sums{n}"], strides=[2, 2]),
            helper.make_node("Relu", [f"sums{n}"], [f"relu{n}"]),
            helper.make_node("MaxPool", [f"relu{n}"], [f"x{n}"], kernel_shape=[2, 2], strides=[2, 2]),
        ]
    nodes += [
        helper.make_node("Flatten", ["x2"], ["features"]),
        helper.make_node("Gemm", ["features", "w3", "b3"], ["logits"], transB=1),
        helper.make_node("Softmax", ["logits"], ["classes"]),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.UINT8, [1, 1, 196, 580])
    classes = helper.make_tensor_value_info("classes", TensorProto.FLOAT, [1, 10])
    weights = [numpy_helper.from_array(array.astype(np.float32), name) for name, array in arrays.items()]
    graph = helper.make_graph(nodes, "cnn", [image], [classes], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


CASES: dict[str, Callable[[Path], Result]] = {
    "cnn": lambda out: tilesim.tune("aie", "cnn", out),
    "fft": lambda out: tilesim.tune("aie", "fft", out, set={"KER_ILV": 1}),
    "import": lambda out: tilesim.import_model(save_cnn(out / "cnn.onnx"), out=out / "design", tiles=304),
}


def main() -> None:
    for name in sys.argv[1:] or CASES:
        wall, cpu = time.monotonic(), sum(os.times()[:4])
        with TemporaryDirectory() as folder:
            report = CASES[name](Path(folder)).report
        print(
            f"{name}: {report['period_cycles']:,.0f} cycles on {report['resources']['compute_tiles']} cores, "
            f"in {time.monotonic() - wall:.0f} s and {sum(os.times()[:4]) - cpu:.0f} s of CPU"
        )


if __name__ == "__main__":
    main()
