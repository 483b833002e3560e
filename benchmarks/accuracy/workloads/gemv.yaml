# The Vitis DSP library's matrix-vector multiply: SSR chains share the rows, and CASCADE kernels the columns.
params: {TYPE: cint16, ROWS: 32, COLS: 32, FRAMES: 1, CASCADE: 1, SSR: 1}
iterations: 64
inputs:
  a: {for: &each {s: SSR, c: CASCADE}, dtype: "{TYPE}", size: FRAMES * ROWS * COLS / SSR / CASCADE, data: ramp}
  b: {for: *each, dtype: "{TYPE}", size: FRAMES * COLS / CASCADE, data: ramp}
kernels:
  work:
    for: *each
    use: dsplib.py:gemv
    with: {dtype: "{TYPE}", rows: ROWS / SSR, columns: COLS / CASCADE, frames: FRAMES, link: c, links: CASCADE}
outputs:
  out: {for: {s: SSR}}
links:
  - {for: *each, from: "a[s, c]", to: "work[s, c].a"}
  - {for: *each, from: "b[s, c]", to: "work[s, c].b"}
  - {for: {s: SSR, c: CASCADE - 1}, from: "work[s, c].cascade_out", to: "work[s, c + 1].cascade_in"}
  - {for: {s: SSR}, from: "work[s, CASCADE - 1].c", to: "out[s]"}
