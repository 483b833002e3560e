# C = A B on one core, with its kernel in C++. It needs the `cpp` extra.
# Memory tiles cut the row-major matrices into the multiplier's 4 x 8 and 8 x 8 tiles, and join C again.
# Machines: aie npu2
format: 1
name: gemm-cpp
params: {M: 64, K: 64, N: 64}
iterations: 4

inputs:
  a: {dtype: int8, size: M * K, data: {random: 1, low: -128, high: 127}}
  b: {dtype: int8, size: K * N, data: {random: 2, low: -128, high: 127}}

buffers:
  a_rows: {dtype: int8, size: M * K, depth: 2}
  b_rows: {dtype: int8, size: K * N, depth: 2}
  c_rows: {dtype: int32, size: M * N, depth: 2}

kernels:
  mm:
    use: "matmul.cc:matmul<{M}, {K}, {N}>"
    in: {a: {size: M * K}, b: {size: K * N}}
    out: {c: {size: M * N}}

outputs:
  c: {shape: [M, N]}

links:
  - a -> a_rows
  - b -> b_rows
  - {from: a_rows, to: mm.a, read: {sizes: [M / 4, K / 8, 4, 8], strides: [4 * K, 8, K, 1]}}
  - {from: b_rows, to: mm.b, read: {sizes: [K / 8, N / 8, 8, 8], strides: [8 * N, 8, N, 1]}}
  - {from: mm.c, to: c_rows, write: {sizes: [M / 4, N / 8, 4, 8], strides: [4 * N, 8, N, 1]}}
  - c_rows -> c
