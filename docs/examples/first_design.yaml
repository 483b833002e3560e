# The first design of the article "Adventures in designing data-flow graphs", which has three faults.
format: 1
inputs:
  image: {dtype: uint8, size: 580 * 196, data: {random: 1, low: 0, high: 1}}
buffers:
  frame: {dtype: uint8, size: 580 * 196}
  result: {dtype: bfloat16, size: 288 * 96 * 16, at: [1, 1]}
kernels:
  conv:
    use: conv2d
    firings: 288 * 196
    with: {dtype_in: uint8, dtype: bfloat16, patch: [6, 6], channels: 1, filters: 16, window: [6, 6], weights: {random: 2}}
outputs:
  features: {}
links:
  - image -> frame
  - from: frame
    to: conv.in
    read:
      buffer_dimension: [580, 196]
      tiling_dimension: [6, 6]
      tile_traversal:
        - {dimension: 0, stride: 2, wrap: 288}
        - {dimension: 1, stride: 2, wrap: 96}
  - conv.out -> result
  - result -> features
