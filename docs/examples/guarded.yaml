# A design that fails its run if it grows slower or larger than it may be.
format: 1
params: {CYCLES: 2000}
iterations: 8
inputs:
  x: {dtype: int32, size: 1024, data: ramp}
kernels:
  filter:
    in: {x: {dtype: int32, size: 1024}}
    out: {y: {dtype: int32, size: 1024}}
    cycles: CYCLES
outputs:
  y: {}
links:
  - x -> filter.x
  - filter.y -> y
expect:
  period_cycles: {max: 2100}
  latency_cycles: {max: 4500}
  resources.compute_tiles: {max: 1}
