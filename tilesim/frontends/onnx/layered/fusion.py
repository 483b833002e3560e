"""A layer that only scales, shifts or activates its input joins the layer before it, if nothing else reads that."""

from collections import Counter
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.layered.tensors import Entry, Read
from tilesim.mapping.layers.network import Strided

_ARITHMETIC = "add", "subtract", "multiply", "divide", "maximum", "minimum"
_ACTIVATING = "conv", "matmul", "activation", *_ARITHMETIC
_CLIPPING = *_ACTIVATING, "depthwise", "max_pool", "average_pool"
_NONLINEAR = {"function", "low", "high", "step"}


def fused(entries: list[Entry], outputs: list[Read]) -> tuple[list[Entry], list[Read]]:
    """Entries that no output needs are dropped too."""
    entries = _needed(entries, outputs)
    readers = Counter(
        read.entry for read in (*outputs, *(read for entry in entries for read in entry.inputs))
    )
    hosts: dict[Entry, Entry] = {}
    for entry in entries:
        entry.inputs = [Read(hosts.get(read.entry, read.entry), read.loops) for read in entry.inputs]
        for read in entry.inputs:
            if readers[read.entry] == 1 and _is_whole(read, entry) and _absorbs(read.entry, entry):
                hosts[entry], readers[read.entry] = read.entry, readers[entry]
                break
    outputs = [Read(hosts.get(read.entry, read.entry), read.loops) for read in outputs]
    return _needed(entries, outputs), outputs


def _needed(entries: list[Entry], outputs: list[Read]) -> list[Entry]:
    wanted = {read.entry for read in outputs}
    for entry in reversed(entries):
        wanted.update(read.entry for read in entry.inputs if entry in wanted)
    return [entry for entry in entries if entry in wanted or entry.use == "input"]


def _is_whole(read: Read, reader: Entry) -> bool:
    """The reader takes all of the tensor in order, and gives as much."""
    whole = Strided.of(read.entry.shape)
    return (
        reader.shape == read.loops.sizes
        and (read.loops.offset, read.loops.sizes[-1], read.loops.count) == (0, whole.sizes[-1], whole.count)
        and all(
            size == 1 or ours == theirs
            for size, ours, theirs in zip(
                reader.shape, read.loops.strides, Strided.of(reader.shape).strides, strict=True
            )
        )
    )


def _absorbs(host: Entry, entry: Entry) -> bool:
    if entry.use == "activation":
        return _activates(host, entry.keys)
    constants = [read for read in entry.inputs if read.entry.use == "constant"]
    if (
        entry.use not in _ARITHMETIC[:4]
        or len(constants) != 1
        or constants[0].loops.count not in (1, entry.shape[-1])
    ):
        return False
    values, is_first = constants[0].entry.keys["data"].reshape(-1), constants[0] is entry.inputs[0]
    if constants[0].loops.sizes[-1] != values.size or (entry.use == "divide" and is_first):
        return False
    sign = -1 if is_first else 1
    gain, offset = {
        "add": (1, values),
        "subtract": (sign, -sign * values),
        "multiply": (values, 0),
        "divide": (1 / values, 0),
    }[entry.use]
    return _scales(host, gain, offset)


def _activates(host: Entry, keys: dict[str, Any]) -> bool:
    own, rest = host.keys, {key: value for key, value in keys.items() if key not in ("scale", "offset")}
    if "step" in own:
        return own.items() >= keys.items()  # it is quantised again, in the same way
    # A window's kernel clips but doesn't round, so its result keeps the bits that the model would drop.
    rest = rest if host.use in _ACTIVATING else {key: value for key, value in rest.items() if key != "step"}
    if not keys or (
        keys.keys() & _NONLINEAR and host.use not in (_ACTIVATING if "function" in rest else _CLIPPING)
    ):
        return False
    if "function" in rest and not _NONLINEAR.isdisjoint(own):
        return False
    if keys.keys() - _NONLINEAR - {"alpha"} and not _scales(
        host, keys.get("scale", 1), keys.get("offset", 0)
    ):
        return False
    low, high = rest.pop("low", -inf), rest.pop("high", inf)
    bounds = {key: min(max(own.get(key, end), low), high) for key, end in (("low", -inf), ("high", inf))}
    own |= rest | {key: bound for key, bound in bounds.items() if abs(bound) < inf}
    return True


def _scales(host: Entry, gain: Any, offset: Any) -> bool:
    """The host's result is multiplied by `gain` and `offset` is added, each a number or one for each channel."""
    keys, ones = host.keys, np.ones(host.shape[-1], np.float32)
    gains: NDArray[Any] = np.asarray(gain * ones, np.float32)
    if not _NONLINEAR.isdisjoint(keys) or not np.isfinite(gains).all():
        return False
    if host.use in ("layer_norm", "rms_norm"):
        keys["gain"] = keys.get("gain", 1) * gains
    elif "weights" in keys:
        scaled = "scales" if "scales" in keys else "weights"
        keys[scaled], offset = (keys[scaled].T * gains).T, offset / keys.get("scale", 1)
    elif host.use == "matmul" and not np.any(offset) and np.ndim(gain) == 0:
        keys["scale"] = keys.get("scale", 1) * gain
        return True
    else:
        return False
    if "bias" in keys or np.any(offset):
        keys["bias"] = np.asarray(keys.get("bias", 0) * gains + offset, np.float32)
    return True
