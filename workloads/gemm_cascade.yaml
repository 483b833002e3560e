# gemm.yaml with the inner dimension spread over CHAIN cores, which pass their sums along the cascade.
# Only the last core of a chain holds any of C.
format: 1
name: gemm-cascade
params:
  ROWS: 2
  COLS: 2
  CHAIN: 4                     # 3 or more
  STEPS: K / (CHAIN * TK)      # calls that add into one tile of C
  DTYPE: int8                  # or int16, bfloat16
  M: 512
  K: 512
  N: 512
  TM: 64                       # what one call multiplies
  TK: 64
  TN: 64
  OUT: "{OUT_{DTYPE}}"
  R: 4                         # the multiplier's native shape, R x S x T
  S: "{S_{DTYPE}}"
  T: "{T_{DTYPE}}"
  OUT_int8: int32
  OUT_int16: int32
  OUT_bfloat16: float32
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
  a_tile: {for: {r: ROWS, s: CHAIN}, dtype: "{DTYPE}", size: TM * TK, depth: 2}
  b_tile: {for: {q: COLS, s: CHAIN}, dtype: "{DTYPE}", size: TK * TN, depth: 2}
  c_column: {for: {q: COLS}, dtype: "{OUT}", size: ROWS * TM * TN, depth: 2}

kernels:
  first:
    for: {r: ROWS, q: COLS}
    use: matmul
    with: &tile {m: TM, k: TK, n: TN, dtype: "{DTYPE}", dtype_out: "{OUT}", block: [R, S, T], cascade: first}
  middle:
    for: {r: ROWS, q: COLS, s: CHAIN - 2}
    use: matmul
    with: {<<: *tile, cascade: middle}
  last:
    for: {r: ROWS, q: COLS}
    use: matmul
    with: {<<: *tile, cascade: last, accumulate: STEPS}

links:
  - for: {r: ROWS, s: CHAIN}
    from: a
    to: a_tile[r, s]
    read:
      offset: r * TM * K + s * TK
      sizes: [DOWN, ACROSS, STEPS, TM, TK]
      strides: [ROWS * TM * K, 0, CHAIN * TK, K, 1]
  - for: {q: COLS, s: CHAIN}
    from: b
    to: b_tile[q, s]
    read:
      offset: s * TK * N + q * TN
      sizes: [DOWN, ACROSS, STEPS, TK, TN]
      strides: [0, COLS * TN, CHAIN * TK * N, N, 1]

  - for: {r: ROWS}
    from: a_tile[r, 0]
    to: first[r, *].a
    read: &a_blocks {sizes: [TM / R, TK / S, R, S], strides: [R * TK, S, TK, 1]}
  - {for: {r: ROWS, s: CHAIN - 2}, from: "a_tile[r, s + 1]", to: "middle[r, *, s].a", read: *a_blocks}
  - {for: {r: ROWS}, from: "a_tile[r, CHAIN - 1]", to: "last[r, *].a", read: *a_blocks}
  - for: {q: COLS}
    from: b_tile[q, 0]
    to: first[*, q].b
    read: &b_blocks {sizes: [TK / S, TN / T, S, T], strides: [S * TN, T, TN, 1]}
  - {for: {q: COLS, s: CHAIN - 2}, from: "b_tile[q, s + 1]", to: "middle[*, q, s].b", read: *b_blocks}
  - {for: {q: COLS}, from: "b_tile[q, CHAIN - 1]", to: "last[*, q].b", read: *b_blocks}

  - {for: {r: ROWS, q: COLS}, from: "first[r, q].cascade_out", to: "middle[r, q, 0].cascade_in"}
  - for: {r: ROWS, q: COLS, s: CHAIN - 3}
    from: middle[r, q, s].cascade_out
    to: middle[r, q, s + 1].cascade_in
  - {for: {r: ROWS, q: COLS}, from: "middle[r, q, CHAIN - 3].cascade_out", to: "last[r, q].cascade_in"}

  - for: {r: ROWS, q: COLS}
    from: last[r, q].c
    to: c_column[q]
    write: {offset: r * TM * TN, sizes: [TM / R, TN / T, R, T], strides: [R * TN, T, TN, 1]}
  - for: {q: COLS}
    from: c_column[q]
    to: c
    write: {offset: q * TN, sizes: [DOWN, ACROSS, ROWS * TM, TN], strides: [ROWS * TM * N, COLS * TN, N, 1]}
