# Vitis DSP library single-channel FFT.
format: 1
sources:
  - Xilinx/Vitis_Libraries@db048a49 dsp/docs/src/csv_data_files/L2/fft_ifft_dit_1ch_benchmark.csv
cases:
  ml-cint16-256-w256-k2-buffer:
    machine: aie
    workload: fft.yaml
    set: {POINTS: 256, KERNELS: 2, IO: buffer}
    limit: compute
    figures:
      throughput: {published: 1094, unit: MSa/s, grade: medium, measure: samples, work: 256}
      latency: {published: 779, unit: ns, grade: medium}
  ml-cint16-512-w512-k1-stream:
    machine: aie
    workload: fft.yaml
    set: {POINTS: 512, KERNELS: 1, IO: stream}
    limit: compute
    figures:
      throughput: {published: 332, unit: MSa/s, grade: medium, measure: samples, work: 512}
      latency: {published: 2310, unit: ns, grade: medium}
  aie1-cint16-1024-w1024-k1-buffer:
    machine: aie1
    workload: fft.yaml
    set: {POINTS: 1024, KERNELS: 1, IO: buffer}
    limit: compute
    figures:
      throughput: {published: 788, unit: MSa/s, grade: medium, measure: samples, work: 1024}
      latency: {published: 3134, unit: ns, grade: medium}
