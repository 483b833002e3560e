# 128 signals at 125 MSa/s, interleaved on 16 ports; memory tiles sort them for 1,024-point FFT kernels.
# KER_ILV is how often a kernel runs while one frame arrives: 1 needs 64 kernels, 4 needs 16.
format: 1
name: fft
params:
  POINTS: 1024
  PORTS: 16
  IO_ILV: 4                    # time slots on a port, each with two signals side by side
  KER_ILV: 4
  PER_PORT: IO_ILV / KER_ILV   # kernels behind each port
  FRAME: 2 * IO_ILV * POINTS
iterations: 8

inputs:
  samples:
    for: {p: PORTS}
    dtype: cint16
    size: FRAME
    data: {random: p, low: -200, high: 200}
    via: plio
    bits: 64
    clock: 500 MHz

buffers:
  gather: {for: {p: PORTS}, dtype: cint16, size: FRAME, depth: 2}
  scatter: {for: {p: PORTS}, dtype: cint16, size: FRAME, depth: 2}

kernels:
  fft:
    for: {p: PORTS, k: PER_PORT}
    use: fft
    with: {points: POINTS, batch: 2, dtype: cint16, shift: 15, rounding: positive_inf, saturation: saturate}

outputs:
  spectra:
    for: {p: PORTS}
    shape: [POINTS, 2 * IO_ILV]
    via: plio
    bits: 64
    clock: 500 MHz

links:
  - for: {p: PORTS}
    from: samples[p]
    to: gather[p]
  - for: {p: PORTS, k: PER_PORT}
    from: gather[p]
    to: fft[p, k].in
    read: &one_signal_at_a_time
      buffer_dimension: [2, PER_PORT, KER_ILV, POINTS]
      tiling_dimension: [1, 1, 1, POINTS]
      offset: [0, k, 0, 0]
      tile_traversal:
        - {dimension: 0, stride: 1, wrap: 2}
        - {dimension: 2, stride: 1, wrap: KER_ILV}
  - for: {p: PORTS, k: PER_PORT}
    from: fft[p, k].out
    to: scatter[p]
    write: *one_signal_at_a_time
  - for: {p: PORTS}
    from: scatter[p]
    to: spectra[p]
