# The network of fc.yaml on the Torq NPU, in bfloat16. Each slice takes its share of the batch through both layers.
# A slice has no exponential here, so the result is the logits: their greatest is the softmax's greatest.
# Machines: torq
format: 1
name: fc_torq
params:
  BATCH: 10
  DIGITS: mnist/digits.npy
  IMAGES: 80                   # in that file
  SLICES: 2
  SHARE: BATCH / SLICES
iterations: IMAGES / BATCH

inputs:
  digits: {dtype: bfloat16, size: BATCH * 784, data: "{DIGITS}"}

buffers:
  x: {for: {s: SLICES}, dtype: bfloat16, size: SHARE * 784}
  hidden: {for: {s: SLICES}, dtype: bfloat16, size: SHARE * 64}
  logits: {for: {s: SLICES}, dtype: float32, size: SHARE * 10}

kernels:
  layer1:
    for: {s: SLICES}
    slice: s
    use: dense
    with:
      batch: SHARE
      inputs: 784
      outputs: 64
      dtype: bfloat16
      weights: mnist/w1.npy
      transposed: true
      bias: mnist/b1.npy
      low: 0
      high: 6
    buffers: {in: "x[s]", out: "hidden[s]"}
  layer2:
    for: {s: SLICES}
    slice: s
    use: dense
    with:
      batch: SHARE
      inputs: 64
      outputs: 10
      dtype: bfloat16
      dtype_out: float32
      weights: mnist/w2.npy
      transposed: true
      bias: mnist/b2.npy
    buffers: {in: "hidden[s]", out: "logits[s]"}

outputs:
  predicted: {shape: [BATCH, 10], print: argmax}

sequencer:
  - for: {s: SLICES}
    do:
      - {upload: digits, to: "x[s]", read: {offset: s * SHARE * 784, sizes: SHARE * 784}}
      - {launch: "layer1[s]", after: "x[s]"}
  - for: {s: SLICES}
    do:
      - {launch: "layer2[s]", after: "layer1[s]"}
      - {download: "logits[s]", to: predicted, write: {offset: s * SHARE * 10, sizes: SHARE * 10}, after: "layer2[s]"}
