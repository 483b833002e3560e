format: 1
inputs:
  x: {dtype: float32, size: 64, data: ramp}
buffers:
  a: {dtype: float32, size: 64}
  c: {dtype: float32, size: 64}
kernels:
  square: {use: matmul, with: {rows: 8, inner: 8, columns: 8}, buffers: {a: a, b: a, out: c}}
outputs:
  y: {shape: [8, 8]}
queue:
  - {upload: x, to: a}
  - {upload: zeros, to: c}
  - {launch: square, after: [a, c]}
  - {download: c, to: y, after: square}
