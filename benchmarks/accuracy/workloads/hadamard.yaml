# The Vitis DSP library's elementwise product.
params: {A: int16, B: int16, LENGTH: 16, FRAMES: 1}
iterations: 64
inputs:
  a: {dtype: "{A}", size: LENGTH * FRAMES, data: ramp}
  b: {dtype: "{B}", size: LENGTH * FRAMES, data: ramp}
kernels:
  work: {use: "dsplib.py:hadamard", with: {a: "{A}", b: "{B}", length: LENGTH, frames: FRAMES}}
outputs:
  out: {}
links: [a -> work.a, b -> work.b, work.c -> out]
