# The first layer of conv_pool.yaml before fusing: 6x6 patches, the whole result in memory, and then a pool.
# It gives the same features. Two things differ from the article's first design, which the chip refuses:
#   - the image is bfloat16, so that a 6-pixel row and a 2-pixel stride are whole words;
#   - the 884,736-byte result is not pinned, so it spans two memory tiles.
format: 1
name: conv-unfused
params:
  COPIES: 4
  ROWS: 96 / COPIES            # rows of the convolution for each copy
  BAND: ROWS * 288 * 16
iterations: 4

inputs:
  image: {dtype: bfloat16, size: 580 * 196, data: {random: 1, low: 0, high: 1, whole: true}}

buffers:
  frame: {dtype: bfloat16, size: 580 * 196, depth: 2}
  result: {dtype: bfloat16, size: 96 * 288 * 16}

kernels:
  conv:
    for: {i: COPIES}
    use: conv2d
    with:
      dtype: bfloat16
      patch: [6, 6]
      channels: 1
      filters: 16
      window: [6, 6]
      stride: 2
      relu: true
      weights: {random: 2, low: -1, high: 1}
      bias: {random: 3, low: -1, high: 1}
  pool:
    use: maxpool
    with: {dtype: bfloat16, patch: [2, 288], channels: 16, pool: 2}

outputs:
  features: {shape: [48, 144, 16]}

links:
  - image -> frame
  - for: {i: COPIES}
    from: frame
    to: conv[i].in
    read:
      buffer_dimension: [580, 196]
      tiling_dimension: [6, 6]
      offset: [0, 2 * ROWS * i]
      tile_traversal:
        - {dimension: 0, stride: 2, wrap: 288}
        - {dimension: 1, stride: 2, wrap: ROWS}
  - for: {i: COPIES}
    from: conv[i].out
    to: result
    write: {offset: BAND * i, sizes: [BAND], strides: [1]}
  - result -> pool.in
  - pool.out -> features
