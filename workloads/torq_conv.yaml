# An int8 3x3 convolution on both Torq slices. Each takes a band of the image's rows, with the two rows that it
# shares with the next. The second band is uploaded while the first is worked on.
# Machines: torq
format: 1
name: torq_conv
params:
  ROWS: 32                     # of the result
  COLUMNS: 64
  CHANNELS: 8
  FILTERS: 16
  SLICES: 2
  BAND: ROWS / SLICES
  WIDTH: COLUMNS + 2

inputs:
  image: {dtype: int8, size: CHANNELS * (ROWS + 2) * WIDTH, data: {random: 1}}

buffers:
  band: {for: {s: SLICES}, dtype: int8, size: CHANNELS * (BAND + 2) * WIDTH}
  maps: {for: {s: SLICES}, dtype: int8, size: FILTERS * BAND * COLUMNS}

kernels:
  conv:
    for: {s: SLICES}
    slice: s
    use: conv2d
    with:
      patch: [BAND + 2, WIDTH]
      channels: CHANNELS
      filters: FILTERS
      window: [3, 3]
      weights: {random: 2}
      bias: {random: 3, low: -20000, high: 20000}
      scale: 900
      shift: 20
    buffers: {in: "band[s]", out: "maps[s]"}

outputs:
  features: {shape: [FILTERS, ROWS, COLUMNS]}

sequencer:
  - for: {s: SLICES}
    do:
      - upload: image
        to: band[s]
        read: {offset: s * BAND * WIDTH, sizes: [CHANNELS, (BAND + 2) * WIDTH], strides: [(ROWS + 2) * WIDTH, 1]}
      - {launch: "conv[s]", after: "band[s]"}
  - for: {s: SLICES}
    download: maps[s]
    to: features
    write: {offset: s * BAND * COLUMNS, sizes: [FILTERS, BAND * COLUMNS], strides: [ROWS * COLUMNS, 1]}
    after: conv[s]
