# The network of cnn.yaml as `tilesim tune aie cnn` writes it, on 141 cores. Its outputs are the same to the bit.
#
# The image arrives in bands on 16 ports, each convolution takes a wide patch, and many copies share its calls.
# The patterns are worked out for these params; to change one, tune cnn.yaml again.
format: 1
name: cnn-tuned
iterations: 4
params: {CONV1: conv2d, FEATURES: 11 * 35 * 16, PAIRS: 5}

inputs:
  image: {dtype: uint8, size: 196 * 580, data: {random: 1, low: 0, high: 1}, ports: 16}

buffers:
  logits: {dtype: bfloat16, size: 2 * PAIRS, depth: 2}
  # on the way from conv2.out
  conv2_out: {dtype: bfloat16, size: 6160, depth: 2}
  # each holds the band of frame that its readers need
  frame_band: {for: {i: 16}, dtype: uint8, size: 9280, depth: 2}
  # on the way to pooled, which has too few DMA channels for all its links
  pooled_part: {for: {i: 16}, dtype: bfloat16, size: 6912, depth: 2}
  # each holds the band of pooled that its readers need
  pooled_band: {for: {i: 2}, dtype: bfloat16, size: 27008, depth: 2}
  pooled_band2: {for: {i: 4}, dtype: bfloat16, size: 33984, depth: 2}
  pooled_band3: {dtype: bfloat16, size: 17792, depth: 2}
  # on the way to conv2_out, which has too few DMA channels for all its links
  conv2_out_part: {for: {i: 6}, dtype: bfloat16, size: 960, depth: 2}
  conv2_out_part2: {dtype: bfloat16, size: 400, depth: 2}
  conv2_out_part3: {for: {i: 3}, dtype: bfloat16, size: 1920, depth: 2}

