# The library's FFT, set up as the Vitis DSP library's: cint32 between stages, which KERNELS tiles share.
params: {POINTS: 256, KERNELS: 1, IO: buffer}
iterations: 32
inputs:
  x: {dtype: cint16, size: POINTS}
kernels:
  work: {for: {i: KERNELS}, use: fft, with: {points: POINTS, scratch: cint32, io: "{IO}", part: [i, KERNELS]}}
outputs:
  y: {}
links:
  - x -> work[0].in
  - {for: {i: KERNELS - 1}, from: "work[i].out", to: "work[i + 1].in"}
  - {from: "work[KERNELS - 1].out", to: y}
