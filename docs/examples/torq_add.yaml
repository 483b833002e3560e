# Runs the kernel in torq_add.py, on the machine `torq`.
format: 1
inputs:
  vectors: {dtype: int8, size: 2048, data: {random: 1}}
buffers:
  both: {dtype: int8, size: 2048}
  sums: {dtype: int16, size: 1024}
kernels:
  add: {use: "torq_add.py:add", with: {size: 1024}, buffers: {in: both, out: sums}}
outputs:
  out: {}
sequencer:
  - {upload: vectors, to: both}
  - {launch: add, after: both}
  - {download: sums, to: out, after: add}
