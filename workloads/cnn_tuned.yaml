# The network of cnn.yaml as `tilesim tune aie cnn` writes it, on 106 cores. Its outputs are the same to the bit.
#
# The image arrives in bands on 12 ports, each convolution takes a wide patch, and many copies share its calls.
# The patterns are worked out for these params; to change one, tune cnn.yaml again.
format: 1
name: cnn-tuned
iterations: 4
params: {CONV1: conv2d, FEATURES: 11 * 35 * 16, PAIRS: 5}

inputs:
  image: {dtype: uint8, size: 196 * 580, data: {random: 1, low: 0, high: 1}, ports: 12}

buffers:
  logits: {dtype: bfloat16, size: 2 * PAIRS, depth: 2}
  # on the way from conv2.out
  conv2_out: {dtype: bfloat16, size: 6160, depth: 2}
  # each holds the band of frame that its readers need
  frame_band: {for: {i: 12}, dtype: uint8, size: 11600, depth: 2}
  # on the way to pooled, which has too few DMA channels for all its links
  pooled_part: {for: {i: 24}, dtype: bfloat16, size: 4608, depth: 2}
  # each holds the band of pooled that its readers need
  pooled_band: {for: {i: 5}, dtype: bfloat16, size: 27648, depth: 2}
  pooled_band2: {dtype: bfloat16, size: 18432, depth: 2}
  # on the way to conv2_out, which has too few DMA channels for all its links
  conv2_out_part: {for: {i: 5}, dtype: bfloat16, size: 1120, depth: 2}
  conv2_out_part2: {dtype: bfloat16, size: 560, depth: 2}

kernels:
  # a call does 48 times the work; 72 copies share the calls
  conv1:
    for: {i: 72}
    use: '{CONV1}'
    with:
      dtype_in: uint8
      dtype: bfloat16
      patch: [8, 196]
      channels: 1
      filters: 16
      window: [6, 6]
      stride: 2
      pool: 2
      relu: true
      rounding: conv_even
      weights: {random: 2, low: -1, high: 1}
      bias: {random: 3, low: -1, high: 1}
  # a call does 7 times the work; 28 copies share the calls
  conv2:
    for: {c: 28}
    use: conv2d
    with:
      dtype_in: bfloat16
      channels: 16
      weights: {random: 4, low: -1 / 16, high: 1 / 16}
      bias: {random: 5, low: -1, high: 1}
      dtype: bfloat16
      patch: [8, 32]
      filters: 16
      window: [6, 6]
      stride: 2
      pool: 2
      relu: true
      rounding: conv_even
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
  softmax: {use: softmax, with: {size: 2 * PAIRS, rounding: conv_even}}

outputs:
  classes: {shape: [2 * PAIRS]}

links:
  - {for: {i: 12}, from: image, to: 'frame_band[i]', read: {offset: 9280 * i, sizes: [11600]}}
  - for: {i: 12, j: 2, k: 2}
    from: 'frame_band[i]'
    to: 'conv1[6 * i + 3 * j + 2 * k].in'
    read: {offset: 4640 * j + 2512 * k, sizes: [2, 8, 196], strides: [192, 580, 1]}
  - for: {i: 12, j: 2}
    from: 'frame_band[i]'
    to: 'conv1[6 * i + 3 * j + 1].in'
    read: {offset: 4640 * j + 384, sizes: [2, 8, 196], strides: [1936, 580, 1]}
  - for: {i: 24, j: 3}
    from: 'conv1[3 * i + j].out'
    to: 'pooled_part[i]'
    write: {offset: 1536 * j, sizes: [1536]}
  - for: {i: 5, j: 6}
    from: 'pooled_part[4 * i + j]'
    to: 'pooled_band[i]'
    write: {offset: 4608 * j, sizes: [4608]}
  - {for: {i: 4}, from: 'pooled_part[i + 20]', to: pooled_band2, write: {offset: 4608 * i, sizes: [4608]}}
  - for: {i: 5, j: 2, k: 2}
    from: 'pooled_band[i]'
    to: 'conv2[5 * i + 3 * j + k].in'
    read: {offset: 9664 * j + 896 * k, sizes: [2, 8, 512], strides: [448, 2304, 1]}
  - for: {i: 5}
    from: 'pooled_band[i]'
    to: 'conv2[5 * i + 2].in'
    read: {offset: 1792, sizes: [2, 8, 512], strides: [7424, 2304, 1]}
  - for: {i: 2}
    from: pooled_band2
    to: 'conv2[i + 25].in'
    read: {offset: 896 * i, sizes: [2, 8, 512], strides: [448, 2304, 1]}
  - {from: pooled_band2, to: 'conv2[27].in', read: {offset: 1792, sizes: [8, 512], strides: [2304, 1]}}
  - for: {i: 5, j: 5}
    from: 'conv2[5 * i + j].out'
    to: 'conv2_out_part[i]'
    write: {offset: 224 * j, sizes: [224]}
  - {for: {i: 5}, from: 'conv2_out_part[i]', to: conv2_out, write: {offset: 1120 * i, sizes: [1120]}}
  - {for: {i: 2}, from: 'conv2[i + 25].out', to: conv2_out_part2, write: {offset: 224 * i, sizes: [224]}}
  - {from: 'conv2[27].out', to: conv2_out_part2, write: {offset: 448, sizes: [112]}}
  - {from: conv2_out_part2, to: conv2_out, write: {offset: 5600, sizes: [560]}}
  - conv2_out -> dense[*].in
  - {for: {i: 5}, from: 'dense[i].out', to: logits, write: {offset: 2 * i, sizes: [2]}}
  - logits -> softmax.in
  - softmax.out -> classes
