# The layer of `conv_pool`, with its kernel in C++. It needs the `cpp` extra.
format: 1
name: conv-cpp
params:
  COPIES: 4
  ROWS: 48 / COPIES            # pooled rows for each copy
  BAND: ROWS * 144 * 16        # elements that each copy writes
iterations: 4

inputs:
  image: {dtype: uint8, size: 580 * 196, data: {random: 1, low: 0, high: 1}}

buffers:
  frame: {dtype: uint8, size: 580 * 196, depth: 2}
  pooled: {dtype: bfloat16, size: 48 * 144 * 16, depth: 2}

kernels:
  conv:
    for: {i: COPIES}
    use: conv.cc:conv_pool
    in: {patch: {}}            # the parameters' types give each `dtype` and `size`
    out: {features: {}}
    with:
      weights: weights.npy     # those of `conv_pool`, with the filters last
      bias: {random: 3, low: -1, high: 1}

outputs:
  features: {shape: [48, 144, 16]}

links:
  - image -> frame
  - for: {i: COPIES}
    from: frame
    to: conv[i].patch
    read:
      buffer_dimension: [580, 196]
      tiling_dimension: [8, 8]
      offset: [0, 4 * ROWS * i]
      tile_traversal:
        - {dimension: 0, stride: 4, wrap: 144}
        - {dimension: 1, stride: 4, wrap: ROWS}
  - for: {i: COPIES}
    from: conv[i].features
    to: pooled
    write: {offset: BAND * i, sizes: [BAND], strides: [1]}
  - pooled -> features
