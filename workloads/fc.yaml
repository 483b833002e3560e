# A 784-64-10 network that reads handwritten digits: matmul, bias + ReLU6, matmul, bias + softmax.
# It prints the digits that it predicts; mnist/labels.npy has the true ones, and mnist/README.md their credit.
format: 1
name: fc
params:
  BATCH: 10                    # digits in an iteration; it must divide IMAGES
  DIGITS: mnist/digits.npy
  IMAGES: 80                   # in that file
  LOG: false                   # true for log-softmax
  SLICES: 4                    # the first layer's 100 kB of weights don't fit one tile
  WIDTH: 64 / SLICES
iterations: IMAGES / BATCH

inputs:
  digits: {dtype: bfloat16, size: BATCH * 784, data: "{DIGITS}"}
  w1: {dtype: bfloat16, size: 784 * 64, data: mnist/w1.npy, via: dram}
  w2: {dtype: bfloat16, size: 64 * 10, data: mnist/w2.npy, via: dram}

buffers:
  sums: {dtype: float32, size: BATCH * 64, depth: 2}

kernels:
  layer1:
    for: {s: SLICES}
    use: matmul
    with: {m: BATCH, k: 784, n: WIDTH, dtype: bfloat16, dtype_out: float32, layout: rows}
  relu6:
    use: bias_relu6
    with: {size: 64, batch: BATCH, bias: mnist/b1.npy, dtype_in: float32, rounding: conv_even}
  layer2:
    use: matmul
    with: {m: BATCH, k: 64, n: 10, dtype: bfloat16, dtype_out: float32, layout: rows}
  softmax:
    use: bias_softmax
    with: {size: 10, batch: BATCH, bias: mnist/b2.npy, dtype_in: float32, log: "{LOG}", rounding: conv_even}

outputs:
  predicted: {shape: [BATCH, 10], print: argmax}

links:
  - digits -> layer1[*].a
  - for: {s: SLICES}
    from: w1
    to: layer1[s].b
    read: {offset: WIDTH * s, sizes: [784, WIDTH], strides: [64, 1]}
    hold: run
  - for: {s: SLICES}
    from: layer1[s].c
    to: sums
    write: {offset: WIDTH * s, sizes: [BATCH, WIDTH], strides: [64, 1]}
  - sums -> relu6.in
  - relu6.out -> layer2.a
  - {from: w2, to: layer2.b, hold: run}
  - layer2.c -> softmax.in
  - softmax.out -> predicted
