# A convolutional network on 580x196 binary images, with seeded weights.
#
# The first layer is that of the article "Adventures in designing data-flow graphs": 16 filters of 6x6 at
# stride 2, with ReLU and a 2x2 max-pool fused on 8x8 patches, in COPIES parallel kernels. The article gives
# no sizes after that, so the rest is ours: the same layer again on 16 channels, a dense layer and a softmax.
#
#   196x580x1 -> conv1 -> 48x144x16 -> conv2 -> 11x35x16 -> dense -> 10 -> softmax -> 10
format: 1
name: cnn
params:
  COPIES: 4                    # of conv1; it must divide 48
  CONV1: conv2d                # or conv2d_binary, which adds weights where a pixel is 1
  ROWS: 48 / COPIES            # pooled rows for each copy
  BAND: ROWS * 144 * 16        # elements that each copy writes
  FEATURES: 11 * 35 * 16
  PAIRS: 5                     # of classes: the weights of two fill most of a tile
iterations: 4

inputs:
  image: {dtype: uint8, size: 196 * 580, data: {random: 1, low: 0, high: 1}}

buffers:
  frame: {dtype: uint8, size: 196 * 580, depth: 2}
  pooled: {dtype: bfloat16, size: 48 * 144 * 16, depth: 2}
  logits: {dtype: bfloat16, size: 2 * PAIRS, depth: 2}

kernels:
  conv1:
    for: {i: COPIES}
    use: "{CONV1}"
    with: &layer
      dtype_in: uint8
      dtype: bfloat16
      patch: [8, 8]
      channels: 1
      filters: 16
      window: [6, 6]
      stride: 2
      pool: 2
      relu: true
      rounding: conv_even
      weights: {random: 2, low: -1, high: 1}
      bias: {random: 3, low: -1, high: 1}
  conv2:
    use: conv2d
    with:
      <<: *layer
      dtype_in: bfloat16
      channels: 16
      weights: {random: 4, low: -1 / 16, high: 1 / 16}
      bias: {random: 5, low: -1, high: 1}
  dense:
    for: {p: PAIRS}
    use: dense
    with:
      dtype: bfloat16
      inputs: FEATURES
      outputs: 2
      rounding: conv_even
      weights: {random: 10 + p, low: -1 / 64, high: 1 / 64}
      bias: {random: 20 + p, low: -1, high: 1}
  softmax:
    use: softmax
    with: {size: 2 * PAIRS, rounding: conv_even}

outputs:
  classes: {shape: [2 * PAIRS]}

links:
  - image -> frame
  - for: {i: COPIES}
    from: frame
    to: conv1[i].in
    read:
      buffer_dimension: [580, 196]
      tiling_dimension: [8, 8]
      offset: [0, 4 * ROWS * i]
      tile_traversal:
        - {dimension: 0, stride: 4, wrap: 144}
        - {dimension: 1, stride: 4, wrap: ROWS}
  - for: {i: COPIES}
    from: conv1[i].out
    to: pooled
    write: {offset: BAND * i, sizes: [BAND], strides: [1]}
  - from: pooled
    to: conv2.in
    read:
      buffer_dimension: [16, 144, 48]
      tiling_dimension: [16, 8, 8]
      tile_traversal:
        - {dimension: 1, stride: 4, wrap: 35}
        - {dimension: 2, stride: 4, wrap: 11}
  - conv2.out -> dense[*].in
  - for: {p: PAIRS}
    from: dense[p].out
    to: logits
    write: {offset: 2 * p, sizes: [2], strides: [1]}
  - logits -> softmax.in
  - softmax.out -> classes
