# The Vitis DSP library's port adapter. cint32 stands in for cfloat, which is as wide.
params: {TYPE: cint16, WINDOW: 256, OUTPUTS: 1, STREAM_IN: 0, STREAM_OUT: 0}
iterations: 64
inputs:
  a: {dtype: "{TYPE}", size: WINDOW, data: ramp}
kernels:
  work:
    use: dsplib.py:copy
    with: {dtype: "{TYPE}", size: WINDOW, outputs: OUTPUTS, stream_in: STREAM_IN, stream_out: STREAM_OUT}
outputs:
  out: {for: {n: OUTPUTS}}
links:
  - a -> work.a
  - {for: {n: OUTPUTS}, from: "work.c{n}", to: "out[n]"}
