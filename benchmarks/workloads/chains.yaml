# CHAINS pipelines of 8 kernels each, with a memory tile's buffer in the middle: 38 fill the VE2802.
format: 1
params: {CHAINS: 38, BLOCKS: 64}
iterations: 4
inputs:
  x: {for: {c: CHAINS}, dtype: int32, size: 256 * BLOCKS, data: ramp}
buffers:
  middle: {for: {c: CHAINS}, dtype: int32, size: 1024, depth: 2}
kernels:
  early: {for: {c: CHAINS, s: 4}, use: copy, with: {dtype: int32, size: 256}}
  late: {for: {c: CHAINS, s: 4}, use: copy, with: {dtype: int32, size: 256}}
outputs:
  y: {for: {c: CHAINS}}
links:
  - {for: {c: CHAINS}, from: "x[c]", to: "early[c, 0].in"}
  - {for: {c: CHAINS, s: 3}, from: "early[c, s].out", to: "early[c, s + 1].in"}
  - {for: {c: CHAINS}, from: "early[c, 3].out", to: "middle[c]"}
  - {for: {c: CHAINS}, from: "middle[c]", to: "late[c, 0].in"}
  - {for: {c: CHAINS, s: 3}, from: "late[c, s].out", to: "late[c, s + 1].in"}
  - {for: {c: CHAINS}, from: "late[c, 3].out", to: "y[c]"}
