# Each of CORES cores multiplies rows of a matrix, as they stream from DRAM, by a vector that it keeps.
params: {CORES: 1, ROWS: 4, K: 2048, CALLS: 2}
iterations: 8
borrow_neighbours: false
inputs:
  a: {for: &all {i: CORES}, dtype: bfloat16, size: CALLS * ROWS * K}
kernels:
  work: {for: *all, use: "npu.py:matrix_vector", with: {rows: ROWS, columns: K}}
outputs:
  y: {for: *all}
links:
  - {for: *all, from: "a[i]", to: "work[i].a"}
  - {for: *all, from: "work[i].c", to: "y[i]"}
