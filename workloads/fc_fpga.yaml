# The network of fc.yaml on an FPGA card, in float32, as four launches of plain loops: matmul, bias + ReLU6, matmul,
# bias + softmax. It prints the digits that it predicts. With FUSE=0 the bias and the ReLU6 are launches of their own.
# Machines: fpga
format: 1
name: fc_fpga
params:
  BATCH: 10                    # digits in an iteration; it must divide IMAGES
  DIGITS: mnist/digits.npy
  IMAGES: 80                   # in that file
  FUSE: 1
  ALIGNED: true                # whether the host's array of digits starts on a page
iterations: IMAGES / BATCH

inputs:
  digits: {dtype: float32, size: BATCH * 784, data: "{DIGITS}", aligned: "{ALIGNED}"}
  weights1: {dtype: float32, size: 784 * 64, data: mnist/w1.npy}
  bias1: {dtype: float32, size: 64, data: mnist/b1.npy}
  weights2: {dtype: float32, size: 64 * 10, data: mnist/w2.npy}
  bias2: {dtype: float32, size: 10, data: mnist/b2.npy}

buffers:
  x: {dtype: float32, size: BATCH * 784}
  w1: {dtype: float32, size: 784 * 64}
  b1: {dtype: float32, size: 64}
  w2: {dtype: float32, size: 64 * 10}
  b2: {dtype: float32, size: 10}
  hidden: {dtype: float32, size: BATCH * 64}
  scores: {dtype: float32, size: BATCH * 10}

kernels:
  matmul1: {use: matmul, with: {rows: BATCH, inner: 784, columns: 64}, buffers: {a: x, b: w1, out: hidden}}
  bias_relu6: {use: bias_relu6, with: {rows: BATCH, columns: 64}, buffers: {data: hidden, bias: b1}}
  bias: {use: bias, with: {rows: BATCH, columns: 64}, buffers: {data: hidden, bias: b1}}
  relu6: {use: relu6, with: {size: BATCH * 64}, buffers: {data: hidden}}
  matmul2: {use: matmul, with: {rows: BATCH, inner: 64, columns: 10}, buffers: {a: hidden, b: w2, out: scores}}
  bias_softmax: {use: bias_softmax, with: {rows: BATCH, columns: 10}, buffers: {data: scores, bias: b2}}

outputs:
  predicted: {shape: [BATCH, 10], print: argmax}

setup:
  - {upload: weights1, to: w1}
  - {upload: bias1, to: b1}
  - {upload: weights2, to: w2}
  - {upload: bias2, to: b2}

queue:
  - {upload: digits, to: x}
  - {upload: zeros, to: hidden}          # matmul adds into its result
  - {launch: matmul1, after: [x, hidden]}
  - {launch: bias_relu6, after: matmul1, when: FUSE}
  - {launch: bias, after: matmul1, when: 1 - FUSE}
  - {launch: relu6, after: bias, when: 1 - FUSE}
  - {upload: zeros, to: scores}
  - {launch: matmul2, after: [bias_relu6, relu6, scores]}
  - {launch: bias_softmax, after: matmul2}
  - finish
  - {download: scores, to: predicted}
