# The Vitis DSP library's matrix multiply: SSR chains share the rows of A, and CASCADE kernels in each share K.
params: {A: int16, B: int16, M: 16, K: 64, N: 16, R: 4, S: 4, T: 4, CASCADE: 1, SSR: 1}
iterations: 64
inputs:
  a: {for: &all {s: SSR, c: CASCADE}, dtype: "{A}", size: M * K / SSR / CASCADE, data: ramp}
  b: {for: *all, dtype: "{B}", size: K * N / CASCADE, data: ramp}
kernels:
  work:
    for: *all
    use: dsplib.py:gemm
    with: {a: "{A}", b: "{B}", size: [M / SSR, K / CASCADE, N], tile: [R, S, T], link: c, links: CASCADE}
outputs:
  out: {for: {s: SSR}}
links:
  - {for: *all, from: "a[s, c]", to: "work[s, c].a"}
  - {for: *all, from: "b[s, c]", to: "work[s, c].b"}
  - {for: {s: SSR, c: CASCADE - 1}, from: "work[s, c].cascade_out", to: "work[s, c + 1].cascade_in"}
  - {for: {s: SSR}, from: "work[s, CASCADE - 1].c", to: "out[s]"}
