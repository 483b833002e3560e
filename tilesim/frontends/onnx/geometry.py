"""A convolution or a pool slides a window over each axis of an image, as its node's attributes say."""

from typing import NamedTuple

from tilesim.frontends.onnx.nodes import Node

_AUTO_PADS = "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"


class Axis(NamedTuple):
    size: int
    window: int
    stride: int
    before: int
    after: int
    outputs: int

    @property
    def overhang(self) -> int:
        """The last window reaches so far past the image."""
        return (self.outputs - 1) * self.stride + self.window - self.before - self.size


def window_axes(node: Node, sizes: tuple[int, ...], window: tuple[int, ...]) -> list[Axis]:
    """The axes are the rows, then the columns. A 1-D image is one row."""
    rank, mode = len(sizes), node.get("auto_pad") or "NOTSET"
    if mode not in _AUTO_PADS:
        raise ValueError(f"its auto_pad is `{mode}`, and not one of {', '.join(_AUTO_PADS)}")
    if mode == "VALID" and any(node.get("pads") or ()):
        raise ValueError("it has pads, and also the auto_pad `VALID`")
    pads = (mode == "NOTSET" and node.get("pads")) or [0] * 2 * rank
    axes = [Axis(1, 1, 1, 0, 0, 1)] * (2 - rank)
    for size, side, stride, before, after in zip(
        sizes, window, node.get("strides") or [1] * rank, pads[:rank], pads[rank:], strict=True
    ):
        if min(side, stride) < 1 or min(before, after) < 0:
            raise ValueError("a window and a stride are at least 1, and padding at least 0")
        if mode.startswith("SAME"):
            total = max(0, (-(-size // stride) - 1) * stride + side - size)
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
            after = total - before
        room = size + before + after - side
        outputs = room // stride + 1
        if node.get("ceil_mode") and room % stride and outputs * stride < size + before:
            outputs += 1
        if outputs < 1:
            raise ValueError(f"its window of {list(window)} is larger than its input of {list(sizes)}")
        axes.append(Axis(size, side, stride if outputs > 1 else 1, before, after, outputs))
    return axes


def dilations_of(node: Node, window: tuple[int, ...]) -> list[int]:
    """`window` is the shape of a convolution's filter, with which the node must agree."""
    gaps = node.get("dilations") or [1] * len(window)
    if len(gaps) != len(window) or min(gaps, default=1) < 1:
        raise ValueError(f"its dilations of {gaps} don't suit a window of {list(window)}")
    if tuple(node.get("kernel_shape") or window) != window:
        raise ValueError(
            f"its kernel_shape is {node.get('kernel_shape')}, but its weights have {list(window)}"
        )
    return list(gaps)
