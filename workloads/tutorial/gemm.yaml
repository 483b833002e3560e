# The four kernels of docs/kernel-tutorial.md and the library's own, side by side on the same data.
name: kernel-tutorial

inputs:
  a: {dtype: int8, size: 64 * 64, data: {random: 1, low: -128, high: 127}}
  b: {dtype: int8, size: 64 * 64, data: {random: 2, low: -128, high: 127}}

kernels:
  scalar: {use: "gemm.py:scalar"}
  vector: {use: "gemm.py:vector"}
  unrolled: {use: "gemm.py:unrolled"}
  paired: {use: "gemm.py:paired"}
  library: {use: matmul, with: {m: 64, k: 64, n: 64, dtype: int8, dtype_out: int32}}

outputs:
  c_scalar: {}
  c_vector: {}
  c_unrolled: {}
  c_paired: {}
  c_library: {}

links:
  - {from: a, to: [scalar.a, vector.a, unrolled.a, paired.a, library.a]}
  - {from: b, to: [scalar.b, vector.b, unrolled.b, paired.b, library.b]}
  - scalar.c -> c_scalar
  - vector.c -> c_vector
  - unrolled.c -> c_unrolled
  - paired.c -> c_paired
  - library.c -> c_library
