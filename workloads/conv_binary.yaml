# conv_pool.yaml for binary images: where a pixel is 1 the kernel adds the weights, and it multiplies nothing.
# It branches on each pixel, so its cycles depend on the image: try --set LIT=0, for a black one.
format: 1
name: conv-binary
params:
  COPIES: 4
  LIT: 1                       # the brightest pixel
  ROWS: 48 / COPIES            # pooled rows for each copy
  BAND: ROWS * 144 * 16        # elements that each copy writes
iterations: 4

inputs:
  image: {dtype: uint8, size: 580 * 196, data: {random: 1, low: 0, high: LIT}}

buffers:
  frame: {dtype: uint8, size: 580 * 196, depth: 2}
  pooled: {dtype: bfloat16, size: 48 * 144 * 16, depth: 2}

kernels:
  conv:
    for: {i: COPIES}
    use: conv2d_binary
    with:
      dtype_in: uint8
      dtype: bfloat16
      patch: [8, 8]
      channels: 1
      filters: 16
      window: [6, 6]
      stride: 2
      pool: 2
      relu: true
      weights: {random: 2, low: -1, high: 1}
      bias: {random: 3, low: -1, high: 1}

outputs:
  features: {shape: [48, 144, 16]}

links:
  - image -> frame
  - for: {i: COPIES}
    from: frame
    to: conv[i].in
    read:
      buffer_dimension: [580, 196]
      tiling_dimension: [8, 8]
      offset: [0, 4 * ROWS * i]
      tile_traversal:
        - {dimension: 0, stride: 4, wrap: 144}
        - {dimension: 1, stride: 4, wrap: ROWS}
  - for: {i: COPIES}
    from: conv[i].out
    to: pooled
    write: {offset: BAND * i, sizes: [BAND], strides: [1]}
  - pooled -> features
