# LANES channels read DRAM into memory tiles, and as many write it. In each block, one way may move only a few words.
params: {LANES: 1, READ: 8192, WRITTEN: 8192, BLOCKS: 2, ROW: READ, STRIDE: ROW}
iterations: 40
inputs:
  x: {for: &all {i: LANES}, dtype: int32, size: BLOCKS * READ / ROW * STRIDE}
buffers:
  stage: {for: *all, dtype: int32, size: 8192, depth: 2}
outputs:
  y: {for: *all}
links:
  - {for: *all, from: "x[i]", to: "stage[i]", read: {sizes: [BLOCKS * READ / ROW, ROW], strides: [STRIDE, 1]}, write: {sizes: [READ]}}
  - {for: *all, from: "stage[i]", to: "y[i]", read: {sizes: [WRITTEN]}}
