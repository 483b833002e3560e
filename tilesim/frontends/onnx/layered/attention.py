"""The standard's Attention and RotaryEmbedding become few layers. Their rarer forms are left to their definitions."""

import numpy as np

from tilesim.frontends.onnx.layered import products
from tilesim.frontends.onnx.layered.formulas import Value, along, computed
from tilesim.frontends.onnx.layered.site import Site
from tilesim.frontends.onnx.views import Unsupported
from tilesim.mapping.layers.network import HUGE


def rotary(site: Site) -> Value:
    """The standard's RotaryEmbedding has its cosines and sines either by position, or picked already."""
    node, x = site.node, site.tensor()
    cos, sin = node.reals(1), node.reals(2)
    heads = (
        x
        if len(x.shape) == 4
        else x.reshaped(*x.shape[:2], node.get("num_heads"), -1).transposed((0, 2, 1, 3))
    )
    size = heads.shape[-1]
    if node.get("interleaved") or {2 * cos.shape[-1], node.get("rotary_embedding_dim") or size} != {size}:
        raise Unsupported("it turns neighbouring elements, or only a part of each head")
    turns = np.concatenate([cos, sin], -1)
    turns = turns[node.constant(3).values] if node.has(3) else turns
    inputs = [site.draft.read(heads), site.draft.read(site.draft.constant(turns[:, np.newaxis]))]
    result = site.draft.add("rope", heads.shape, inputs)
    return result if len(x.shape) == 4 else result.transposed((0, 2, 1, 3)).reshaped(*x.shape)


def attention(site: Site) -> Value:
    node, draft = site.node, site.draft
    if any(map(node.has, range(4, len(site.values)))) or node.get("softcap"):
        raise Unsupported("it has a cache of past keys, or a softcap")
    q, k, v = (
        x if len(x.shape) == 4 else x.reshaped(*x.shape[:2], node.get(count), -1).transposed((0, 2, 1, 3))
        for x, count in zip(
            map(site.tensor, range(3)), ("q_num_heads", "kv_num_heads", "kv_num_heads"), strict=True
        )
    )
    (batch, heads, queries, size), shared = q.shape, k.shape[1]
    k, v = (x.reshaped(batch, shared, 1, *x.shape[2:]) for x in (k, v))
    scores = products.matmul(
        draft, q.reshaped(batch, shared, -1, queries, size), k.at(k.places.swapaxes(-1, -2))
    )
    value = site.formula(
        "activation", scores.reshaped(batch, heads, queries, -1), scale=node.get("scale", size**-0.5)
    )
    if node.has(3):
        mask = site.term(3)
        if mask.shape[-1] < k.shape[-2]:
            raise Unsupported("its mask is shorter than its keys")
        if site.is_boolean[3]:  # true lets a key through
            mask = (
                (mask - 1) * HUGE
                if isinstance(mask, np.ndarray)
                else site.formula("activation", mask, scale=HUGE, offset=-HUGE)
            )
        value = site.formula("add", value, mask)
    if node.get("is_causal"):
        value = site.formula("add", value, np.triu(np.full(value.shape[-2:], -HUGE), 1))
    shares = along(draft, "softmax", computed(draft, value), (3,))
    result = products.matmul(draft, shares.reshaped(*scores.shape), v).reshaped(batch, heads, queries, -1)
    return (
        result
        if len(site.value().shape) == 4
        else result.transposed((0, 2, 1, 3)).reshaped(batch, queries, -1)
    )
