# Vector times scalar, from the MLIR-AIE programming guide.
params: {LANES: 32, PIPELINE: 1}
iterations: 4
borrow_neighbours: false
inputs:
  a: {dtype: int16, size: 1024, data: ramp}
kernels:
  work: {use: "tutorials.py:scale", with: {lanes: LANES, pipeline: PIPELINE}}
outputs:
  out: {}
links: [a -> work.a, work.c -> out]
