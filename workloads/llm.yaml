# A decoder makes one token, as Llama does. Its layers take turns on the array, and every weight is read from
# DRAM once. The sizes here are small; for Llama 3.2 1B, add --timing-only and
#   --set LAYERS=16 --set WIDTH=2048 --set HEADS=32 --set KV_HEADS=8 --set HEAD=64 --set HIDDEN=8192
#   --set VOCABULARY=128256 --set CONTEXT=1024
# Machines: npu2
format: 1
name: llm
params:
  LAYERS: 2
  WIDTH: 128
  HEADS: 4
  KV_HEADS: 2                  # each serves HEADS / KV_HEADS queries
  HEAD: 32
  HIDDEN: 256
  VOCABULARY: 512
  CONTEXT: 64                  # tokens that are attended to, the new one included
  BITS: 4                      # of a weight: 4, 8 or 16
  GROUP: 32                    # weights that share a scale; 16-bit weights have none
  Q: HEADS * HEAD
  KV: KV_HEADS * HEAD
  SHARED: HEADS / KV_HEADS
  MOST: 2 ** (BITS - 1) - 1    # the weights are random, and scaled so that sums neither grow nor fade
  SCALE: 0.2 / MOST
  SPREAD: "{SPREAD_{BITS}}"
  SPREAD_4: MOST
  SPREAD_8: MOST
  SPREAD_16: 0.15
tokens: 1

inputs:
  token: {dtype: int32, shape: 1, data: {random: 1, low: 0, high: VOCABULARY - 1}}
  turns: {shape: HEAD, data: {random: 2}}  # the cosines, then the sines, of the token's position

layers:
  x: {use: gather, in: token, shape: [VOCABULARY, WIDTH], table: {random: 3}}
  block:
    for: {l: LAYERS}
    layers:
      norm1: {use: rms_norm, in: x, gain: {random: 100 * l + 10, low: 0.5, high: 1.5}}
      qkv:
        <<: &weighted {use: matmul, bits: BITS, group: GROUP, scales: {random: 4, low: SCALE / 2, high: SCALE}}
        in: norm1
        filters: Q + 2 * KV
        weights: {random: 100 * l + 11, low: -SPREAD, high: SPREAD}
      turned: {use: rope, in: [{from: qkv, sizes: [HEADS + KV_HEADS, HEAD]}, turns]}
      past_keys: {use: constant, shape: [CONTEXT - 1, KV], data: {random: 100 * l + 12}}
      past_values: {use: constant, shape: [CONTEXT - 1, KV], data: {random: 100 * l + 13}}
      keys: {use: concat, axis: 0, in: [past_keys, {from: turned, offset: Q, sizes: [1, KV]}]}
      values: {use: concat, axis: 0, in: [past_values, {from: qkv, offset: Q + KV, sizes: [1, KV]}]}
      scores:
        use: matmul
        in:
          - {from: turned, sizes: [KV_HEADS, SHARED, HEAD]}
          - {from: keys, sizes: [KV_HEADS, CONTEXT, HEAD], strides: [HEAD, KV, 1]}
        transposed: true
        normalise: true
      shares: {use: softmax, in: scores}
      heads: {use: matmul, in: [shares, {from: values, sizes: [KV_HEADS, CONTEXT, HEAD], strides: [HEAD, KV, 1]}]}
      attended:
        <<: *weighted
        in: {from: heads, sizes: [1, Q]}
        filters: WIDTH
        weights: {random: 100 * l + 14, low: -SPREAD, high: SPREAD}
      h: {use: add, in: [x, attended]}
      norm2: {use: rms_norm, in: h, gain: {random: 100 * l + 15, low: 0.5, high: 1.5}}
      gate:
        <<: *weighted
        in: norm2
        filters: HIDDEN
        weights: {random: 100 * l + 16, low: -SPREAD, high: SPREAD}
        function: silu
      up: {<<: *weighted, in: norm2, filters: HIDDEN, weights: {random: 100 * l + 17, low: -SPREAD, high: SPREAD}}
      gated: {use: multiply, in: [gate, up]}
      down: {<<: *weighted, in: gated, filters: WIDTH, weights: {random: 100 * l + 18, low: -SPREAD, high: SPREAD}}
      x: {use: add, in: [h, down]}
  norm: {use: rms_norm, in: x, gain: {random: 5, low: 0.5, high: 1.5}}
  logits: {<<: *weighted, in: norm, filters: VOCABULARY, weights: {random: 6, low: -SPREAD, high: SPREAD}}

outputs:
  next: {from: logits, print: argmax}
