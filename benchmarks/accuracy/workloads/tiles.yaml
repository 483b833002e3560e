# Each of CORES cores calls a library kernel on tiles that stream from DRAM and back. An iteration is one call.
params: {CORES: 1, KERNEL: copy, TYPE: int32, SIZE: 2048}
iterations: 8
borrow_neighbours: false
inputs:
  x: {for: &all {i: CORES}, dtype: "{TYPE}", size: SIZE}
kernels:
  work: {for: *all, use: "{KERNEL}", with: {dtype: "{TYPE}", size: SIZE}}
outputs:
  y: {for: *all}
links:
  - {for: *all, from: "x[i]", to: "work[i].in"}
  - {for: *all, from: "work[i].out", to: "y[i]"}