kernels:
  # a call does 72 times the work; 96 copies share the calls
  conv1:
    for: {i: 96}
    use: '{CONV1}'
    with:
      dtype_in: uint8
      dtype: bfloat16
      patch: [8, 292]
      channels: 1
      filters: 16
      window: [6, 6]
      stride: 2
      pool: 2
      relu: true
      rounding: conv_even
      weights: {random: 2, low: -1, high: 1}
      bias: {random: 3, low: -1, high: 1}
  # a call does 5 times the work; 39 copies share the calls
  conv2:
    for: {c: 39}
    use: conv2d
    with:
      dtype_in: bfloat16
      channels: 16
      weights: {random: 4, low: -1 / 16, high: 1 / 16}
      bias: {random: 5, low: -1, high: 1}
      dtype: bfloat16
      patch: [8, 24]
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
  - {for: {i: 16}, from: image, to: 'frame_band[i]', read: {offset: 6960 * i, sizes: [9280]}}
  - for: {i: 16, j: 3, k: 2}
    from: 'frame_band[i]'
    to: 'conv1[6 * i + 2 * j + k].in'
    read: {offset: 2320 * j + 288 * k, sizes: [8, 292], strides: [580, 1]}
  - for: {i: 16, j: 6}
    from: 'conv1[6 * i + j].out'
    to: 'pooled_part[i]'
    write: {offset: 1152 * j, sizes: [1152]}
  - for: {i: 2, j: 3}
    from: 'pooled_part[7 * i + j]'
    to: 'pooled_band[i]'
    write: {offset: 1984 * i + 6912 * j, sizes: [6912]}
  - from: 'pooled_part[3]'
    to: 'pooled_band[0]'
    read: {sizes: [6272]}
    write: {offset: 20736, sizes: [6272]}
  - from: 'pooled_part[1]'
    to: 'pooled_band2[0]'
    read: {offset: 3904, sizes: [3008]}
    write: {sizes: [3008]}
  - for: {i: 2, j: 4}
    from: 'pooled_part[3 * i + j + 2]'
    to: 'pooled_band2[i]'
    write: {offset: 2944 * i + 6912 * j + 3008, sizes: [6912]}
  - for: {i: 2, j: 4}
    from: 'pooled_part[2 * i + j + 9]'
    to: 'pooled_band2[i + 2]'
    write: {offset: -3968 * i + 6912 * j + 4992, sizes: [6912]}
  - from: 'pooled_part[6]'
    to: 'pooled_band2[0]'
    read: {sizes: [3328]}
    write: {offset: 30656, sizes: [3328]}
  - from: 'pooled_part[4]'
    to: 'pooled_band2[1]'
    read: {offset: 960, sizes: [5952]}
    write: {sizes: [5952]}
  - from: 'pooled_part[9]'
    to: 'pooled_band2[1]'
    read: {sizes: [384]}
    write: {offset: 33600, sizes: [384]}
  - from: 'pooled_part[6]'
    to: 'pooled_band[1]'
    read: {offset: 4928, sizes: [1984]}
    write: {sizes: [1984]}
  - from: 'pooled_part[10]'
    to: 'pooled_band[1]'
    read: {sizes: [4288]}
    write: {offset: 22720, sizes: [4288]}
  - from: 'pooled_part[8]'
    to: 'pooled_band2[2]'
    read: {offset: 1920, sizes: [4992]}
    write: {sizes: [4992]}
  - from: 'pooled_part[13]'
    to: 'pooled_band2[2]'
    read: {sizes: [1344]}
    write: {offset: 32640, sizes: [1344]}
  - from: 'pooled_part[10]'
    to: 'pooled_band2[3]'
    read: {offset: 5888, sizes: [1024]}
    write: {sizes: [1024]}
  - from: 'pooled_part[15]'
    to: 'pooled_band2[3]'
    read: {sizes: [5312]}
    write: {offset: 28672, sizes: [5312]}
  - {from: 'pooled_part[13]', to: pooled_band3, read: {offset: 2944, sizes: [3968]}, write: {sizes: [3968]}}
  - for: {i: 2}
    from: 'pooled_part[i + 14]'
    to: pooled_band3
    write: {offset: 6912 * i + 3968, sizes: [6912]}
  - for: {i: 3}
    from: 'pooled_band[0]'
    to: 'conv2[i].in'
    read: {offset: 640 * i, sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - for: {i: 2}
    from: 'pooled_band[0]'
    to: 'conv2[i + 4].in'
    read: {offset: 640 * i + 9536, sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - for: {i: 2, j: 3}
    from: 'pooled_band[1]'
    to: 'conv2[3 * i + j + 18].in'
    read: {offset: 8896 * i + 640 * j, sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - from: 'pooled_band[0]'
    to: 'conv2[3].in'
    read: {offset: 1920, sizes: [2, 8, 384], strides: [7296, 2304, 1]}
  - for: {i: 2}
    from: 'pooled_band2[i]'
    to: 'conv2[6 * i + 6].in'
    read: {sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - for: {i: 2}
    from: 'pooled_band2[-2 * i + 3]'
    to: 'conv2[-17 * i + 30].in'
    read: {offset: 640 * i, sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - for: {i: 2}
    from: 'pooled_band2[2 * i]'
    to: 'conv2[18 * i + 7].in'
    read: {offset: 7616, sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - for: {i: 2, j: 2, k: 2}
    from: 'pooled_band2[2 * j + k]'
    to: 'conv2[i + 18 * j + 6 * k + 8].in'
    read: {offset: 640 * i + 8256, sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - for: {i: 2}
    from: 'pooled_band2[2 * i + 1]'
    to: 'conv2[18 * i + 16].in'
    read: {offset: 9536, sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - for: {i: 2}
    from: 'pooled_band2[-2 * i + 2]'
    to: 'conv2[-17 * i + 28].in'
    read: {offset: 640 * i + 16512, sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - for: {i: 2}
    from: 'pooled_band2[i + 2]'
    to: 'conv2[6 * i + 29].in'
    read: {offset: 17152, sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - for: {i: 2, j: 2}
    from: 'pooled_band2[2 * i + j]'
    to: 'conv2[14 * i + 7 * j + 10].in'
    read: {offset: -9536 * i + 640 * j + 9536, sizes: [2, 8, 384], strides: [7296, 2304, 1]}
  - for: {i: 2}
    from: pooled_band3
    to: 'conv2[i + 36].in'
    read: {offset: 640 * i, sizes: [2, 8, 384], strides: [320, 2304, 1]}
  - {from: pooled_band3, to: 'conv2[38].in', read: {offset: 1280, sizes: [8, 384], strides: [2304, 1]}}
  - for: {i: 6, j: 6}
    from: 'conv2[6 * i + j].out'
    to: 'conv2_out_part[i]'
    write: {offset: 160 * j, sizes: [160]}
  - for: {i: 3, j: 2}
    from: 'conv2_out_part[2 * i + j]'
    to: 'conv2_out_part3[i]'
    write: {offset: 960 * j, sizes: [960]}
  - {for: {i: 3}, from: 'conv2_out_part3[i]', to: conv2_out, write: {offset: 1920 * i, sizes: [1920]}}
  - {for: {i: 2}, from: 'conv2[i + 36].out', to: conv2_out_part2, write: {offset: 160 * i, sizes: [160]}}
  - {from: 'conv2[38].out', to: conv2_out_part2, write: {offset: 320, sizes: [80]}}
  - {from: conv2_out_part2, to: conv2_out, write: {offset: 5760, sizes: [400]}}
  - conv2_out -> dense[*].in
  - {for: {i: 5}, from: 'dense[i].out', to: logits, write: {offset: 2 * i, sizes: [2]}}
  - logits -> softmax.in
  - softmax.out -> classes
