# A skip connection that sticks: `gather` needs 512 elements before it gives any, and `join.skip` holds only 128.
format: 1
iterations: 4
inputs:
  x: {dtype: int32, size: 1024, data: ramp}
kernels:
  gather: {use: copy, with: {dtype: int32, size: 512}}
  join:
    in: {main: {dtype: int32, size: 64}, skip: {dtype: int32, size: 64}}
    out: {y: {dtype: int32, size: 64}}
    cycles: 50
outputs:
  y: {}
links:
  - x -> gather.in
  - x -> join.skip
  - gather.out -> join.main
  - join.y -> y
