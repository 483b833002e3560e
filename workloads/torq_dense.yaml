# An int8 fully connected layer with ReLU, on one Torq slice.
# Machines: torq
format: 1
name: torq_dense
params: {BATCH: 4, INPUTS: 256, OUTPUTS: 128}
iterations: 4

inputs:
  x: {dtype: int8, size: BATCH * INPUTS, data: {random: 1}}

buffers:
  rows: {dtype: int8, size: BATCH * INPUTS}
  results: {dtype: int8, size: BATCH * OUTPUTS}

kernels:
  layer:
    use: dense
    with:
      batch: BATCH
      inputs: INPUTS
      outputs: OUTPUTS
      weights: {random: 2}
      bias: {random: 3, low: -20000, high: 20000}
      scale: 1500
      shift: 20
      zero_point: -128         # which is also the least int8, so the clamp is the ReLU
    buffers: {in: rows, out: results}

outputs:
  y: {shape: [BATCH, OUTPUTS]}

sequencer:
  - {upload: x, to: rows}
  - {launch: layer, after: rows}
  - {download: results, to: y, after: layer}
