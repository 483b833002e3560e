# C = A B on a grid of cores. Each row of cores hears one broadcast of A, each column one of B, and C is
# gathered by column. Memory tiles cut the row-major matrices into the multiplier's blocks, and all ports
# share the machine's DRAM bandwidth (`--set machine.interface.dram.bandwidth=12.8GB/s`).
# Machines: aie npu1 npu2
format: 1
name: gemm
params:
  ROWS: 4
  COLS: 4
  DTYPE: int8                  # or int16, bfloat16
  M: 512
  K: 512
  N: 512
  TM: 64                       # what one call multiplies
  TK: 64
  TN: 64
  OUT: "{OUT_{DTYPE}}"
  R: "{R_{DTYPE}}"             # a multiple of the multiplier's shape, R x S x T; on npu2, T is 8 for every type
  S: "{S_{DTYPE}}"
  T: "{T_{DTYPE}}"
  OUT_int8: int32
  OUT_int16: int32
  OUT_bfloat16: float32
  R_int8: 8
  R_int16: 4
  R_bfloat16: 4
  S_int8: 8
  S_int16: 4
  S_bfloat16: 8
  T_int8: 8
  T_int16: 4
  T_bfloat16: 4
  DOWN: M / (ROWS * TM)        # times that the grid moves over C
  ACROSS: N / (COLS * TN)

inputs:
  a: {dtype: "{DTYPE}", size: M * K, data: {random: 1, low: -128, high: 127}, via: dram}
  b: {dtype: "{DTYPE}", size: K * N, data: {random: 2, low: -128, high: 127}, via: dram}

outputs:
  c: {shape: [M, N], via: dram}

buffers:
  a_tile: {for: {r: ROWS}, dtype: "{DTYPE}", size: TM * TK, depth: 2}
  b_tile: {for: {q: COLS}, dtype: "{DTYPE}", size: TK * TN, depth: 2}
  c_column: {for: {q: COLS}, dtype: "{OUT}", size: ROWS * TM * TN, depth: 2}

kernels:
  mm:
    for: {r: ROWS, q: COLS}
    use: matmul
    with: {m: TM, k: TK, n: TN, dtype: "{DTYPE}", dtype_out: "{OUT}", block: [R, S, T], accumulate: K / TK}

links:
  - for: {r: ROWS}
    from: a
    to: a_tile[r]
    read: {offset: r * TM * K, sizes: [DOWN, ACROSS, K / TK, TM, TK], strides: [ROWS * TM * K, 0, TK, K, 1]}
  - for: {r: ROWS}
    from: a_tile[r]
    to: mm[r, *].a
    read: {sizes: [TM / R, TK / S, R, S], strides: [R * TK, S, TK, 1]}
  - for: {q: COLS}
    from: b
    to: b_tile[q]
    read: {offset: q * TN, sizes: [DOWN, ACROSS, K, TN], strides: [0, COLS * TN, N, 1]}
  - for: {q: COLS}
    from: b_tile[q]
    to: mm[*, q].b
    read: {sizes: [TK / S, TN / T, S, T], strides: [S * TN, T, TN, 1]}
  - for: {r: ROWS, q: COLS}
    from: mm[r, q].c
    to: c_column[q]
    write: {offset: r * TM * TN, sizes: [TM / R, TN / T, R, T], strides: [R * TN, T, TN, 1]}
  - for: {q: COLS}
    from: c_column[q]
    to: c
    write: {offset: q * TN, sizes: [DOWN, ACROSS, ROWS * TM, TN], strides: [ROWS * TM * N, COLS * TN, N, 1]}
