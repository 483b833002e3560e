# The 64 x 64 x 64 int8 multiply of AMD's AIE-ML programming tutorial. Memory tiles cut rows into tiles.
params: {OUT: int32, TOGETHER: 1}
iterations: 4
inputs:
  a: &matrix {dtype: int8, size: 64 * 64, data: ramp, bits: 128, clock: 250 MHz}
  b: *matrix
buffers:
  tile_a: {dtype: int8, size: 64 * 64, depth: 2}
  tile_b: {dtype: int8, size: 64 * 64, depth: 2}
  untile: {dtype: "{OUT}", size: 64 * 64, depth: 2}
kernels:
  work: {use: "tutorials.py:matmul", with: {dtype_out: "{OUT}", together: TOGETHER}}
outputs:
  out: {bits: 128, clock: 250 MHz, shape: [64, 64]}
links:
  - a -> tile_a
  - b -> tile_b
  - {from: tile_a, to: work.a, read: {sizes: [16, 4, 4, 16], strides: [256, 16, 64, 1]}}
  - {from: tile_b, to: work.b, read: {sizes: [8, 64, 8], strides: [8, 64, 1]}}
  - {from: work.c, to: untile, write: {sizes: [16, 8, 4, 8], strides: [256, 8, 64, 1]}}
  - untile -> out
