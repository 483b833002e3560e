# DRAM to a memory tile and back. The way back reads one word in every STRIDE.
params: {WORDS: 256, STRIDE: 1, DEPTH: 1, PASSES: 1}
inputs:
  x: {dtype: int32, size: PASSES * WORDS * STRIDE, data: ramp}
buffers:
  held: {dtype: int32, size: WORDS * STRIDE, depth: DEPTH}
outputs:
  y: {}
links:
  - x -> held
  - {from: held, to: y, read: {sizes: [WORDS], strides: [STRIDE]}}
