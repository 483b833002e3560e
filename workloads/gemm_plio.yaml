# C = A B on a grid of cores that programmable logic feeds, for an array with no memory tiles.
# The logic sends each row of cores its band of A, and each column its band of B, as one TM x TK or TK x TN
# piece after another. A piece, like each core's part of C, is in the multiplier's own blocks.
# Machines: aie1
format: 1
name: gemm-plio
params:
  ROWS: 4
  COLS: 4
  DTYPE: int8                  # or int16; with TK=32, float32
  K: 1024
  TM: 32                       # what one call multiplies
  TK: 64
  TN: 32
  OUT: "{OUT_{DTYPE}}"
  OUT_int8: int32
  OUT_int16: int32
  OUT_float32: float32
iterations: 4

inputs:
  a: {for: {r: ROWS}, dtype: "{DTYPE}", size: TM * K, data: {random: r, low: -128, high: 127}, via: plio}
  b: {for: {q: COLS}, dtype: "{DTYPE}", size: K * TN, data: {random: ROWS + q, low: -128, high: 127}, via: plio}

outputs:
  c: {for: {r: ROWS, q: COLS}, via: plio}

kernels:
  mm:
    for: {r: ROWS, q: COLS}
    use: matmul
    with: {m: TM, k: TK, n: TN, dtype: "{DTYPE}", dtype_out: "{OUT}", accumulate: K / TK}

links:
  - {for: {r: ROWS}, from: "a[r]", to: "mm[r, *].a"}
  - {for: {q: COLS}, from: "b[q]", to: "mm[*, q].b"}
  - {for: {r: ROWS, q: COLS}, from: "mm[r, q].c", to: "c[r, q]"}
