# A frame buffer that feeds COPIES of a kernel of your own, in kernels.py.
format: 1
name: starter
params:
  SAMPLES: 16384               # in a frame
  BLOCK: 1024                  # that a kernel takes at a time
  COPIES: 1
  DEPTH: 1                     # frames that the buffer holds
  SHARE: SAMPLES / COPIES
iterations: 8

inputs:
  samples: {dtype: int16, size: SAMPLES, data: ramp}

buffers:
  frame: {dtype: int16, size: SAMPLES, depth: DEPTH}

kernels:
  gain:
    for: {i: COPIES}
    use: kernels.py:gain
    with: {size: BLOCK, factor: 384}

outputs:
  louder: {for: {i: COPIES}}

links:
  - samples -> frame
  - for: {i: COPIES}
    from: frame
    to: gain[i].in
    read: {offset: SHARE * i, sizes: [SHARE]}
  - for: {i: COPIES}
    from: gain[i].out
    to: louder[i]
