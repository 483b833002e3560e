# C = A B as MLIR-AIE's whole-array design does it. An iteration makes one tile of C in each core.
# A's rows share FEEDS channels from DRAM, and each column has its own for B and for C.
params:
  TYPE: bfloat16
  OUT: bfloat16
  TM: 64
  TK: 64
  TN: 64
  R: 4
  S: 8
  T: 4
  TALL: 4
  WIDE: 4
  B_COLUMNS: 0
  C_COLUMNS: 0
  ROWS: 4
  COLS: 4
  FEEDS: 4
  STEPS: 16                    # along the inner dimension
iterations: 4
borrow_neighbours: false
inputs:
  a: {for: &feeds {f: FEEDS}, dtype: "{TYPE}", size: STEPS * ROWS / FEEDS * TM * TK}
  b: {for: &columns {q: COLS}, dtype: "{TYPE}", size: STEPS * TK * TN}
buffers:
  a_tiles: {for: *feeds, at: [f, 1], dtype: "{TYPE}", size: ROWS / FEEDS * TM * TK, depth: 2}
  b_tile: {for: *columns, at: [q, 1], dtype: "{TYPE}", size: TK * TN, depth: 2}
  c_column: {for: *columns, at: [q, 1], dtype: "{OUT}", size: ROWS * TM * TN, depth: 2}
kernels:
  work:
    for: &cores {r: ROWS, q: COLS}
    at: [q, 2 + r]
    use: npu.py:blocked
    with:
      types: ["{TYPE}", "{OUT}"]
      size: [TM, TK, TN]
      tile: [R, S, T]
      block: [TALL, WIDE]
      by_columns: [B_COLUMNS, C_COLUMNS]
      calls: STEPS
outputs:
  c: {for: *columns}
links:
  - {for: *feeds, from: "a[f]", to: "a_tiles[f]"}
  - for: {r: ROWS}
    from: a_tiles[r * FEEDS // ROWS]
    to: work[r, *].a
    read: {offset: r % (ROWS / FEEDS) * TM * TK, sizes: [TM * TK]}
  - {for: *columns, from: "b[q]", to: "b_tile[q]"}
  - {for: *columns, from: "b_tile[q]", to: "work[*, q].b"}
  - {for: *cores, from: "work[r, q].c", to: "c_column[q]", depth: 1, write: {offset: r * TM * TN, sizes: [TM * TN]}}
  - {for: *columns, from: "c_column[q]", to: "c[q]"}
