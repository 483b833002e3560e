# Two slips that a host program can get away with for a long time, on the machine `fpga`.
format: 1
inputs:
  left: {dtype: float32, size: 64, data: ramp}
  right: {dtype: float32, size: 64, data: ramp}
buffers:
  a: {dtype: float32, size: 64}
  b: {dtype: float32, size: 64}
  c: {dtype: float32, size: 64}
kernels:
  product: {use: matmul, with: {rows: 8, inner: 8, columns: 8}, buffers: {a: a, b: b, out: c}}
outputs:
  result: {shape: [8, 8]}
queue:
  - {upload: left, to: a}
  - {upload: right, to: b}
  - {launch: product, after: a}
  - {download: c, to: result, after: product}
