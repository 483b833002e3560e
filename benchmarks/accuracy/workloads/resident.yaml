# One core calls a matrix kernel again and again, with no DMA. A shares its bank with the stack.
# The ports are there only to end the run, some time after the program has.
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
inputs:
  tick: {dtype: int32, size: 4, data: zeros}
outputs:
  tock: {}
memories:
  a: {at: &tile [0, 2], address: 2 kB, dtype: "{TYPE}", size: TM * TK, data: zeros}
  b: {at: *tile, address: 16 kB, dtype: "{TYPE}", size: TK * TN, data: zeros}
  c: {at: *tile, address: 32 kB, dtype: "{OUT}", size: TM * TN, data: zeros}
kernels:
  work:
    use: npu.py:blocked
    with:
      types: ["{TYPE}", "{OUT}"]
      size: [TM, TK, TN]
      tile: [R, S, T]
      block: [TALL, WIDE]
      by_columns: [B_COLUMNS, C_COLUMNS]
    memories: {a: a, b: b, c: c}
  timer: {in: {x: {dtype: int32, size: 4}}, out: {y: {dtype: int32, size: 4}}, cycles: 10**6}
cores:
  main: {at: *tile, steps: [{repeat: 4, steps: [call: work]}]}
links: [tick -> timer.x, timer.y -> tock]
