# The Add kernel of Torq's kernel guide: the weighted sum of two int8 vectors, rescaled to int16.
# `tilesim kernel torq torq_add add` prints its NDLs. With HOIST=false it loads its weights and bias in the inner loops.
# Machines: torq
format: 1
name: torq_add
params:
  SIZE: 1024
  DISTANCE: SIZE               # from the first vector to the second, in LRAM
  HOIST: true

inputs:
  a: {dtype: int8, size: SIZE, data: {random: 1}}
  b: {dtype: int8, size: SIZE, data: {random: 2}}

buffers:
  both: {dtype: int8, size: DISTANCE + SIZE}
  sums: {dtype: int16, size: SIZE}

kernels:
  add:
    use: add
    with:
      size: SIZE
      distance: DISTANCE
      weights: [300, -170]
      bias: 8
      scale: 3
      shift: 4
      zero_point: -5
      low: -9000
      high: 9000
      hoist: "{HOIST}"
    buffers: {in: both, out: sums}

outputs:
  out: {}

sequencer:
  - {upload: a, to: both}
  - {upload: b, to: both, offset: DISTANCE}
  - {launch: add, after: both}
  - {download: sums, to: out, after: add}
