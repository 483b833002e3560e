# The library's FIR, set up as the Vitis DSP library's. CASCADE tiles share the taps, and all hear the input.
params: {TAP: int16, TAPS: 32, WINDOW: 256, CASCADE: 1}
iterations: 32
inputs:
  x: {dtype: cint16, size: WINDOW}
kernels:
  work:
    for: {i: CASCADE}
    use: fir
    with: {dtype: cint16, size: WINDOW, taps: ramp, length: TAPS, dtype_taps: "{TAP}", shift: 15, part: [i, CASCADE]}
outputs:
  y: {}
links:
  - x -> work[*].in
  - {for: {i: CASCADE - 1}, from: "work[i].cascade_out", to: "work[i + 1].cascade_in"}
  - {from: "work[CASCADE - 1].out", to: y}
